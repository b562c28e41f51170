#!/usr/bin/env bash
# Cargo runs every binary through this. Only one that links the rig, and so makes
# namespaces, gets root.
set -euo pipefail

if grep --quiet --text --fixed-strings runprint_rig "$1"; then
    exec "$(dirname "$0")/as-root.sh" "$@"
fi
exec "$@"
