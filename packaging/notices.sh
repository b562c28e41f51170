#!/usr/bin/env bash
# Prints the crates that a program links, and each distinct licence text: notices.sh PACKAGE
set -euo pipefail
cd "$(dirname "$0")/.."
shopt -s nullglob nocaseglob

crates="$(cargo tree --locked --quiet --package "$1" --edges normal,no-proc-macro --prefix none \
    --no-dedupe --format '{p}: {l}' | grep -v '^runprint' | LC_ALL=C sort --unique)"
printf '%s is built with these crates:\n\n%s\n' "$1" "$crates"
if [[ $1 == runprint-agent ]]; then
    printf '\nIt is linked statically with the GNU C Library %s, which is under the LGPL 2.1 or later.\n' \
        "$(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)"
    echo 'To link it with another, run packaging/build-programs.sh in the source of Runprint.'
else
    echo
    echo "\`runprint docs grammars\` prints the licences of the grammars that it has for colouring code."
fi

declare -A printed
while read -r name version _; do
    version=${version#v}
    for file in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${version%:}"/{,*/}{licen[cs]e,copying,notice}*; do
        [[ -f $file ]] || continue
        digest="$(sha256sum <"$file")"
        [[ -z ${printed[$digest]:-} ]] || continue
        printed[$digest]=yes
        printf '\n==== %s: %s ====\n\n' "$name" "${file##*/}"
        cat "$file"
    done
done <<<"$crates"
if [[ -z ${printed[*]:-} ]]; then
    echo "runprint: found no crate's source: run \`cargo fetch\`" >&2
    exit 1
fi
