# Each target first installs what it lacks: see CONTRIBUTING.md.

export RUNPRINT_TOOLS ?= $(HOME)/.cache/runprint
export PATH := $(RUNPRINT_TOOLS)/bin:$(PATH):$(HOME)/.cargo/bin

# Through env, so that older versions of make find it on the PATH above too.
CARGO := env cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
WITH_KAFKA := $(filter-out 0,$(KAFKA))

# Groups of scripts/install-tools.sh.
DEMO_TOOLS := build rig $(if $(WITH_KAFKA),servers)
LINT_TOOLS := build lint python_lint script_lint release_lint
TEST_TOOLS := $(LINT_TOOLS) rig servers workloads oldest_kernel browser clients chart

# Many tests mostly wait, for a broker or a deadline, so two cores can carry more than two.
TEST_THREADS ?= 4

SHELL_SCRIPTS = .ci/run $(wildcard action/*.sh) $(shell find scripts packaging tests/bench tests/cluster tests/packages -name '*.sh')
PYTHON_SCRIPTS = $(shell find cli scripts tests -name '*.py')

.PHONY: help demo demo-shell test faults simulate lint proto-baseline tools kernels fuzz
.PHONY: bench cluster upgrade quiet incidents collector
.NOTPARALLEL:

help:
	@echo 'make demo [KAFKA=1]  a dependency bump, from the runner to the comment'
	@echo 'make demo-shell      the same, and then a shell in which the guides work'
	@echo 'make test            lint, then every test'
	@echo 'make faults [SEED=N] 200 jobs while each part is killed, cut off or out of disk'
	@echo 'make quiet [TOOLS=…] real tools at usual work, 20 times each: no finding and no gap'
	@echo 'make incidents       13 harmless stand-ins for attacks, each of which must be caught'
	@echo 'make collector       the OTLP export against the OpenTelemetry Collector, built from source'
	@echo 'make simulate        the commenter over 1,000 random histories each of pull requests and alerts'
	@echo 'make upgrade         this build on what a build of the last release stored, with its agent'
	@echo 'make bench-pages     the size of a report with 10,000 connections, and the time to open it'
	@echo 'make bench-peer      the agent beside Tracee, in an emulated machine'
	@echo 'make lint            formatting, every linter, and the build without defaults'
	@echo 'make proto-baseline  make the protobuf package as it stands what lint guards'
	@echo 'make kernels         the capture tests in QEMU on 5.10, 6.1, 6.12 and arm64'
	@echo 'make cluster         the Helm chart and the real runner in a single-node Kubernetes cluster'
	@echo 'make fuzz            each of the four parsers of the agent, for FUZZ_SECONDS (600)'
	@echo 'make bench-query     get and search on PostgreSQL with PROFILES (1000000) profiles'
	@echo 'make bench-action    the time that the GitHub action adds to a job'
	@echo 'make packages        the .debs and the static tarball, in target/packages'
	@echo 'make test-install    the packages, cargo install and the compose file, as the guides use them'
	@echo 'make settings        write docs/settings.md anew from the programs'
	@echo 'make advisories      known faults of the dependencies'
	@echo 'make bench [ROWS=…]  what the sensor and the pipeline cost, beside their baselines'
	@echo 'make tools           only install what the tests need'

# --examples selects the features that tests build with, so that both share dependencies.
demo demo-shell:
	@scripts/install-tools.sh $(DEMO_TOOLS)
	$(CARGO) build --locked --workspace --bins --examples
	@scripts/as-root.sh $(TARGET)/debug/runprint-demo $(if $(WITH_KAFKA),--kafka) $(if $(filter demo-shell,$@),--shell)

# The end-to-end tests run binaries of other packages, which `cargo test` may not build.
test: tools lint
	$(CARGO) build --locked --workspace --all-targets
	$(CARGO) test --locked --workspace --no-fail-fast -- --test-threads $(TEST_THREADS)
ifneq ($(RUNPRINT_CONFORMANCE_DATA),)
	$(CARGO) test --locked --workspace --no-fail-fast -- --ignored conformance
endif
	scripts/test-in-qemu.sh 5.10-amd64

kernels:
	@scripts/install-tools.sh build kernels
	scripts/test-in-qemu.sh 5.10-amd64 6.1-amd64 6.12-amd64 6.1-arm64

faults:
	@scripts/install-tools.sh build rig servers
	$(CARGO) build --locked --workspace --bins --examples
	RUNPRINT_TEST_SEED=$(SEED) $(CARGO) test --locked --workspace --test faults -- --ignored --nocapture

quiet:
	@scripts/install-tools.sh build rig workloads quiet
	$(CARGO) build --locked --workspace --bins --examples
	@scripts/as-root.sh $(TARGET)/debug/runprint-quiet $(TOOLS)

incidents:
	@scripts/install-tools.sh build rig
	$(CARGO) build --locked --workspace --bins --examples
	@scripts/as-root.sh $(TARGET)/debug/runprint-incidents
	@scripts/as-root.sh $(TARGET)/debug/runprint-incidents-unreviewed

collector:
	@scripts/install-tools.sh build rig collector
	$(CARGO) test --locked --workspace --test cli -- --ignored collector

RELEASED := 532f90c
upgrade:
	@scripts/install-tools.sh build rig servers workloads
	mkdir -p $(TARGET)/released/source
	git archive $(RELEASED) | tar -x -C $(TARGET)/released/source
	cd $(TARGET)/released/source && $(CARGO) build --locked --workspace --bins --examples --target-dir ..
	$(CARGO) build --locked --workspace --bins --examples
	RUNPRINT_TEST_RELEASED=$(abspath $(TARGET))/released/debug \
		$(CARGO) test --locked --workspace --test e2e -- --ignored two_builds

# SCENARIOS: any of trial, transport, capabilities and production; --hold waits at each failure.
cluster:
	@scripts/install-tools.sh build rig servers workloads chart cluster
	$(CARGO) build --locked --workspace --bins --examples
	@scripts/as-root.sh $(TARGET)/debug/runprint-cluster $(SCENARIOS)

simulate:
	@scripts/install-tools.sh build
	RUNPRINT_TEST_SEEDS=$(or $(SEEDS),0..1000) $(CARGO) test --locked --workspace --test commenter \
		-- simulation --nocapture

.PHONY: bench-query
bench-query:
	@scripts/install-tools.sh build servers
	RUNPRINT_TEST_PROFILES=$(PROFILES) $(CARGO) bench --locked -p runprint --bench query

# ROWS selects rows, and BENCH_FLAGS takes what `runprint-bench --help` lists.
OWN_ROWS = $(filter-out query pages,$(ROWS))
bench:
ifneq ($(if $(ROWS),$(OWN_ROWS),all),)
	@scripts/install-tools.sh build rig servers bench
	$(CARGO) build --locked --release -p runprint-agent -p runprint -p runprint-bench
	scripts/as-root.sh $(TARGET)/release/runprint-bench $(OWN_ROWS) --json $(TARGET)/bench.json $(BENCH_FLAGS)
endif
ifneq ($(filter query,$(or $(ROWS),query)),)
	$(MAKE) bench-query PROFILES=$(or $(PROFILES),15000)
endif
ifneq ($(filter pages,$(or $(ROWS),pages)),)
	$(MAKE) bench-pages
endif

.PHONY: bench-peer
bench-peer:
	@scripts/install-tools.sh build peer
	$(CARGO) build --locked --release -p runprint-agent -p runprint -p runprint-bench
	scripts/bench-peer.sh $(TARGET)/release/runprint-agent

.PHONY: bench-pages
bench-pages:
	@scripts/install-tools.sh build servers browser
	$(CARGO) bench --locked -p runprint --bench page

FUZZ_SECONDS ?= 600
fuzz:
	@scripts/install-tools.sh build
	scripts/fuzz.sh $(FUZZ_SECONDS) dns tls http worker_log

lint:
	@scripts/install-tools.sh $(LINT_TOOLS)
	$(CARGO) fmt --all --check
	scripts/check-proto.sh
	scripts/check-imports.py
	shellcheck --external-sources $(SHELL_SCRIPTS)
	env ruff check --no-cache $(PYTHON_SCRIPTS)
	env ruff format --no-cache --check --line-length 100 $(PYTHON_SCRIPTS)
	env mypy --strict --cache-dir /dev/null scripts/*.py
	$(CARGO) clippy --locked --workspace --all-targets --all-features -- --deny warnings
	scripts/check-minimal-build.sh
	cd api && biome lint --error-on-warnings && tsc
	action/build.sh
	cd action && biome lint --error-on-warnings && tsc
	packaging/lint.sh

proto-baseline:
	@scripts/install-tools.sh lint
	scripts/check-proto.sh --accept

tools:
	@scripts/install-tools.sh $(TEST_TOOLS)

include packaging/targets.mk
