#!/usr/bin/env bash
# Ties the bundled action to a release's programs: pin.sh FOLDER_OF_PROGRAMS URL_OF_THAT_FOLDER
set -euo pipefail

folder=${1:?usage: pin.sh FOLDER_OF_PROGRAMS URL_OF_THAT_FOLDER} url=${2:?give the URL too}
entries=()
for pair in x64:x86_64 arm64:aarch64; do
    file="runprint-${pair#*:}"
    sum="$(sha256sum <"$folder/$file" | cut -d ' ' -f 1)"
    entries+=("\"${pair%:*}\": {\"url\": \"$url/$file\", \"sha256\": \"$sum\"}")
done
echo "{${entries[0]}, ${entries[1]}}"
