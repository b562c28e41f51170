# Included by the Makefile. DEBUG=1 packages debug builds, which take a fraction of the time.

.PHONY: action-program bench-action packages test-install settings advisories

WITH_DEBUG := $(filter-out 0,$(DEBUG))
PROGRAMS := $(abspath $(TARGET))/package-programs
PACKAGES := $(abspath $(TARGET))/packages
INSTALLED := $(abspath $(TARGET))/installed

packages:
	@scripts/install-tools.sh build packaging
	CARGO='$(CARGO)' packaging/build-programs.sh $(PROGRAMS) $(if $(WITH_DEBUG),,--release)
	rm -rf $(PACKAGES)
	$(if $(WITH_DEBUG),DPKG_DEB_COMPRESSOR_LEVEL=0) packaging/build-packages.sh $(PROGRAMS) $(PACKAGES)
	lintian --profile debian --fail-on error,warning $(PACKAGES)/*.deb

# What the action downloads. It is static, so that it runs on any runner's image.
ACTION_PROGRAM := $(abspath $(TARGET))/action/runprint-$(shell uname -m)
action-program:
	@scripts/install-tools.sh build
	$(CARGO) rustc --locked --release --package runprint --bin runprint --no-default-features --features record \
		-- -C target-feature=+crt-static -C strip=symbols
	install -D $(TARGET)/release/runprint $(ACTION_PROGRAM)

bench-action: action-program
	@scripts/install-tools.sh rig workloads
	action/build.sh
	$(CARGO) build --locked --workspace --bins --examples
	RUNPRINT_TEST_PROGRAM=$(ACTION_PROGRAM) $(CARGO) test --locked --workspace --test e2e -- --ignored --nocapture action::

# cargo install builds the last commit, and not the work tree. It would take an earlier commit's
# crates for fresh, so only the dependencies' fingerprints are kept.
test-install: packages
	@scripts/install-tools.sh rig servers workloads release_lint package_hosts
	rm -rf $(TARGET)/$(if $(WITH_DEBUG),debug,release)/.fingerprint/runprint*
	$(CARGO) install --locked --git file://$(CURDIR) runprint runprint-agent \
		--force --root $(INSTALLED) --target-dir $(TARGET) $(if $(WITH_DEBUG),--debug)
	RUNPRINT_TEST_PROGRAMS=$(PROGRAMS) RUNPRINT_TEST_PACKAGES=$(PACKAGES) RUNPRINT_TEST_INSTALLED=$(INSTALLED) \
		$(CARGO) test --locked --package runprint-package-tests -- --ignored --test-threads 1

settings:
	@scripts/install-tools.sh build
	$(CARGO) build --locked --workspace --bins --examples
	packaging/settings-page.sh $(TARGET)/debug >docs/settings.md

advisories:
	@scripts/install-tools.sh build release_lint
	env cargo-deny --locked check advisories
