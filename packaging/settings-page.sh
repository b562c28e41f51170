#!/usr/bin/env bash
# Prints docs/settings.md from the programs' own flags: settings-page.sh FOLDER_OF_PROGRAMS
set -euo pipefail

cat <<'PAGE'
# Settings

<!-- `make settings` writes this page from the programs' flags. -->

Each flag is also a variable and a key of one TOML file, and they win in that order: `--api-listen`, `RUNPRINT_API_LISTEN`,
`api-listen = "…"`. `--config` or `RUNPRINT_CONFIG` names the file. A key at its top is for every command that has the flag, and
one in a table such as `[profiler]` for that command alone. An unknown key is an error, so the two programs cannot share a file.

A flag with no value is a switch: `true` or `false` in the file. One whose value ends in `…` can be repeated, and is a list in
the file. A time is written as `90s`, `5m` or `30days`.

| Installed from | The file |
|---|---|
| The `runprint` package | `/etc/runprint/services.toml` |
| The agent's package or tarball | `/etc/runprint/agent.toml` |
PAGE
for program in runprint runprint-agent; do
    echo
    "${1:?usage: settings-page.sh FOLDER_OF_PROGRAMS}/$program" --help-markdown
done
