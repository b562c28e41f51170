#!/bin/sh
# The entry of the dind image: dockerd, with what the test node's kernel and network allow.
set -e
# So that its containers get a cgroup v2 of their own, as on a node that has only that version.
if [ ! -e /sys/fs/cgroup/cgroup.procs ]; then
    mount --mkdir -t cgroup2 cgroup2 /sys/fs/cgroup/unified
fi
exec "$@" --storage-driver vfs --iptables=false --ip-masq=false --shutdown-timeout 0
