#!/usr/bin/env bash
# The node's first process: shields the host, then starts Kubernetes. See node.sh.
set -euo pipefail

readonly here=${BASH_SOURCE[0]%/*} state=$1 tools=$RUNPRINT_TOOLS
readonly debian=$tools/node-programs address=10.200.0.1

# The cgroup namespace makes the node's own cgroup the root of each mount.
mount_cgroups() {
    local controllers
    if ! grep -qv '^0::' /proc/self/cgroup; then
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        mkdir /sys/fs/cgroup/system
        # The launcher, which is outside the pid namespace, has no pid to be moved by.
        echo 0 >/sys/fs/cgroup/system/cgroup.procs
        return
    fi
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while IFS=: read -r _ controllers _; do
        case $controllers in
        '') mount --mkdir -t cgroup2 cgroup2 /sys/fs/cgroup/unified ;;
        name=*) mount --mkdir -t cgroup -o "none,$controllers" cgroup "/sys/fs/cgroup/${controllers#name=}" ;;
        *) mount --mkdir -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$controllers" ;;
        esac
    done </proc/self/cgroup
}

shield_host() {
    local path
    hostname node1
    # First, or mount would leave its own folder in the host's /run.
    mount --no-mtab -t tmpfs tmpfs /run
    umount --recursive --lazy /sys
    mount -t sysfs -o ro sysfs /sys
    mount -t bpf -o mode=700 bpf /sys/fs/bpf
    mount_cgroups

    mkdir -p "$state"/{etc/upper,etc/work,sysctl}
    # Where the host has them, its own iptables and Java are reached through /etc/alternatives.
    mount -t overlay -o "lowerdir=/etc,upperdir=$state/etc/upper,workdir=$state/etc/work" overlay /etc
    for path in /var/lib /var/log /var/cache /var/tmp /opt /usr/libexec; do
        mkdir -p "$state/root$path"
        mount --bind "$state/root$path" "$path"
    done

    # The kubelet insists on writing these, which belong to the whole kernel.
    mount --bind /proc/sys /proc/sys
    mount --bind /proc/sys/net /proc/sys/net
    mount -o remount,bind,ro /proc/sys
    for path in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
        cat "/proc/sys/$path" >"$state/sysctl/${path##*/}"
        mount --bind "$state/sysctl/${path##*/}" "/proc/sys/$path"
    done
    mount --bind /dev/null /dev/kmsg
    mount --make-rshared /
}

make_network() {
    ip link set lo up
    ip link add node0 type bridge
    ip address add "$address/24" dev node0
    ip link set node0 up
    ip route add 10.96.0.0/16 dev node0
    echo 1 >/proc/sys/net/ipv4/ip_forward
}

gather_programs() {
    mkdir "$state/bin"
    ln -s "$tools"/kubernetes-server/bin/kube{-apiserver,-controller-manager,-scheduler} \
        "$tools"/kubernetes-server/bin/kube{let,-proxy} "$tools/kubernetes-client/bin/kubectl" \
        "$tools"/{etcd/bin/etcd,coredns/bin/coredns,traefik/bin/traefik,helm/bin/helm} \
        "$debian"/usr/bin/{buildah,containerd,containerd-shim-runc-v2,ctr} "$debian/usr/sbin/runc" "$state/bin"
    # Last in order, so that it supplies only the libraries that the host lacks.
    printf '%s\n' "$debian"/{,usr/}lib/*-linux-gnu >/etc/ld.so.conf.d/zz-node.conf
    ldconfig -X
    mkdir -p /etc/containers
    cp "$debian/etc/containers/policy.json" /etc/containers/
}

make_credentials() {
    local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2) token
    openssl req -x509 "${key[@]}" -subj /CN=cluster -keyout ca.key -out ca.crt
    openssl req -x509 "${key[@]}" -subj /CN=api -keyout api.key -out api.crt -CA ca.crt -CAkey ca.key \
        -addext basicConstraints=CA:FALSE \
        -addext "subjectAltName=IP:127.0.0.1,IP:$address,IP:10.96.0.1,DNS:kubernetes.default.svc"
    openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >tokens.csv
    kubectl config set-cluster test --server=https://127.0.0.1:6443 --certificate-authority="$state/ca.crt"
    kubectl config set-credentials admin --token="$token"
    kubectl config set-context test --cluster=test --user=admin
    kubectl config use-context test
}

start() { "$@" >"$state/logs/$1.log" 2>&1 & }

await() {
    local deadline=$((SECONDS + 300))
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            echo "the cluster failed: $* never succeeded"
            tail -n 20 "$state"/logs/*.log
            exit 1
        fi
        sleep 1
    done
}

start_control_plane() {
    local common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
    start etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \
        --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380
    start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$address" \
        --tls-cert-file=api.crt --tls-private-key-file=api.key --token-auth-file=tokens.csv \
        --authorization-mode=RBAC --service-account-key-file=accounts.key \
        --service-account-signing-key-file=accounts.key \
        --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=10.96.0.0/16 \
        --allow-privileged=true --kubelet-preferred-address-types=InternalIP
    await kubectl get --raw /readyz
    start kube-controller-manager "${common[@]}" --service-account-private-key-file=accounts.key \
        --root-ca-file=ca.crt --flex-volume-plugin-dir="$state/flex"
    start kube-scheduler "${common[@]}"
}

start_node() {
    local file
    mkdir cni
    for file in "$here"/config/*; do
        sed -e "s|@STATE@|$state|g" -e "s|@DEBIAN@|$debian|g" "$file" >"${file##*/}"
    done
    mv bridge.conflist cni/
    : >resolv.conf
    start containerd --config containerd.toml
    start kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$address" --hostname-override node1
    # A limit of 0 keeps it off the size of the whole kernel's connection table.
    start kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode iptables --cluster-cidr 10.244.0.0/24 \
        --hostname-override node1 --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 \
        --conntrack-tcp-timeout-close-wait 0 --oom-score-adj 0
    start coredns -conf Corefile
    await kubectl apply --filename cluster.yaml
    start traefik --entrypoints.https.address="$address:8443" --entrypoints.https.http.tls=true \
        --providers.kubernetesingress --serverstransport.insecureskipverify=true \
        --global.checknewversion=false
    await kubectl get serviceaccount default
    await kubectl wait --for=condition=Ready node/node1
}

shield_host
cd "$state"
mkdir logs
make_network
gather_programs
make_credentials >logs/credentials.log 2>&1
start_control_plane
start_node
echo "the cluster is ready"
while :; do
    sleep 3600 &
    wait
done
