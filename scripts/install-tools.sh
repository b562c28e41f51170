#!/usr/bin/env bash
# Installs what this Debian or Ubuntu machine lacks: install-tools.sh GROUP...
# Debian's packages need root. The rest goes under $RUNPRINT_TOOLS, as the calling user.
#
# To add a group, write packages_GROUP (its Debian packages), install_GROUP (the rest), or both.
set -euo pipefail

# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"

readonly RUST_VERSION=1.95 BUF_VERSION=1.76.0 RUNNER_VERSION=2.324.0 KAFKA_VERSION=4.1.1

# build: what `cargo build` needs.

packages_build() {
    want build-essential have g++
    want clang have clang
    want pkg-config have pkg-config
    want libssl-dev test -f /usr/include/openssl/ssl.h
    want zlib1g-dev test -f /usr/include/zlib.h
    want ca-certificates test -f /etc/ssl/certs/ca-certificates.crt
    have_rust || packages_python
}

have_rust() {
    local version
    version="$(rustc --version 2>/dev/null | cut -d ' ' -f 2)" &&
        at_least "$version" "$RUST_VERSION" &&
        cargo clippy --version >/dev/null 2>&1 &&
        cargo fmt --version >/dev/null 2>&1
}

# Debian's Rust is too old, and the user's own toolchains are not ours to change.
install_build() {
    have_rust && return
    install_once rust "$RUST_VERSION" "Rust $RUST_VERSION from conda-forge" \
        from_conda_forge "rust=$RUST_VERSION"
    link_programs "$RUNPRINT_TOOLS/rust/bin" \
        cargo rustc rustdoc cargo-clippy clippy-driver cargo-fmt rustfmt
}

# lint: the checkers that are no part of Rust.

packages_lint() {
    want shellcheck have shellcheck
    have buf || packages_node
}

install_lint() {
    have buf && return
    install_once buf "$BUF_VERSION" "buf $BUF_VERSION from npm" \
        quietly npm install --no-audit --no-fund "@bufbuild/buf@$BUF_VERSION" --prefix
    link_programs "$RUNPRINT_TOOLS/buf/node_modules/.bin" buf
}

# rig: the Actions runner, what its jobs run, and the fake GitHub's schemas.

packages_rig() {
    want iproute2 have ip
    want curl have curl
    want git have git
    want openssl have openssl
    packages_node
    packages_python
}

install_rig() {
    install_once runner "$RUNNER_VERSION" "the Actions runner $RUNNER_VERSION from conda-forge" \
        from_conda_forge "actions-runner=$RUNNER_VERSION"
    "$scripts/install-github-schemas.sh"
}

# servers: Apache Kafka and PostgreSQL.

packages_servers() {
    want postgresql compgen -G '/usr/lib/postgresql/*/bin/initdb'
    have_java || want "$(jre_package)" false
    want maven have mvn
}

have_java() {
    local version
    version="$(java --version 2>/dev/null | sed -n '1s/^[^ ]* \([0-9]*\).*/\1/p')" &&
        at_least "$version" 17
}

# Ubuntu 22.04's default is Java 11, and Debian 13 has no Java 17.
jre_package() {
    if grep -qx 'VERSION_ID="2[02].04"' /etc/os-release; then
        echo openjdk-17-jre-headless
    else
        echo default-jre-headless
    fi
}

install_servers() {
    have_java || die "Kafka needs Java 17 or later first on PATH"
    install_once kafka "$KAFKA_VERSION" "Apache Kafka $KAFKA_VERSION with Maven" gather_kafka
}

gather_kafka() {
    mkdir -p "$1"
    cp "$scripts/lib/kafka-pom.xml" "$1/pom.xml"
    quietly mvn --batch-mode --file "$1/pom.xml" -Dkafka.version="$KAFKA_VERSION" \
        -DoutputDirectory="$1/libs" dependency:copy-dependencies
}

# Groups that others are made of.

packages_node() {
    want nodejs have node
    want npm have npm
}

packages_python() {
    want python3-venv python3 -c 'import ensurepip, venv'
    want python3-pip python3 -m pip --version
}

defined() { declare -F "$1" >/dev/null; }

(($#)) || die "usage: install-tools.sh GROUP... (build, lint, rig, servers)"
for group; do
    defined "packages_$group" || defined "install_$group" || die "no such group: $group"
done

mkdir -p "$RUNPRINT_TOOLS/bin"
exec 9>"$RUNPRINT_TOOLS/.lock"
flock 9

for group; do
    if defined "packages_$group"; then "packages_$group"; fi
done
install_missing_packages
for group; do
    if defined "install_$group"; then "install_$group"; fi
done
