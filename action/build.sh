#!/usr/bin/env bash
# Bundles the action into action/dist, which only a release commits.
set -euo pipefail
cd "$(dirname "$0")"

[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --loglevel error
# Some of the toolkit's dependencies are CommonJS, and call require.
node_modules/.bin/esbuild src/{start,finish,report}.ts --bundle --minify --keep-names --log-level=warning \
    --platform=node --target=node20 --format=esm --outdir=dist --out-extension:.js=.mjs \
    --banner:js='import{createRequire as runprintRequire}from"node:module";const require=runprintRequire(import.meta.url);'
find node_modules -type f -iname 'licen[cs]e*' -not -path '*esbuild*' -print0 | sort -z | xargs -0 tail -n +1 >dist/NOTICES.txt
