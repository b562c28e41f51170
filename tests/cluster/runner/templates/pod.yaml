{{- $name := .Release.Name }}{{ $mode := .Values.containerMode.type }}
{{- $spec := .Values.template.spec }}{{ $runner := first $spec.containers }}
{{- $more := include (print "mode." $mode) . | fromYaml }}
{{- $env := list (dict "name" "ACTIONS_RUNNER_INPUT_JITCONFIG" "value" .Values.jitConfig) }}
{{- range $key, $value := .Values.env }}{{ $env = append $env (dict "name" $key "value" $value) }}{{ end }}
{{- $_ := set $runner "env" (concat ($runner.env | default list) ($more.env | default list) $env) }}
{{- $_ = set $runner "volumeMounts" (concat ($runner.volumeMounts | default list) ($more.volumeMounts | default list)) }}
{{- range list "initContainers" "volumes" }}
{{- $_ = set $spec . (concat (get $more . | default list) (get $spec . | default list)) }}
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  labels: {actions-ephemeral-runner: "True", actions.github.com/scale-set-name: ci}
spec:
  restartPolicy: Never
  serviceAccountName: {{ eq $mode "kubernetes" | ternary "kube-mode" "default" }}
  {{- toYaml $spec | nindent 2 }}

{{- define "mode." }}{{ end }}

{{- define "mode.dind" }}
env:
  - {name: DOCKER_HOST, value: "unix:///var/run/docker.sock"}
  - {name: RUNNER_WAIT_FOR_DOCKER_IN_SECONDS, value: "120"}
volumeMounts: &shared
  - {name: work, mountPath: /home/runner/_work}
  - {name: dind-sock, mountPath: /var/run}
initContainers:
  - name: dind
    image: localhost/dind:test
    args: [dockerd, "--host=unix:///var/run/docker.sock", --group=123]
    securityContext: {privileged: true}
    restartPolicy: Always
    startupProbe:
      exec: {command: [docker, info]}
      periodSeconds: 2
      timeoutSeconds: 20
      failureThreshold: 60
    volumeMounts: *shared
volumes:
  - {name: work, emptyDir: {}}
  - {name: dind-sock, emptyDir: {}}
{{- end }}

{{- define "mode.kubernetes" }}
env:
  - {name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s/{{ .Values.hooks | default "container-hooks.sh" }}}
  - {name: ACTIONS_RUNNER_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, value: "true"}
  - {name: ACTIONS_RUNNER_IMAGE, value: "registry.example.org/actions-runner:2"}
volumeMounts:
  - {name: work, mountPath: /home/runner/_work}
volumes:
  - name: work
    ephemeral:
      volumeClaimTemplate:
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
