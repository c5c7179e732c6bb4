#!/usr/bin/env bash
# Installs Unlatch outside the checkout in each of the ways named, and runs pgbench against it.
# `make installs` runs this, and sets PYTHON, PGBENCH, WHEELS and PROFILE.
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$scratch"' EXIT
cd "$scratch"

install_wheel() {
    "$PYTHON" -m venv --without-pip wheel
    "$PYTHON" -m pip --python wheel/bin/python install --quiet --no-index --find-links "$WHEELS" unlatch
}

# This installs what is committed. Cargo reads no configuration from a repository that it clones.
install_cargo() {
    cargo install --locked --profile "$PROFILE" --root cargo \
        --git "file://$repository" --rev "$(git -C "$repository" rev-parse HEAD)" unlatch
}

for way in "$@"; do
    case $way in
    wheel) install_wheel ;;
    cargo) install_cargo ;;
    *) echo "$0: the ways are wheel and cargo" >&2 && exit 2 ;;
    esac
    echo "== $way: $("$way/bin/unlatch" --version)"
    exec 3< <(exec env -i TMPDIR="$scratch" "$way/bin/unlatch" serve --temp -c fsync=on)
    server=$!
    read -r url <&3
    "$PGBENCH" --initialize --quiet "$url"
    "$PGBENCH" --client 4 --transactions 250 "$url"
    kill "$server"
    wait "$server"
    server=
done
