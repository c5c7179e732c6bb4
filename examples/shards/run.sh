#!/usr/bin/env bash
# Starts Unlatch shards behind a PostgreSQL coordinator, runs pgbench through them, checks that
# the books balance, and removes it all. `make shards` runs this, and passes on these variables.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
: "${UNLATCH:=$here/../../target/release/unlatch}" "${PG18:=$here/../../.tools/postgresql}"
: "${SHARDS:=2}" "${SCALE:=10}" "${CLIENTS:=4}" "${TRANSACTIONS:=2000}" # for each client

home=$(mktemp -d)
servers=()
clean_up() {
    kill -INT "${servers[@]}" 2>/dev/null || true
    wait
    rm -rf "$home"
}
trap clean_up EXIT

PATH=$PG18/bin:$PATH
unset "${!PG@}"
PGPASSWORD=$(head -c 18 /dev/urandom | base64)
export PGPASSWORD PGHOST=$home PGUSER=postgres
sql() { psql --no-psqlrc --quiet --set ON_ERROR_STOP=1 "$@"; }

# Waits until the last server that was started has written these words to this log.
await() {
    until grep --quiet --no-messages -- "$1" "$2"; do
        kill -0 "${servers[-1]}" 2>/dev/null || { cat "$2"; exit 1; }
        sleep 0.05
    done
}

echo "Starting $SHARDS shards"
ports=()
for shard in $(seq "$SHARDS"); do
    UNLATCH_PASSWORD=$PGPASSWORD "$UNLATCH" serve -D "$home/shard$shard" -p 0 \
        -c shared_buffers=$((16 + 32 * SCALE / SHARDS))MB 2>"$home/shard$shard.log" &
    servers+=($!)
    await "psql -h" "$home/shard$shard.log"
    ports+=("$(sed -n 's/.*psql -h .* -p \([0-9]*\).*/\1/p' "$home/shard$shard.log")")
    sql -h 127.0.0.1 -p "${ports[-1]}" -f "$here/tables.sql"
done
shards=("${servers[@]}")

echo "Starting the coordinator"
# It listens only on a socket in a private directory. PostgreSQL refuses to run as root.
as_user=(env --chdir "$home")
if ((EUID == 0)); then
    chown 65534 "$home"
    as_user+=(setpriv --reuid 65534 --regid 65534 --clear-groups)
fi
"${as_user[@]}" initdb -D coordinator -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
"${as_user[@]}" postgres -D coordinator -h '' -k "$home" 2>"$home/coordinator.log" &
coordinator=$!
servers+=("$coordinator")
await "ready to accept connections" "$home/coordinator.log"
sql --set ports="{$(IFS=,; echo "${ports[*]}")}" -f "$here/coordinator.sql"

echo "Loading $((SCALE * 100000)) accounts"
pgbench --initialize --init-steps g --scale "$SCALE" --quiet
sql -c "ANALYZE pgbench_accounts, pgbench_tellers, pgbench_branches"

# The microseconds of CPU that these processes have used, with their children that have ended.
cpu() {
    for pid; do sed 's/.*) //' "/proc/$pid/stat"; done |
        awk -v hertz="$(getconf CLK_TCK)" '{ ticks += $12 + $13 + $14 + $15 } END { printf "%.0f", ticks / hertz * 1e6 }'
}

for script in tpcb-like select-only; do
    printf '\nRunning %s\n' "$script"
    coordinator_before=$(cpu "$coordinator") shards_before=$(cpu "${shards[@]}")
    # postgres_fdw uses REPEATABLE READ on the shards, so clients that meet on a row must retry.
    pgbench --builtin "$script" --no-vacuum --protocol prepared --max-tries 1000 \
        --client "$CLIENTS" --transactions "$TRANSACTIONS" | grep -E 'processed|failed|retried|tps'
    sleep 0.2 # The coordinator's processes count once they have ended.
    all=$((CLIENTS * TRANSACTIONS))
    echo "CPU for each transaction: $((($(cpu "$coordinator") - coordinator_before) / all)) µs on the coordinator," \
        "$((($(cpu "${shards[@]}") - shards_before) / all)) µs on the shards"
done

echo
sql -f "$here/audit.sql"
