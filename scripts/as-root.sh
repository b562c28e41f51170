#!/usr/bin/env bash
# Runs a command as root, with the variables that tests and installers need and no others.
set -euo pipefail

export RUNPRINT_TOOLS="${RUNPRINT_TOOLS:-$HOME/.cache/runprint}"
export PATH="$PATH:/usr/sbin:/sbin"
((EUID == 0)) && exec "$@"

if ! command -v sudo >/dev/null; then
    echo "runprint: $1 needs root, and sudo is not installed" >&2
    exit 1
fi

kept=()
for name in $(compgen -e); do
    case $name in
    PATH | LD_LIBRARY_PATH | CI | TERM | NO_COLOR | TMPDIR | JAVA_HOME) ;;
    RUNPRINT_TOOLS | RUNPRINT_CONFORMANCE_DATA | RUNPRINT_LOG | RUNPRINT_TEST_*) ;;
    RUST_* | PROPTEST_* | INSTA_* | CARGO_MANIFEST_* | CARGO_PKG_* | CARGO_BIN_EXE_*) ;;
    *) continue ;;
    esac
    kept+=("$name=${!name}")
done
# A proxy's URL may hold a password, so it stays off the command line, which sudo logs.
exec sudo --preserve-env=http_proxy,https_proxy,no_proxy env "${kept[@]}" "$@"
