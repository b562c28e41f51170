#!/usr/bin/env bash
# Installs GitHub's OpenAPI description and webhook schemas (the makers' @octokit packages,
# MIT), against which the fake GitHub checks every request, reply and delivery.
set -euo pipefail

rest=24.0.0
webhooks=12.1.0
target="${RUNPRINT_TOOLS:-$HOME/.cache/runprint}/github-schemas-$rest-$webhooks"

[ -d "$target" ] && exit 0
if ! command -v npm >/dev/null; then
    echo "error: GitHub's schemas are npm packages: install npm and run this again" >&2
    exit 1
fi

echo "Installing @octokit/openapi $rest and @octokit/openapi-webhooks $webhooks into $target"
mkdir -p "$(dirname "$target")"
work="$(mktemp -d "$target.XXXXXX")"
trap 'rm -rf "$work"' EXIT
mkdir "$work/schemas"

# Each package unpacks to hundreds of megabytes, of which one file is needed.
take() {
    local archive
    archive="$(cd "$work" && npm pack --silent "$1")"
    tar -xzOf "$work/$archive" package/generated/api.github.com.json >"$work/schemas/$2"
}
take "@octokit/openapi@$rest" rest.json
take "@octokit/openapi-webhooks@$webhooks" webhooks.json
mv -T "$work/schemas" "$target"
