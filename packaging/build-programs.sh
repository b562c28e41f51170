#!/usr/bin/env bash
# Builds runprint, and a static runprint-agent, into a folder: build-programs.sh FOLDER [--release]
set -euo pipefail
cd "$(dirname "$0")/.."

folder=${1:?usage: build-programs.sh FOLDER [--release]}
shift
read -ra cargo <<<"${CARGO:-cargo}"
built="${CARGO_TARGET_DIR:-target}/$([[ ${1:-} == --release ]] && echo release || echo debug)"

glibc="$(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)"
if ! printf '%s\n' 2.34 "$glibc" | sort --version-sort --check=quiet; then
    echo "runprint: a static agent needs glibc 2.34 or later to look names up, and this is $glibc" >&2
    exit 1
fi

mkdir -p "$folder"
"${cargo[@]}" build --locked "$@" --package runprint
cp "$built/runprint" "$folder/"
# Only the last link differs, so every dependency is shared with an ordinary build.
"${cargo[@]}" rustc --locked "$@" --package runprint-agent --bin runprint-agent -- \
    -C target-feature=+crt-static
cp "$built/runprint-agent" "$folder/"
