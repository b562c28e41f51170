#!/bin/sh
# Boots the system in a folder, as the first process of new namespaces: boot.sh ROOT
# It sees its own cgroup as the whole tree, and can change no setting or device of this machine.
set -eu
[ $$ = 1 ]

mount --rbind "$1" "$1"
cd "$1"
mount -t proc proc proc
for path in proc/sys proc/sysrq-trigger; do
    if [ -e "$path" ]; then mount -o bind,ro "$path" "$path"; fi
done
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t bpf -o mode=700 bpf sys/fs/bpf
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
    cp -a "/dev/$device" dev/
done
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
touch dev/console

pivot_root . mnt
umount --lazy /mnt
mount --make-rshared /
exec setpriv --bounding-set -sys_boot,-sys_module,-sys_rawio,-sys_time,-audit_control,-audit_read,-syslog \
    env -i container=rig /lib/systemd/systemd
