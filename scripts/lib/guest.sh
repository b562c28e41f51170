# shellcheck shell=bash
# A machine under software emulation, with no network device and nothing but its image.

tools="${RUNPRINT_TOOLS:-$HOME/.cache/runprint}"

# begin_image ROOT ARCH: a shell and the C library. The machine runs standard input as a script.
begin_image() {
    local root=$1 compiler=cc loader=ld-linux-x86-64.so.2 library
    [[ $2 == amd64 ]] || compiler=aarch64-linux-gnu-gcc loader=ld-linux-aarch64.so.1
    mkdir -p "$root"/{bin,lib,lib64,etc,dev,proc,sys,tmp,run}
    cp "$tools/shells-$2"/bin/{busybox,dash} "$root/bin/"
    ln -s dash "$root/bin/sh"
    for library in libc.so.6 libm.so.6 libgcc_s.so.1 "$loader"; do
        cp -L "$("$compiler" -print-file-name="$library")" "$root/lib/"
    done
    ln -s "../lib/$loader" "$root/lib64/"
    cat >"$root/main"
    cat >"$root/init" <<'END'
#!/bin/sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
echo "Linux $(uname -rm)"
sh -e /main
echo "guest exit code: $?"
poweroff -f
END
    chmod +x "$root/init"
}

# pack_image ROOT: makes ROOT.cpio.
pack_image() { (cd "$1" && find . | cpio --quiet --create --format newc --owner 0:0) >"$1.cpio"; }

# boot KERNEL ROOT: prints the console, which it also leaves in ROOT.log. Fails if the script does.
boot() {
    local machine=(qemu-system-x86_64) console=ttyS0
    [[ $1 == *-amd64 ]] || machine=(qemu-system-aarch64 -M virt -cpu cortex-a72) console=ttyAMA0
    timeout --foreground 20m "${machine[@]}" -accel tcg -m 2048 -nodefaults -nic none -display none \
        -serial stdio -no-reboot -kernel "$tools/linux-$1/vmlinuz" -initrd "$2.cpio" \
        -append "console=$console quiet panic=-1 no_timer_check" </dev/null | tee "$2.log" || true
    grep -q '^guest exit code: 0' "$2.log"
}
