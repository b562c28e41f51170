#!/usr/bin/env bash
# Builds the images on the node and gives them to its runtime: images.sh FOLDER_OF_PROGRAMS
# That folder also holds the rig's ca.pem and workload, and may hold more for the runner's home/.
set -euo pipefail

here=$(realpath "${BASH_SOURCE[0]%/*}")
version=$(sed -n 's/^appVersion: //p' "$here/../../../charts/runprint/Chart.yaml")
readonly here version programs=$1 tools=$RUNPRINT_TOOLS
readonly archive=docker-archive:/run/image.tar
export STORAGE_DRIVER=overlay BUILDAH_ISOLATION=chroot

# begin BASE: prints the root folder of a new image called `new`.
begin() {
    buildah from --quiet --pull-never --name new "$1" >/dev/null
    buildah mount new
}

# finish NAME OPTION_OF_BUILDAH_CONFIG...
finish() {
    buildah config "${@:2}" new
    buildah commit --quiet --rm new "$archive:localhost/$1:test" >/dev/null
    import
}

# load NAME: one that buildah has kept.
load() {
    buildah push --quiet "localhost/$1:test" "$archive:localhost/$1:test"
    import
}

import() {
    ctr --namespace k8s.io images import "${archive#*:}" >/dev/null
    rm "${archive#*:}"
}

# publish NAME NAME_IN_THE_GUIDES
publish() { ctr --namespace k8s.io images tag "localhost/$1:test" "registry.example.org/$2" >/dev/null; }

# What a workflow's `container:` names, and the base of the rest.
root=$(begin scratch)
cp -a "$tools/debian/." "$root"
printf '%s\n' root:x:0:0::/root:/bin/sh runner:x:1001:1001::/home/runner:/bin/bash >"$root/etc/passwd"
printf '%s\n' root:x:0: docker:x:123:runner runner:x:1001: >"$root/etc/group"
rm -rf "$root/var/run"
ln -s /run "$root/var/run"
cat "$programs/ca.pem" >>"$root/etc/ssl/certs/ca-certificates.crt"
install "$programs/workload" "$root/usr/bin"
buildah config --env PATH=/usr/bin:/bin:/usr/sbin:/sbin new
buildah commit --quiet --rm new localhost/debian:test >/dev/null
load debian

begin localhost/debian:test >/dev/null
finish pause --cmd 'sleep infinity'

begin localhost/debian:test >/dev/null
finish service --cmd 'bash -c "workload tcp c.test 5432; exec sleep infinity"'

for target in runprint runprint-agent; do
    buildah bud --quiet --pull-never --layers --file "$here/../../../Containerfile" --target "$target" \
        --build-arg BASE=localhost/debian:test --build-arg PROGRAMS=prebuilt \
        --tag "localhost/$target:test" "$programs" >/dev/null
    load "$target"
    publish "$target" "$target:$version"
    publish "$target" "$target:next"
done

# Without PROGRAMS, the build must find its way through the compiling stage. Nothing can be
# fetched here, so apt-get and the compiler are stand-ins.
root=$(begin localhost/debian:test)
ln -s /bin/true "$root/usr/bin/apt-get"
ln -s /bin/true "$root/usr/bin/strip"
buildah commit --quiet --rm new localhost/no-compiler:test >/dev/null
install -D /dev/stdin /run/source/packaging/build-programs.sh <<'SCRIPT'
#!/bin/sh
mkdir "$1" && cp /bin/true "$1/runprint" && cp /bin/true "$1/runprint-agent"
SCRIPT
buildah bud --quiet --pull-never --file "$here/../../../Containerfile" --target runprint \
    --build-arg BASE=localhost/no-compiler:test /run/source >/dev/null

root=$(begin localhost/debian:test)
cp "$tools"/docker/* "$root/usr/bin"
install "$here/../runner/dind.sh" "$root/usr/bin/dind"
finish dind --entrypoint '["dind"]'

# Laid out as ARC's image is, where only the runner's user can enter its home.
root=$(begin localhost/debian:test)
home=$root/home/runner
cp -a "$tools/runner/lib/actions-runner" "$home"
rm -r "$home/externals/node16"
cp "$tools/docker/docker" "$tools/kubernetes-client/bin/kubectl" "$root/usr/bin"
install -D -t "$home/k8s" "$here/../runner/container-hooks.sh"
[[ -d $programs/home ]] && cp -a "$programs/home/." "$home"
chown -R 1001:1001 "$home"
chmod 750 "$home"
finish runner --user runner --workingdir /home/runner --env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
publish runner actions-runner:2
