#!/usr/bin/env bash
# Written by `runprint-agent enrol`; `runprint-agent unenrol` takes it away.
#
# A runner has one job-completed hook. This one adds Runprint's step summary, and then becomes
# the hook that the runner would have run without it. It works with no agent installed, since
# a hook that is missing or fails would fail the job.

runprint_agent='@AGENT@'
runprint_root=
runprint_next=
runprint_is_enrolled=

runprint_note() {
    case $1 in
    ACTIONS_RUNNER_HOOK_JOB_COMPLETED=*/runprint-hook.sh) runprint_is_enrolled=yes ;;
    ACTIONS_RUNNER_HOOK_JOB_COMPLETED=*) runprint_next=${1#*=} ;;
    esac
}

# As the runner does: first what its Listener was started with, then each line of .env.
runprint_find_next() {
    local line text
    # The parent is the Worker, in the folder's bin, wherever that is now.
    IFS= read -r -d '' text <"/proc/$PPID/cmdline"
    runprint_root=${text%/*/*}
    while read -r line text; do
        if [[ $line == PPid: ]]; then
            while IFS= read -r -d '' line; do runprint_note "$line"; done <"/proc/$text/environ"
            break
        fi
    done <"/proc/$PPID/status"
    IFS= read -r -d '' text <"$runprint_root/.env"
    text=${text#$'\xef\xbb\xbf'}
    while IFS= read -r line; do runprint_note "$line"; done <<<"${text//$'\r'/$'\n'}"
}
LC_ALL=C runprint_find_next 2>/dev/null || true

if [[ $runprint_is_enrolled && -x $runprint_agent ]]; then
    "$runprint_agent" hook || true
fi

[[ $runprint_next ]] || exit 0
export ACTIONS_RUNNER_HOOK_JOB_COMPLETED=$runprint_next
case $runprint_next in
*.sh) exec "$BASH" -e "$runprint_next" ;;
*.js)
    for runprint_node in "$runprint_root"/externals/node{20,2?}/bin/node; do
        if [[ -x $runprint_node ]]; then exec "$runprint_node" "$runprint_next"; fi
    done
    exec node "$runprint_next"
    ;;
*.ps1) exec pwsh -command ". '${runprint_next//\'/\'\'}'" ;;
esac
echo "$runprint_next is not a hook that the runner can run: it must end in .sh, .js or .ps1" >&2
exit 1
