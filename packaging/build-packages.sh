#!/usr/bin/env bash
# Makes the .debs and the agent's tarball of what build-programs.sh built:
# build-packages.sh PROGRAMS OUT [REVISION]
set -euo pipefail

(($# >= 2)) || { echo "usage: build-packages.sh PROGRAMS OUT [REVISION]" >&2 && exit 2; }
mkdir -p "$2"
programs="$(realpath "$1")" out="$(realpath "$2")" revision=${3:-1}
cd "$(dirname "$0")/.."
umask 022
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

if [[ "$(readelf --program-headers "$programs/runprint-agent")" == *INTERP* ]]; then
    echo "runprint: $programs/runprint-agent is not static: build it with build-programs.sh" >&2
    exit 1
fi
version="$("$programs/runprint" --version | cut -d ' ' -f 2)"
# So that the same programs give the same packages.
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}"

source="$scratch/source"
mkdir "$source"
cp -r packaging/{debian,services.toml} docs "$programs"/runprint{,-agent} "$source/"
cp packaging/systemd/*.service "$source/debian/"
cp packaging/systemd/runprint.sysusers "$source/runprint.conf"
for package in runprint runprint-agent; do
    mkdir -p "$source/notices/$package"
    packaging/notices.sh "$package" >"$source/notices/$package/THIRD-PARTY"
done
# To dpkg, 1.0.0~rc.1 is before 1.0.0, and 1.0.0-rc.1 after it.
cat >"$source/debian/changelog" <<CHANGELOG
runprint (${version/-/\~}-$revision) stable; urgency=medium

  * Runprint $version.

 -- $(sed -n 's/^Maintainer: //p' packaging/debian/control)  $(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")
CHANGELOG
if ! (cd "$source" && dpkg-buildpackage --build=binary --no-sign --no-pre-clean) >"$scratch/log" 2>&1; then
    cat "$scratch/log" >&2
    exit 1
fi

# It is laid out as /usr/local is.
name="runprint-agent-$version-linux-$(uname -m)"
tree="$scratch/$name"
install -D "$source/debian/runprint-agent/usr/bin/runprint-agent" "$tree/bin/runprint-agent"
install -D --mode 644 --target-directory "$tree/share/doc/runprint-agent" \
    LICENSE agent/probes/LICENSE-GPL docs/guides/virtual-machines.md "$source/notices/runprint-agent/THIRD-PARTY"
mkdir -p "$tree/lib/systemd/system"
sed 's|=/usr/bin/|=/usr/local/bin/|' packaging/systemd/runprint-agent.service \
    >"$tree/lib/systemd/system/runprint-agent.service"
# Files alone, so that unpacking changes no folder that is there.
(cd "$scratch" && find "$name" -type f | LC_ALL=C sort |
    tar --create --gzip --owner 0 --group 0 --numeric-owner --mtime "@$SOURCE_DATE_EPOCH" \
        --files-from - --file "$name.tar.gz")

cp "$scratch"/*.{deb,tar.gz} "$out/"
