# shellcheck shell=dash
# What the emulated machine of scripts/bench-peer.sh runs. It has one processor, so the work's wall
# time includes all that a sensor does.

# As near as Tracee comes to what the agent records.
events=sched_process_fork,sched_process_exec,sched_process_exit,security_socket_connect,net_packet_dns
events=$events,security_file_open,security_inode_rename,security_inode_unlink,ptrace,process_vm_readv

ip link set lo up
ip address add 198.51.100.1/24 dev lo
mount -t tracefs tracefs /sys/kernel/tracing
mkdir /sys/fs/cgroup/jobs
cp /bin/dash /bin/Runner.Listener
cp /bin/dash /bin/Runner.Worker
echo 'ID=debian' >/etc/os-release
cd /tmp || exit

now() { tr -d . </proc/uptime | cut -d ' ' -f 1; }

# start READY COMMAND...
start() {
    ready=$1 began=$(now)
    shift
    "$@" >sensor.log 2>&1 &
    pid=$!
    until grep -q "$ready" sensor.log; do
        kill -0 $pid || { cat sensor.log && exit 1; }
        sleep 0.5
    done
    echo "figure start-ms $sensor $((($(now) - began) * 10))"
}

# Tracee's queue takes a while to empty, which is its work too.
wait_until_idle() {
    [ -n "$pid" ] || return 0
    used=0
    while before=$used used=$(awk '{ print $14 + $15 }' "/proc/$pid/stat") && [ $((used - before)) -gt 2 ]; do sleep 0.2; done
}

for _ in 1 2 3; do
    for sensor in none Runprint Tracee; do
        pid=
        case $sensor in
        Runprint) start recording runprint-agent run --name peer --scope /sys/fs/cgroup/jobs --state-dir state ;;
        Tracee) start 'is ready callback' tracee --scope comm=Runner.Worker --scope follow --events $events \
            --output json --output out-file:events.json --log debug --log filter:msg='is ready callback' ;;
        esac
        for work in 'fork 300' 'same 3000' 'udp 10000' 'bulk 256' 'files 2000'; do
            wait_until_idle
            began=$(now)
            WORK=$work sh -c 'echo 0 >/sys/fs/cgroup/jobs/cgroup.procs
                exec Runner.Listener -ec "Runner.Worker -ec \"load \$WORK; :\"; :"'
            echo "figure $(echo "$work" | tr ' ' -)-ms $sensor $((($(now) - began) * 10))"
        done
        [ -n "$pid" ] || continue
        wait_until_idle
        echo "figure resident-MB $sensor $(awk '/VmRSS/ { print int($2 / 1000) }' "/proc/$pid/status")"
        kill $pid
        wait $pid || :
        # A sensor that saw nothing costs nothing.
        case $sensor in
        Runprint) [ "$(grep -c 'job ended' sensor.log)" = 5 ] ;;
        Tracee) echo "figure connects-seen $sensor $(grep -c '"security_socket_connect"' events.json)" && rm events.json ;;
        esac
    done
done
