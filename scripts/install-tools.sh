#!/usr/bin/env bash
# Installs what this Debian or Ubuntu machine lacks: install-tools.sh GROUP...
# Debian's packages need root. The rest goes under $RUNPRINT_TOOLS, as the calling user.
#
# To add a group, write packages_GROUP (its Debian packages), install_GROUP (the rest), or both.
set -euo pipefail

# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
# shellcheck source=scripts/lib/debian.sh
source "$(dirname "$0")/lib/debian.sh"
# shellcheck source=scripts/lib/cluster-tools.sh
source "$(dirname "$0")/lib/cluster-tools.sh"
# shellcheck source=scripts/lib/peer-tools.sh
source "$(dirname "$0")/lib/peer-tools.sh"

readonly RUST_VERSION=1.95 BUF_VERSION=1.76.0 RUNNER_VERSION=2.324.0 KAFKA_VERSION=4.1.1
readonly BIOME_VERSION=2.6.11 TYPESCRIPT_VERSION=7.1.2
readonly GRPCURL_VERSION=1.9.3 RUFF_VERSION=0.16.9 MYPY_VERSION=2.3.0 PYTHON_CLIENTS="grpcio-tools==1.86.0 mcp==2.4.1"
readonly PNPM_VERSION=9.15.9 YARN_VERSION=1.22.22 BUN_VERSION=1.3.11 UV_VERSION=0.12.21 GO_VERSION=1.26.3
readonly ACTIONLINT_VERSION=1.7.12 CARGO_DENY_VERSION=0.19.0 COMPOSE_VERSION=5.5.1
readonly COSIGN_VERSION=3.0.4 COLLECTOR_VERSION=0.165.0 ZIZMOR_VERSION=1.23.1

# build: what `cargo build` needs.

packages_build() {
    want build-essential have g++
    want clang have clang
    want pkg-config have pkg-config
    want libssl-dev test -f /usr/include/openssl/ssl.h
    want libcurl4-openssl-dev pkg-config --exists libcurl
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

# script_lint: the checkers of the pages' JavaScript and CSS.

packages_script_lint() { packages_node; }

install_script_lint() {
    install_once script-lint "$BIOME_VERSION $TYPESCRIPT_VERSION" "Biome and TypeScript from npm" \
        quietly npm install --no-audit --no-fund "@biomejs/biome@$BIOME_VERSION" \
        "typescript@$TYPESCRIPT_VERSION" --prefix
    link_programs "$RUNPRINT_TOOLS/script-lint/node_modules/.bin" biome tsc
}

# browser: what the pages are tested in. Ubuntu's Chromium is a snap, so Chrome will do too.

packages_browser() {
    have google-chrome || want chromium have chromium
    want fonts-dejavu-core dpkg -s fonts-dejavu-core
}

# release_lint: the checkers of workflows, dependencies, units and the compose file.

packages_release_lint() {
    want systemd have systemd-analyze
    packages_python
}

install_release_lint() {
    install_conda_program actionlint "$ACTIONLINT_VERSION"
    install_conda_program zizmor "$ZIZMOR_VERSION"
    install_conda_program cargo-deny "$CARGO_DENY_VERSION"
    install_conda_program docker-compose "$COMPOSE_VERSION"
}

# install_conda_program NAME VERSION
install_conda_program() {
    install_once "$1" "$2" "$1 $2 from conda-forge" from_conda_forge "$1=$2"
    link_programs "$RUNPRINT_TOOLS/$1/bin" "$1"
}

# packaging: what builds and checks the .debs.

packages_packaging() {
    want debhelper have dh
    want help2man have help2man
    want lintian have lintian
}

# package_hosts: throwaway systems to try the packages in.

packages_package_hosts() {
    want mmdebstrap have mmdebstrap
    packages_debian_archive
    packages_python
}

install_package_hosts() {
    local suite
    install_once host-bookworm 1 "a Debian 12 with systemd" bootstrap_host bookworm
    for suite in bullseye trixie; do
        install_once "libc-$suite" 1 "the C library of Debian $suite" unpack_libc "$suite"
    done
    install_once libc-el8 2.28 "the C library of Enterprise Linux 8 from conda-forge" \
        from_conda_forge "sysroot_linux-64=2.28"
}

# An archive, so that no file under $RUNPRINT_TOOLS belongs to root.
bootstrap_host() {
    mkdir -p "$2"
    "$scripts/as-root.sh" mmdebstrap --quiet --variant=apt --keyring="$DEBIAN_KEYS" \
        --include=systemd,dbus,sudo,curl,ca-certificates,openssl,init-system-helpers \
        "$1" - "$(debian_mirror)" >"$2/root.tar"
}

unpack_libc() {
    unpack_debian "$1" "$(dpkg --print-architecture)" "$2" libc6 libcap2 libnss-myhostname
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

# clients: other people's clients of gRPC and MCP, and cosign.

packages_clients() {
    want bsdutils have script
    packages_python
}

install_clients() {
    install_conda_program grpcurl "$GRPCURL_VERSION"
    install_conda_program cosign "$COSIGN_VERSION"
    install_once python-clients "$PYTHON_CLIENTS" "gRPC's and MCP's Python clients" make_python_clients
}

make_python_clients() {
    quietly python3 -m venv "$1"
    # shellcheck disable=SC2086 # a list
    quietly "$1/bin/pip" install --only-binary :all: --no-compile $PYTHON_CLIENTS
}

# python_lint: for the scripts that drive them, and ours.

packages_python_lint() { packages_python; }

install_python_lint() {
    install_conda_program ruff "$RUFF_VERSION"
    install_conda_program mypy "$MYPY_VERSION"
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

# workloads: what the sensor's tests observe.

packages_workloads() {
    want sudo have sudo
    want iptables have iptables
    want tinyproxy-bin have tinyproxy
    want socat have socat
    # Docker's programs link these.
    want libseccomp2 dpkg -s libseccomp2
    want libdevmapper1.02.1 dpkg -s libdevmapper1.02.1
    packages_debian_archive
    packages_node
}

install_workloads() {
    install_once package-managers "$PNPM_VERSION $YARN_VERSION" "pnpm and Yarn from npm" \
        quietly npm install --no-audit --no-fund "pnpm@$PNPM_VERSION" "yarn@$YARN_VERSION" --prefix
    # Unpacked and not installed, so that no service starts and the user's own Docker stays.
    install_once docker bookworm "Debian's Docker, unpacked," unpack_docker
    install_guest_programs "$(dpkg --print-architecture)"
    install_once pgbouncer bookworm "Debian's PgBouncer, unpacked," unpack_pgbouncer
    install_once bun "$BUN_VERSION" "Bun $BUN_VERSION from conda-forge" from_conda_forge "bun=$BUN_VERSION"
    install_once uv "$UV_VERSION" "uv $UV_VERSION from conda-forge" from_conda_forge "uv=$UV_VERSION"
}

unpack_pgbouncer() {
    local root="$1/.root"
    unpack_debian bookworm "$(dpkg --print-architecture)" "$root" pgbouncer libc-ares2 libevent-2.1-7
    cp -L "$root"/usr/sbin/pgbouncer "$root"/usr/lib/*/lib*.so.* "$1"
    rm -r "$root"
}

unpack_docker() {
    local root="$1/.root"
    unpack_debian bookworm "$(dpkg --print-architecture)" "$root" docker.io containerd runc tini
    cp -L "$root"/usr/bin/{containerd,containerd-shim-runc-v2,docker} \
        "$root"/usr/sbin/{docker-proxy,dockerd,runc} "$1"
    cp -L "$root/usr/bin/tini-static" "$1/docker-init"
    rm -r "$root"
}

# install_guest_programs ARCH: the shells of containers and of emulated guests.
install_guest_programs() {
    install_once "shells-$1" bookworm "Debian's BusyBox and dash for $1" unpack_shells "$1"
}

unpack_shells() { unpack_debian bookworm "$1" "$2" busybox-static dash; }

# quiet: the rest of the tools that `make quiet` runs.

packages_quiet() {
    packages_browser
    packages_servers
}

install_quiet() { install_go; }

install_go() {
    install_once go "$GO_VERSION" "Go $GO_VERSION from conda-forge" from_conda_forge "go-nocgo=$GO_VERSION"
}

# go_in FOLDER ARGUMENT...: runs Go with all of its caches in FOLDER/.go, which `rm -r` can remove.
go_in() {
    PATH="$RUNPRINT_TOOLS/go/bin:$PATH" GOPATH="$1/.go" GOCACHE="$1/.go/cache" GOFLAGS=-modcacherw \
        quietly go "${@:2}"
}

# collector: the OpenTelemetry Collector, which neither Debian nor conda-forge has.

packages_collector() { packages_python; }

install_collector() {
    install_go
    install_once collector "$COLLECTOR_VERSION" "the OpenTelemetry Collector, built with Go," build_collector
}

build_collector() (
    local project=go.opentelemetry.io/collector version="v$COLLECTOR_VERSION"
    mkdir -p "$1" && cd "$1"
    cat >builder.yaml <<EOF
dist: { name: otelcol, output_path: source }
receivers: [{ gomod: $project/receiver/otlpreceiver $version }]
exporters: [{ gomod: $project/exporter/debugexporter $version }]
EOF
    CGO_ENABLED=0 go_in "$1" run "$project/cmd/builder@$version" --config builder.yaml
    mv source/otelcol .
    rm -r source .go
)

# oldest_kernel, kernels: QEMU, and Debian's kernels for it to boot.

packages_oldest_kernel() {
    want qemu-system-x86 have qemu-system-x86_64
    want cpio have cpio
    packages_debian_archive
}

install_oldest_kernel() {
    install_guest_programs amd64
    install_kernel 5.10 bullseye amd64
}

packages_kernels() {
    packages_oldest_kernel
    want qemu-system-arm have qemu-system-aarch64
    want gcc-aarch64-linux-gnu have aarch64-linux-gnu-gcc
    want libc6-dev-arm64-cross test -f /usr/aarch64-linux-gnu/lib/libc.a
    packages_python
}

install_kernels() {
    install_oldest_kernel
    install_kernel 6.1 bookworm amd64
    install_kernel 6.12 trixie amd64
    install_guest_programs arm64
    install_kernel 6.1 bookworm arm64
    local version
    version="$(rustc --version | cut -d ' ' -f 2)"
    install_once rust-src "$version" "Rust's library source from conda-forge" \
        from_conda_forge "rust-src=$version"
}

# install_kernel VERSION SUITE ARCH
install_kernel() {
    install_once "linux-$1-$3" "$2" "Debian's Linux $1 for $3" unpack_kernel "$2" "$3"
}

unpack_kernel() {
    local image
    image="$(debian_apt "$1" "$2" apt-cache depends "linux-image-cloud-$2" |
        sed -n 's/.*Depends: \(linux-\(image\|binary\)-[0-9][^ :]*\).*/\1/p')"
    # shellcheck disable=SC2086 # newer releases split the image over two packages
    unpack_debian "$1" "$2" "$3/.root" $image
    mv "$3"/.root/boot/vmlinuz-* "$3/vmlinuz"
    rm -r "$3/.root"
}

# bench: the peer, and the real projects that the benchmark's jobs build and install.

readonly BENCH_CRATES='crc32fast@=1.4.2 libc@=0.2.169 log@=0.4.22 proc-macro2@=1.0.92 serde_json@=1.0.134'
readonly BENCH_PACKAGES='core-js@3.39.0 esbuild@0.24.2 eslint@9.17.0 express@4.21.2 typescript@5.7.2'

packages_bench() {
    want bpftrace have bpftrace
    packages_node
}

# shellcheck disable=SC2086 # the lists are words
install_bench() {
    install_once bench-cargo "$BENCH_CRATES" "a Cargo project with its crates" \
        vendor_crates $BENCH_CRATES
    ln -sfn "$(rustc --print sysroot)" "$RUNPRINT_TOOLS/bench-cargo/toolchain"
    install_once bench-npm "$BENCH_PACKAGES" "an npm project with its archives" \
        cache_packages $BENCH_PACKAGES
}

# vendor_crates CRATE... FOLDER
vendor_crates() (
    mkdir -p "${!#}/.cargo" && cd "${!#}"
    quietly cargo init --vcs none --name workload
    quietly cargo add "${@:1:$#-1}"
    quietly cargo vendor
    printf '[source]\ncrates-io.replace-with = "here"\nhere.directory = "vendor"\n' >.cargo/config.toml
)

# cache_packages PACKAGE... FOLDER
cache_packages() (
    mkdir -p "${!#}" && cd "${!#}"
    echo '{}' >package.json
    quietly npm install --no-audit --no-fund --ignore-scripts --cache cache "${@:1:$#-1}"
    rm -r node_modules
)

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

(($#)) || die "usage: install-tools.sh GROUP... (this script describes them)"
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
