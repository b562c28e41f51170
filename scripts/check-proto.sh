#!/usr/bin/env bash
# Fails if the protobuf package would break a client of proto/baseline.binpb. The baseline is a
# committed file, so that the check is the same in any clone. With --accept, a package that
# passes becomes the baseline.
set -euo pipefail
cd "$(dirname "$0")/../proto"
baseline=$PWD/baseline.binpb

buf lint
buf breaking --against "$baseline"

# An empty or misplaced baseline would pass everything.
probe=$(mktemp -d)
trap 'rm -r "$probe"' EXIT
cp -r buf.yaml runprint "$probe"
sed -i 's/uint64 sequence = 3;/string sequence = 3;/' "$probe/runprint/v1/ingest.proto"
status=0
buf breaking "$probe" --against "$baseline" >/dev/null || status=$?
if ((status != 100)); then
    echo "buf breaking did not notice a field whose type was changed" >&2
    exit 1
fi

if [[ ${1:-} == --accept ]]; then
    buf build --exclude-source-info --output "$baseline"
fi
