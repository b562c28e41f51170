# shellcheck shell=bash
# Ways to install something, each of which says what it does. Sourced by install-tools.sh.

export RUNPRINT_TOOLS="${RUNPRINT_TOOLS:-$HOME/.cache/runprint}"
export PATH="$RUNPRINT_TOOLS/bin:$PATH:/usr/sbin:/sbin"

scripts="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
readonly RATTLER_VERSION=0.30.0

say() { printf 'runprint: %s\n' "$*" >&2; }

die() {
    say "$*"
    exit 1
}

have() { command -v "$1" >/dev/null; }

# at_least VERSION MINIMUM
at_least() { printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

# Shows a command's output only if it fails.
quietly() {
    local output
    output="$("$@" 2>&1)" || die "$1 failed:"$'\n'"$(tail -n 40 <<<"$output")"
}

# want PACKAGE CHECK...: notes the Debian package as missing unless the check succeeds.
missing_packages=()
want() {
    local package=$1
    shift
    [[ " ${missing_packages[*]} " == *" $package "* ]] && return
    "$@" >/dev/null 2>&1 || missing_packages+=("$package")
}

install_missing_packages() {
    ((${#missing_packages[@]})) || return 0
    have apt-get || die "install the equivalents of these Debian packages: ${missing_packages[*]}"
    say "installing with apt-get: ${missing_packages[*]}"
    local apt=("$scripts/as-root.sh" env DEBIAN_FRONTEND=noninteractive
        apt-get -o DPkg::Lock::Timeout=120)
    # A source that cannot be reached matters only if the install then fails.
    "${apt[@]}" -qq update || true
    quietly "${apt[@]}" -y --no-install-recommends install "${missing_packages[@]}"
    missing_packages=()
    hash -r
}

# link_programs FOLDER PROGRAM...: puts them on the Makefile's PATH.
link_programs() {
    local folder=$1 program
    shift
    for program; do
        ln -sf "$folder/$program" "$RUNPRINT_TOOLS/bin/$program"
    done
    hash -r
}

# install_once NAME VERSION DESCRIPTION COMMAND...: runs COMMAND... FOLDER to fill
# $RUNPRINT_TOOLS/NAME, unless that version is there. A stamp marks a finished install.
install_once() {
    local folder="$RUNPRINT_TOOLS/$1" version=$2 description=$3
    shift 3
    [[ -f $folder/.installed && $(<"$folder/.installed") == "$version" ]] && return
    say "installing $description into $folder"
    rm -rf "$folder"
    "$@" "$folder"
    printf '%s\n' "$version" >"$folder/.installed"
}

# from_conda_forge SPEC FOLDER
from_conda_forge() {
    if have micromamba; then
        quietly micromamba create --yes --root-prefix "$RUNPRINT_TOOLS/conda" --prefix "$2" \
            --override-channels --channel conda-forge "$1"
    else
        install_once rattler "$RATTLER_VERSION" "py-rattler, to reach conda-forge," make_rattler
        quietly "$RUNPRINT_TOOLS/rattler/bin/python" "$scripts/lib/conda_install.py" \
            "$1" "$2" "$RUNPRINT_TOOLS/conda"
    fi
}

make_rattler() {
    quietly python3 -m venv "$1"
    quietly "$1/bin/pip" install --only-binary :all: "py-rattler==$RATTLER_VERSION"
}
