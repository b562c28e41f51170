#!/usr/bin/env bash
# Stands in for the runner's Kubernetes hooks. Like them, it runs the job's container and services in the
# pod RUNNER-workflow, each step there by `exec`, and each Docker action in a pod RUNNER-step-XXXXXXXX.
#
# ELSEWHERE=job or step puts those pods on a node that does not exist, and reports success for them.
set -euo pipefail

request=$(cat)
readonly request runner=$ACTIONS_RUNNER_POD_NAME
ask() { jq --raw-output "$@" <<<"$request"; }

# start NAME ROLE PHASE CONTAINERS_AS_JQ
start() {
    local node=node1
    [[ ${ELSEWHERE:-} == "$2" ]] && node=node2
    # shellcheck disable=SC2016 # jq expands them
    ask --arg name "$1" --arg node $node --arg runner "$runner" '{
        apiVersion: "v1", kind: "Pod", metadata: {name: $name, labels: {"runner-pod": $runner}},
        spec: {
            nodeName: $node, restartPolicy: "Never",
            volumes: [{name: "work", persistentVolumeClaim: {claimName: ($runner + "-work")}}],
            containers: ('"$4"' | map(.volumeMounts = [{name: "work", mountPath: "/__w"}]))
        }}' | kubectl create --validate=false --filename -
    [[ $node == node2 ]] && return
    until [[ $(kubectl get pod "$1" --output 'jsonpath={.status.phase}') == "$3" ]]; do sleep 1; done
}

case $(ask .command) in
prepare_job)
    start "$runner-workflow" job Running '[
        {name: "job", image: .args.container.image, command: ["tail", "-f", "/dev/null"]},
        (.args.services // [] | to_entries[] | {name: "service\(.key)", image: .value.image})]'
    echo '{"state": {}, "isAlpine": false}' >"$(ask .responseFile)"
    ;;
run_script_step)
    [[ ${ELSEWHERE:-} == job ]] && exit
    # The step's variables appear only at a later exec.
    ask '.args | "cd \(.workingDirectory) && exec env \(
        .environmentVariables | to_entries | map("\(.key)=\(.value)") | @sh
    ) \(.entryPoint) \(.entryPointArgs | join(" "))"' >"$RUNNER_TEMP/$$.sh"
    kubectl exec "$runner-workflow" --container job -- sh -e "/__w/_temp/$$.sh"
    ;;
run_container_step)
    start "$runner-step-$(printf %08x $$)" step Succeeded '[.args | {
        name: "job", image, command: ([.entryPoint // empty] + .entryPointArgs),
        env: (.environmentVariables | to_entries | map({name: .key, value}))}]'
    ;;
cleanup_job) kubectl delete pods --selector "runner-pod=$runner" --wait=false --grace-period=1 ;;
esac
