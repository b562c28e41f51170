#!/usr/bin/env bash
# `runprint` without its default features must build, and need neither clang nor librdkafka.
set -euo pipefail

minimal=(--locked --package runprint --no-default-features)
crates="$(cargo tree "${minimal[@]}" --edges normal,build --prefix none)"
if grep -E '^(rdkafka|aya|runprint-agent) ' <<<"$crates"; then
    echo "runprint: the build without default features depends on the crates above" >&2
    exit 1
fi
cargo clippy "${minimal[@]}" -- --deny warnings
