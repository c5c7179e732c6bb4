# `make run` builds and starts the server; `make test` runs every lint and test.
# Missing tools come from conda-forge into ./.tools, without root.

TOOLS := $(CURDIR)/.tools
export PG18 ?= $(TOOLS)/postgresql

.PHONY: record

# Rewrites the expected output of FILES, or of every script in tests/slt, from PostgreSQL 18.
record:
	cargo run --quiet --package unlatch-harness --bin record -- $(FILES)
