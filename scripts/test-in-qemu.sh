#!/usr/bin/env bash
# Boots each kernel under software emulation, with no network device, and runs the sensor's
# capture, file, lifecycle and neighbour tests in it: test-in-qemu.sh 5.10-amd64 6.1-arm64 ...
set -euo pipefail

tools="${RUNPRINT_TOOLS:-$HOME/.cache/runprint}"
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

# make_image ARCH COMPILER LOADER
make_image() {
    local root="$scratch/$1" messages library
    messages="$(build "$1")"
    program() { sed -n "s|.*\"executable\":\"\([^\"]*/$1\)\".*|\1|p" <<<"$messages"; }
    mkdir -p "$root"/{bin,lib,lib64,etc,dev,proc,sys,tmp,run,build/deps}
    cp "$(program runprint-agent)" "$root/build/"
    cp "$(program 'deps/sensor-[0-9a-f]*')" "$root/build/deps/sensor"
    cp "$tools/shells-$1"/bin/{busybox,dash} "$root/bin/"
    ln -s dash "$root/bin/sh"
    for library in libc.so.6 libm.so.6 libgcc_s.so.1 "$3"; do
        cp -L "$("$2" -print-file-name="$library")" "$root/lib/"
    done
    ln -s "../lib/$3" "$root/lib64/"
    cat >"$root/init" <<'END'
#!/bin/sh
/bin/busybox --install -s /bin
export PATH=/bin CI=true
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
# One test needs more processes than a small machine allows by default.
echo 30000 >/proc/sys/kernel/threads-max; ulimit -p 30000
echo "Linux $(uname -rm)"
/build/deps/sensor --test-threads 1 --nocapture capture:: files:: lifecycle:: neighbours::
echo "guest exit code: $?"
poweroff -f
END
    chmod +x "$root/init"
    (cd "$root" && find . | cpio --quiet --create --format newc --owner 0:0) >"$scratch/$1.cpio"
}

if [[ $(uname -m) != x86_64 ]]; then
    echo "*** SKIPPED the emulated kernels: they are built on x86-64 only ***" >&2
    [[ ${CI:-} != true ]]
    exit
fi

failed=()
for kernel; do
    arch=${kernel#*-}
    if [[ $arch == amd64 ]]; then
        toolchain=(cc ld-linux-x86-64.so.2) machine=(qemu-system-x86_64) console=ttyS0
    else
        toolchain=(aarch64-linux-gnu-gcc ld-linux-aarch64.so.1)
        machine=(qemu-system-aarch64 -M virt -cpu cortex-a72) console=ttyAMA0
    fi
    [[ -f $scratch/$arch.cpio ]] || make_image "$arch" "${toolchain[@]}"
    timeout --foreground 20m "${machine[@]}" -accel tcg -m 2048 -nodefaults -nic none -display none \
        -serial stdio -no-reboot -kernel "$tools/linux-$kernel/vmlinuz" -initrd "$scratch/$arch.cpio" \
        -append "console=$console quiet panic=-1 no_timer_check" </dev/null | tee "$scratch/log" || true
    grep -q '^guest exit code: 0' "$scratch/log" && grep -q 'test result: ok\. [1-9]' "$scratch/log" ||
        failed+=("$kernel")
done
if ((${#failed[@]})); then
    echo "runprint: the sensor's tests failed on ${failed[*]}" >&2
    exit 1
fi
