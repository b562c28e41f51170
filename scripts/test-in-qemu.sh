#!/usr/bin/env bash
# Boots each kernel under software emulation, with no network device, and runs the sensor's
# capture, file, lifecycle and neighbour tests in it: test-in-qemu.sh 5.10-amd64 6.1-arm64 ...
set -euo pipefail

# shellcheck source=scripts/lib/guest.sh
source "$(dirname "$0")/lib/guest.sh"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

# Debian's and conda-forge's Rust have no arm64 library, so it is built from source.
cross_cargo() {
    local sysroot="$tools/cross-sysroot"
    rm -rf "$sysroot"
    mkdir -p "$sysroot/lib/rustlib"
    ln -s "$(rustc --print sysroot)/lib/rustlib/x86_64-unknown-linux-gnu" \
        "$tools/rust-src/lib/rustlib/src" "$sysroot/lib/rustlib/"
    printf '#!/bin/sh\nexec rustc --sysroot "%s" "$@"\n' "$sysroot" >"$sysroot/rustc"
    chmod +x "$sysroot/rustc"
    RUSTC="$sysroot/rustc" RUSTC_BOOTSTRAP=1 \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        cargo "$@" -Z build-std --target aarch64-unknown-linux-gnu \
        --target-dir "${CARGO_TARGET_DIR:-target}/cross"
}

# build ARCH: prints cargo's messages, which name the programs.
build() {
    local flags=(build --locked --message-format json-render-diagnostics)
    if [[ $1 == amd64 ]]; then
        cargo "${flags[@]}" --workspace --all-targets
    else
        cross_cargo "${flags[@]}" --package runprint-agent --package runprint-sensor-tests \
            --bin runprint-agent --test sensor
    fi
}

# make_image ARCH
make_image() {
    local root="$scratch/$1" messages
    messages="$(build "$1")"
    program() { sed -n "s|.*\"executable\":\"\([^\"]*/$1\)\".*|\1|p" <<<"$messages"; }
    begin_image "$root" "$1" <<'END'
# One test needs more processes than a small machine allows by default.
echo 30000 >/proc/sys/kernel/threads-max; ulimit -p 30000
CI=true /build/deps/sensor --test-threads 1 --nocapture capture:: files:: lifecycle:: neighbours::
END
    mkdir -p "$root/build/deps"
    cp "$(program runprint-agent)" "$root/build/"
    cp "$(program 'deps/sensor-[0-9a-f]*')" "$root/build/deps/sensor"
    pack_image "$root"
}

if [[ $(uname -m) != x86_64 ]]; then
    echo "*** SKIPPED the emulated kernels: they are built on x86-64 only ***" >&2
    [[ ${CI:-} != true ]]
    exit
fi

failed=()
for kernel; do
    arch=${kernel#*-}
    [[ -f $scratch/$arch.cpio ]] || make_image "$arch"
    boot "$kernel" "$scratch/$arch" && grep -q 'test result: ok\. [1-9]' "$scratch/$arch.log" ||
        failed+=("$kernel")
done
if ((${#failed[@]})); then
    echo "runprint: the sensor's tests failed on ${failed[*]}" >&2
    exit 1
fi
