# shellcheck shell=bash
# Unpacks packages of any Debian release and architecture, with no change to this machine's
# own apt. Sourced by install-tools.sh, after tools.sh.

readonly DEBIAN_KEYS=/usr/share/keyrings/debian-archive-keyring.gpg

packages_debian_archive() {
    want debian-archive-keyring test -f "$DEBIAN_KEYS"
    [[ -n $(debian_mirror) ]] || want debootstrap false
}

# The one that was set, or this machine's own, or on Ubuntu the one that debootstrap knows.
debian_mirror() {
    {
        echo "${RUNPRINT_DEBIAN_MIRROR:-}"
        # shellcheck disable=SC2016 # apt expands it
        apt-get indextargets --format '$(REPO_URI)' 'Label: Debian'
        sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p' /usr/sbin/debootstrap
    } 2>/dev/null | sed -n '/./{p;q}' || true
}

# debian_apt SUITE ARCH PROGRAM ARGUMENT...: runs apt-get or apt-cache on that release.
debian_apt() {
    local suite=$1 arch=$2 program=$3 state="$RUNPRINT_TOOLS/apt/$1-$2"
    shift 3
    local options=(-o "Dir::State=$state" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state/cache" -o "Dir::Etc::SourceList=$state/sources.list"
        -o "Dir::Etc::SourceParts=$state/none" -o "Dir::Etc::PreferencesParts=$state/none"
        -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Acquire::Languages=none
        -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
    if [[ -z $(find "$state/updated" -mmin -60 2>/dev/null) ]]; then
        mkdir -p "$state"/{lists/partial,cache,none}
        : >"$state/status"
        echo "deb [arch=$arch signed-by=$DEBIAN_KEYS] $(debian_mirror) $suite main" >"$state/sources.list"
        quietly apt-get "${options[@]}" --error-on=any update
        touch "$state/updated"
    fi
    "$program" "${options[@]}" "$@"
}

# unpack_debian SUITE ARCH FOLDER PACKAGE...
unpack_debian() {
    local suite=$1 arch=$2 folder=$3 package
    shift 3
    mkdir -p "$folder"
    (cd "$folder" && quietly debian_apt "$suite" "$arch" apt-get download "$@")
    for package in "$folder"/*.deb; do
        dpkg-deb --extract "$package" "$folder"
        rm "$package"
    done
}
