#!/usr/bin/env bash
# A single-node Kubernetes cluster, in namespaces and cgroups of its own. It keeps accidents off
# the host and is no security boundary. Start it as root, in a network namespace with only `lo`.
#
#   node.sh run STATE              runs until its standard input closes, then removes all it made
#   node.sh exec STATE COMMAND...  runs a command on the node
set -euo pipefail

readonly here=${BASH_SOURCE[0]%/*} verb=$1 state=$2
shift 2

node_path=$state/bin:/usr/sbin:/usr/bin:/sbin:/bin
readonly clean=(env -i "PATH=$node_path" "HOME=$state" "KUBECONFIG=$state/kubeconfig"
    "RUNPRINT_TOOLS=${RUNPRINT_TOOLS:-$HOME/.cache/runprint}")

# Below this process's own, so that its limits still apply.
make_cgroups() {
    local controllers own mount cgroup
    while IFS=: read -r _ controllers own; do
        if [[ -z $controllers ]]; then
            mount=$(findmnt --noheadings --first-only --output TARGET --types cgroup2)
            # On a host with only cgroup v2, one that has processes hands on no controller.
            [[ $mount == /sys/fs/cgroup ]] && own=
        else
            mount=/sys/fs/cgroup/${controllers#name=}
        fi
        [[ -d $mount$own ]] || continue
        cgroup=${mount}${own%/}/runprint-cluster-$$
        mkdir "$cgroup"
        echo "$cgroup" >>"$state/cgroups"
        # By default the whole node would weigh as much as one process of a busy host.
        if [[ -e $cgroup/cpu.shares ]]; then echo 4096 >"$cgroup/cpu.shares"; fi
        if [[ $controllers == cpuset ]]; then
            cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
            cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
        fi
    done </proc/self/cgroup
}

# join_cgroups [CHILD]
join_cgroups() {
    local cgroup
    while read -r cgroup; do
        [[ -d $cgroup/${1:-} ]] && cgroup+=/${1:-}
        echo "$BASHPID" >"$cgroup/cgroup.procs"
    done <"$state/cgroups"
}

init_pid() {
    local launcher
    launcher=$(<"$state/launcher")
    tr -d ' ' <"/proc/$launcher/task/$launcher/children"
}

# Every process, mount and packet filter of the node goes with its first process.
tear_down() {
    local cgroup init
    # An interrupt often comes twice: to the process group, and passed on by a parent.
    trap '' INT TERM HUP PIPE
    set +e
    if init=$(init_pid 2>/dev/null) && [[ -n $init ]]; then kill -KILL "$init"; fi
    wait
    while read -r cgroup; do
        for _ in {1..100}; do
            find "$cgroup" -depth -type d -delete 2>/dev/null && break
            sleep 0.1
        done
    done <"$state/cgroups"
    rm -rf --one-file-system "$state"
}

run() {
    if [[ $(ip -oneline link | wc -l) != 1 ]]; then
        echo "node.sh: this network namespace has more than lo: make one with unshare --net" >&2
        exit 2
    fi
    mkdir "$state"
    : >"$state/cgroups"
    trap tear_down EXIT
    trap "trap '' INT TERM HUP; exit" INT TERM HUP
    make_cgroups
    (
        join_cgroups
        exec "${clean[@]}" unshare --mount --pid --uts --ipc --cgroup --fork --kill-child \
            --mount-proc --propagation private "$here/init.sh" "$state" </dev/null
    ) &
    echo $! >"$state/launcher"
    read -r _ || true
}

case $verb in
run) run ;;
exec)
    join_cgroups system
    exec "${clean[@]}" nsenter --target "$(init_pid)" --net --mount --pid --uts --ipc --cgroup \
        --wd="$PWD" "$@"
    ;;
esac
