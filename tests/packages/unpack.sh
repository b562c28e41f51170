#!/bin/sh
# Fills a folder with a Debian for boot.sh, whose user `admin` has sudo: unpack.sh ROOT
set -eu

cd "$1"
tar -xf "$RUNPRINT_TOOLS/host-bookworm/root.tar"
rm -f etc/resolv.conf etc/apt/sources.list
cp /etc/resolv.conf etc/
echo vm-1 >etc/hostname
echo '127.0.0.1 localhost vm-1' >etc/hosts
chroot . useradd --create-home --shell /bin/bash admin
chmod 700 home/admin
echo 'admin ALL=(ALL) NOPASSWD: ALL' >etc/sudoers.d/admin

# These would reach the kernel's own settings, or beyond the rig.
for unit in console-getty.service proc-sys-fs-binfmt_misc.automount systemd-binfmt.service dev-hugepages.mount \
    sys-kernel-config.mount sys-fs-fuse-connections.mount apt-daily.timer apt-daily-upgrade.timer; do
    ln -sf /dev/null "etc/systemd/system/$unit"
done

# The runner's service starts through Node. It has no ICU here, and Node no OpenSSL settings.
mkdir opt/conda
mount -o bind,ro "$RUNPRINT_TOOLS/runner" opt/conda
echo 'DefaultEnvironment=DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 OPENSSL_CONF=/dev/null' >>etc/systemd/system.conf
