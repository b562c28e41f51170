#!/usr/bin/env bash
# Fuzzes the agent's parsers with libFuzzer: fuzz.sh SECONDS PARSER...
# These are cargo-fuzz's flags, less the sanitizer, which needs a nightly compiler and has
# little to find in safe code.
set -euo pipefail

seconds=$1
shift
host="$(rustc --print host-tuple)"
folder="${CARGO_TARGET_DIR:-target}/fuzzing"
coverage=(-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
RUSTFLAGS="${coverage[*]}" cargo build --locked --profile fuzz --target "$host" --target-dir "$folder" \
    --package runprint-parser-tests --features fuzz --bin fuzz-parser

for parser; do
    mkdir -p "$folder/corpus/$parser"
    PARSER=$parser "$folder/$host/fuzz/fuzz-parser" -max_total_time="$seconds" -timeout=10 -max_len=8192 \
        -verbosity=0 -print_final_stats=1 -artifact_prefix="$folder/$parser-" \
        "$folder/corpus/$parser" "tests/parsers/samples/$parser"
done
