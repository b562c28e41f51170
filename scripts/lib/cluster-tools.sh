# shellcheck shell=bash
# The groups `chart` and `cluster`. Sourced by install-tools.sh, after debian.sh.

readonly HELM_VERSION=4.2.0 KUBERNETES_VERSION=1.34.3 ETCD_VERSION=3.4.16
readonly COREDNS_VERSION=1.8.4 TRAEFIK_VERSION=3.7.1

# chart: what checks the Helm chart with no cluster.

packages_chart() {
    packages_python
    packages_debian_archive
}

install_chart() {
    install_once helm "$HELM_VERSION" "Helm $HELM_VERSION from conda-forge" \
        from_conda_forge "kubernetes-helm=$HELM_VERSION"
    install_once promtool bookworm "Debian's promtool" unpack_promtool
    link_programs "$RUNPRINT_TOOLS/helm/bin" helm
    link_programs "$RUNPRINT_TOOLS/promtool" promtool
}

# Not installed, since the package would start a Prometheus server.
unpack_promtool() {
    unpack_debian bookworm "$(dpkg --print-architecture)" "$1/.root" prometheus
    mv "$1/.root/usr/bin/promtool" "$1"
    rm -r "$1/.root"
}

# cluster: a Kubernetes node, and what its images are made of. It also needs `workloads`.

packages_cluster() {
    want iptables have iptables
    want openssl have openssl
    packages_chart
}

install_cluster() {
    local part
    for part in "kubernetes-server=$KUBERNETES_VERSION" "etcd=$ETCD_VERSION" \
        "coredns=$COREDNS_VERSION" "traefik=$TRAEFIK_VERSION" "kubernetes-client=$KUBERNETES_VERSION"; do
        install_once "${part%=*}" "${part#*=}" "${part/=/ } from conda-forge" from_conda_forge "$part"
    done
    install_once node-programs bookworm "Debian's buildah, containerd and network plugins, unpacked," \
        unpack_debian_system buildah containerd containernetworking-plugins conntrack
    install_once debian bookworm "a small Debian, unpacked, for images" unpack_base_image
}

# unpack_debian_system PACKAGE... FOLDER: with all that they depend on.
unpack_debian_system() {
    local arch packages
    arch="$(dpkg --print-architecture)"
    packages="$(debian_apt bookworm "$arch" apt-get --simulate --no-install-recommends install "${@:1:$#-1}" |
        sed -n 's/^Inst \([^ ]*\) .*/\1/p')"
    # shellcheck disable=SC2086 # one word for each package
    unpack_debian bookworm "$arch" "${!#}" $packages
    rm -rf "${!#}"/usr/share/{doc,info,locale,man}
}

unpack_base_image() {
    unpack_debian_system base-files bash ca-certificates coreutils curl dash findutils grep jq libc-bin \
        libdevmapper1.02.1 libseccomp2 libstdc++6 mount sed tar util-linux "$1"
    # The package's script, which is not run, would make this.
    cat "$1"/usr/share/ca-certificates/mozilla/*.crt >"$1/etc/ssl/certs/ca-certificates.crt"
}
