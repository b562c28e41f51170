#!/usr/bin/env bash
# Runs the agent and Tracee on the same work in one emulated Linux 6.12, since Tracee needs kprobes:
# bench-peer.sh AGENT
set -euo pipefail

# shellcheck source=scripts/lib/guest.sh
source "$(dirname "$0")/lib/guest.sh"
programs="$(dirname "$0")/../tests/bench/programs"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
root="$scratch/guest"

begin_image "$root" amd64 <"$programs/peer-guest.sh"
cp "${1:?usage: bench-peer.sh AGENT}" "$tools/tracee/tracee" "$root/bin/"
cc -static -O2 "$programs/load.c" -o "$root/bin/load"
pack_image "$root"
boot 6.12-amd64 "$root" >/dev/null || { cat "$root.log" && exit 1; }

echo 'The median, the least and the most of three rounds:'
tr -d '\r' <"$root.log" | sed -n 's/^figure //p' | sort -k1,2 -k3,3n | awk '
    { values[NR % 3] = $3 }
    NR % 3 == 0 { printf "%-22s %-9s %8s [%s to %s]\n", $1, $2, values[2], values[1], values[0] }'
