#!/usr/bin/env bash
# Checks the workflows, the dependencies' licences and sources, the compose file and the units.
set -euo pipefail
cd "$(dirname "$0")/.."

actionlint
cargo-deny --locked --log-level error check licenses sources bans
POSTGRES_PASSWORD=unused docker-compose --file packaging/compose/compose.yaml --profile agent config --quiet
shellcheck packaging/debian/*.{postinst,prerm,postrm} agent/src/ci/actions/installed/hook.sh

scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
# check_unit NAME EXPOSURE: the most that systemd may rate it, of 100.
check_unit() {
    local unit="$scratch/$1.service" complaints
    sed 's|=/usr/bin/runprint[^ ]*|=/bin/true|' "packaging/systemd/$1.service" >"$unit"
    # A misspelt setting is only a warning, and so are the faults of this machine's own units.
    if ! complaints="$(systemd-analyze verify --man=no "$unit" 2>&1)" || [[ $complaints == *runprint* ]]; then
        echo "$complaints" >&2
        return 1
    fi
    if [[ "$(systemd-analyze --help)" == *--threshold* ]]; then
        systemd-analyze security --offline=true --threshold="$2" --no-pager "$unit" | tail -n 1
    else
        echo "*** SKIPPED rating $1.service: that needs systemd 250 ***" >&2
    fi
}
check_unit runprint-agent 35
check_unit runprint 15
