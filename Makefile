# `make run` builds and starts the server; `make test` runs every lint and test.
# Both first fetch what is missing from conda-forge into ./.tools, without root.
# To use what you have instead, set PG18 (PostgreSQL 18's prefix), ETCD (etcd's) or LIBCLANG_PATH.

MAKEFLAGS += --no-builtin-rules
TOOLS := .tools
MICROMAMBA := $(or $(shell command -v micromamba),$(TOOLS)/micromamba)
PLATFORM := linux-$(patsubst x86_64,64,$(shell uname -m))
INSTALL = $(MICROMAMBA) create --yes --quiet --override-channels --channel conda-forge --prefix
# Where .cargo/config.toml and the test harness look by default.
LIBCLANG := $(if $(LIBCLANG_PATH),,$(TOOLS)/libclang/lib/libclang.so) $(TOOLS)/include
ETCD_SERVER := $(if $(ETCD),,$(TOOLS)/etcd/bin/etcd)
POSTGRESQL := $(if $(PG18),,$(TOOLS)/postgresql/bin/pgbench)

RELEASE := $(or $(CARGO_TARGET_DIR),target)/release/unlatch
PYTHON := $(TOOLS)/python/bin/python
SHELLCHECK := $(TOOLS)/shellcheck/bin/shellcheck
MATURIN := $(TOOLS)/maturin/bin/maturin
# What the applications in tests/clients need. Each file is as new as the lock file it came from.
CLIENT_PYTHON := $(TOOLS)/clients-python
CLIENTS := $(CLIENT_PYTHON)/installed

.PHONY: build run test clients suites bench report cost endurance soak differential histories failover shards mutants census lint record facts wheel installs settings tools compilers

build: compilers $(LIBCLANG)
	cargo build --release --locked

include tests/clients/clients.mk

# ARGS="-p 5433 -c shared_buffers=1GB" passes options on.
run: build
	exec $(RELEASE) serve $(ARGS)

# A wheel in target/wheels, for `pip install`. PROFILE=dev builds it quickly.
PROFILE ?= release
WHEELS := $(abspath $(or $(CARGO_TARGET_DIR),target)/wheels)
wheel: compilers $(LIBCLANG) $(MATURIN)
	rm -f "$(WHEELS)"/unlatch-*.whl
	$(MATURIN) build --profile $(PROFILE) --out "$(WHEELS)"

# Installs outside the checkout in each of WAYS, and runs pgbench against each.
WAYS ?= wheel cargo
installs: $(filter wheel,$(WAYS)) compilers $(LIBCLANG) $(POSTGRESQL) $(PYTHON)
	PYTHON="$(CURDIR)/$(PYTHON)" PGBENCH="$(abspath $(or $(PG18),$(TOOLS)/postgresql))/bin/pgbench" \
	LIBCLANG_PATH="$(or $(LIBCLANG_PATH),$(CURDIR)/$(TOOLS)/libclang/lib)" \
	C_INCLUDE_PATH="$(CURDIR)/$(TOOLS)/include" RUSTC="$$(rustc --print sysroot)/bin/rustc" \
	WHEELS="$(WHEELS)" PROFILE=$(PROFILE) packaging/try-installs.sh $(WAYS)

# These turn on observed atomics, so they are built apart from the server.
OBSERVERS := unlatch-simulator unlatch-models unlatch-census

test: lint $(POSTGRESQL) $(ETCD_SERVER) $(CLIENTS)
	cargo test --workspace --locked $(addprefix --exclude ,$(OBSERVERS))
	cargo test --locked $(addprefix --package ,$(OBSERVERS))

clients: compilers $(LIBCLANG) $(POSTGRESQL) $(CLIENTS)
	cargo test --package unlatch --test server clients::

# Drivers' own test suites, on both servers. ARGS="asyncpg --failed" chooses; ARGS=--help explains.
suites: build $(POSTGRESQL) $(CLIENTS)
	PYTHONPATH=bench $(CLIENT_PYTHON)/bin/python tests/suites/run.py \
		--unlatch $(RELEASE) --out target/suites $(ARGS)

# The fuzzers at length, 500 real kills, then 100,000 simulated crashes in five processes, with seeds from SEED.
SEED ?= 0
soak: compilers $(LIBCLANG)
	SOAK=50 cargo test --profile quick --package unlatch-simulator fuzz
	SOAK=50 KILLS=500 cargo test --profile quick --package unlatch -- fuzz kill
	for slice in 0 1 2 3 4; do cargo run --quiet --profile quick --package unlatch-simulator \
		-- $$(($(SEED) + 1000 * slice)) 20000 || exit; done

# Compares ROUNDS times 500 random queries with PostgreSQL, with seeds from SEED.
ROUNDS ?= 2000
differential: compilers $(LIBCLANG) $(POSTGRESQL)
	SEED=$(SEED) ROUNDS=$(ROUNDS) cargo test --profile quick --package unlatch --test server \
		differential -- --nocapture

# Checks TRANSACTIONS random transactions at each isolation level for anomalies, and more around KILLS kills.
histories: compilers $(LIBCLANG) $(POSTGRESQL)
	SEED=$(SEED) TRANSACTIONS=$(or $(TRANSACTIONS),1000000) KILLS=$(or $(KILLS),100) \
		cargo test --profile quick --package unlatch --test server history:: -- --nocapture

# Takes three nodes and an etcd through FAILOVER_ROUNDS rounds of faults, with seeds from SEED.
failover: compilers $(LIBCLANG) $(ETCD_SERVER)
	SEED=$(SEED) FAILOVER_ROUNDS=$(or $(FAILOVER_ROUNDS),100) \
		cargo test --profile quick --package unlatch --test server failover::chaos -- --nocapture

# Runs pgbench through a PostgreSQL coordinator and local shards. SHARDS, SCALE, CLIENTS and TRANSACTIONS size it.
shards: build $(POSTGRESQL)
	UNLATCH=$(RELEASE) examples/shards/run.sh

# ARGS="tpcb 'shape/10k/*' --seconds 10" chooses workloads and options; ARGS=--help lists them.
bench: build $(POSTGRESQL) $(PYTHON)
	$(PYTHON) bench/compare.py --unlatch $(RELEASE) --out target/bench $(ARGS)

# Rewrites the tables and plots of docs/performance.md from docs/results.csv, which `make bench` makes.
report: $(PYTHON)
	$(PYTHON) bench/report.py

cost endurance: build $(POSTGRESQL) $(PYTHON)
	$(PYTHON) bench/$@.py --unlatch $(RELEASE) $(ARGS)

lint: lint-clients compilers $(LIBCLANG) $(SHELLCHECK) $(PYTHON) $(CLIENT_PYTHON)/installed
	$(PYTHON) -m ruff format --quiet --no-cache --check bench tests
	$(PYTHON) -m ruff check --quiet --no-cache bench tests
	$(PYTHON) -m mypy --strict --cache-dir target/mypy bench tests/suites
	cd tests/clients/python && $(CURDIR)/$(CLIENT_PYTHON)/bin/mypy --cache-dir $(CURDIR)/target/mypy-clients .
	$(SHELLCHECK) examples/*/*.sh packaging/*.sh
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

# Removes each guard, or those whose names contain a word of ONLY, and expects a test to fail.
mutants: compilers $(LIBCLANG)
	cargo run --quiet --package unlatch-mutants -- $(ONLY)

# Counts cache-line transfers on a modelled machine of 2 to 128 cores, or of each of WORKERS.
census: compilers $(LIBCLANG)
	cargo run --quiet --profile quick --package unlatch-census -- $(WORKERS)

# Rewrites the expected output of FILES, or of every script in tests/slt, from PostgreSQL 18.
record: $(POSTGRESQL)
	cargo run --quiet --package unlatch-harness --bin record -- $(FILES)

# Rewrites docs/settings.md from the settings' declarations.
settings: compilers $(LIBCLANG)
	REWRITE=1 cargo test --package unlatch --test server the_reference_page

# Rewrites the OIDs, names and signatures of built-in objects, from PostgreSQL 18.
facts: $(POSTGRESQL)
	cargo run --quiet --package unlatch-harness --bin facts

tools: compilers $(LIBCLANG) $(POSTGRESQL) $(ETCD_SERVER) $(PYTHON) $(CLIENTS)

compilers:
	@command -v cargo >/dev/null || { echo "Rust is missing: install it from https://rustup.rs"; exit 1; }
	@command -v $(CC) >/dev/null || { echo "A C compiler is missing: install gcc"; exit 1; }

$(TOOLS)/libclang/lib/libclang.so: | $(MICROMAMBA)
	@echo "Fetching libclang, which builds the SQL parser's bindings, into $(TOOLS)/libclang"
	$(INSTALL) "$(CURDIR)/$(TOOLS)/libclang" libclang

# That libclang lacks headers such as stddef.h, and borrows the C compiler's.
$(TOOLS)/include: | compilers
	mkdir -p $(TOOLS)
	ln -sfn "$$($(CC) -print-file-name=include)" $@

$(TOOLS)/postgresql/bin/pgbench: | $(MICROMAMBA)
	@echo "Fetching PostgreSQL 18, whose programs the tests use, into $(TOOLS)/postgresql"
	$(INSTALL) "$(CURDIR)/$(TOOLS)/postgresql" postgresql=18

$(TOOLS)/etcd/bin/etcd: | $(MICROMAMBA)
	@echo "Fetching etcd, on which the tests of failover run, into $(TOOLS)/etcd"
	$(INSTALL) "$(CURDIR)/$(TOOLS)/etcd" etcd

$(SHELLCHECK): | $(MICROMAMBA)
	@echo "Fetching ShellCheck, which lints the examples, into $(TOOLS)/shellcheck"
	$(INSTALL) "$(CURDIR)/$(TOOLS)/shellcheck" shellcheck

$(MATURIN): | $(MICROMAMBA)
	@echo "Fetching maturin, which builds the wheel, into $(TOOLS)/maturin"
	$(INSTALL) "$(CURDIR)/$(TOOLS)/maturin" maturin

$(PYTHON): | $(MICROMAMBA)
	@echo "Fetching Python, which runs and lints the benchmarks, into $(TOOLS)/python"
	$(INSTALL) "$(CURDIR)/$(TOOLS)/python" python=3.12 matplotlib-base tqdm types-tqdm mypy ruff

$(CLIENT_PYTHON)/installed: tests/clients/python/requirements.txt | $(PYTHON)
	@echo "Fetching Python's drivers and ORMs from PyPI into $(@D)"
	$(PYTHON) -m venv --clear --without-pip $(@D)
	$(PYTHON) -m pip --python $(@D)/bin/python install --quiet --no-compile --requirement $<
	touch $@

$(TOOLS)/micromamba:
	@echo "Fetching micromamba, which installs conda-forge's packages, into $(TOOLS)"
	curl --fail --silent --show-error --location --create-dirs --output $@.part \
		https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$(PLATFORM)
	chmod +x $@.part
	mv $@.part $@
