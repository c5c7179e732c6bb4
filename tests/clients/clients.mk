# Installs, builds and lints the applications that are not in Python. The Makefile includes this.

LANGUAGES := $(TOOLS)/languages
lacking = $(if $(shell command -v $1),,$2)
LACKING := $(strip $(call lacking,go,go-nocgo) $(call lacking,npm,nodejs) \
	$(call lacking,javac,openjdk) $(call lacking,mvn,maven))
COMPILERS := $(if $(LACKING),$(LANGUAGES))
export PATH := $(PATH):$(CURDIR)/$(LANGUAGES)/bin

COMPILED := $(foreach language,go java node rust,$(TOOLS)/clients-$(language)/built)
CLIENTS += $(COMPILED) $(TOOLS)/pgbouncer/pgbouncer
RUST_CLIENTS := --quiet --locked --manifest-path tests/clients/rust/Cargo.toml \
	--target-dir $(TOOLS)/clients-rust

.PHONY: lint-clients

# javac and tsc check as they build.
lint-clients: $(COMPILED)
	cd tests/clients/go && go vet . && ! gofmt -d . | grep .
	cargo fmt --check --manifest-path tests/clients/rust/Cargo.toml
	cargo clippy $(RUST_CLIENTS) -- -D warnings

$(LANGUAGES): | $(MICROMAMBA)
	@echo "Fetching $(LACKING), for the drivers' tests, into $@"
	$(INSTALL) "$(CURDIR)/$@" $(LACKING)

$(TOOLS)/clients-go/built: $(wildcard tests/clients/go/*) | $(COMPILERS)
	cd tests/clients/go && go build -o $(CURDIR)/$(@D)/example && go test -c -o $(CURDIR)/$(@D)/bank
	touch $@

$(TOOLS)/clients-java/postgresql.jar: tests/clients/java/pom.xml | $(COMPILERS)
	rm -rf $(@D)
	mvn --quiet --batch-mode --strict-checksums --file $< -Dmaven.repo.local=$(CURDIR)/$(@D)/maven validate
	cp $(@D)/maven/org/postgresql/postgresql/*/*.jar $@

$(TOOLS)/clients-java/built: $(TOOLS)/clients-java/postgresql.jar $(wildcard tests/clients/java/*.java)
	javac -Xlint:all -Werror -encoding UTF-8 -classpath $< -d $(@D) $(filter %.java,$^)
	touch $@

$(TOOLS)/clients-node/built: $(wildcard tests/clients/node/*) | $(COMPILERS)
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts && node_modules/.bin/tsc
	touch $@

$(TOOLS)/clients-rust/built: $(wildcard tests/clients/rust/*) | compilers
	cargo build $(RUST_CLIENTS)
	touch $@

# The one on the PATH, or else Debian's package, unpacked with the libraries that this machine lacks.
APT = apt-get -qq -o Debug::NoLocking=1 -o Dir::Cache=$(CURDIR)/$(@D) -o Dir::State::Lists=$(CURDIR)/$(@D)/lists
$(TOOLS)/pgbouncer/pgbouncer:
	mkdir -p $(@D)/lists/partial $(@D)/archives/partial
ifneq ($(shell PATH="$$PATH:/usr/sbin" command -v pgbouncer),)
	ln -s "$$(PATH="$$PATH:/usr/sbin" command -v pgbouncer)" $@
else
	@command -v apt-get >/dev/null || { echo "PgBouncer is missing: install it"; exit 1; }
	$(APT) update
	$(APT) install --download-only --no-install-recommends pgbouncer
	for package in $(@D)/archives/*.deb; do dpkg-deb --extract $$package $(@D); done
	mkdir -p $(@D)/lib
	find $(@D)/usr -name 'lib*.so.*' -exec cp {} $(@D)/lib \;
	ln -s usr/sbin/pgbouncer $@
endif
