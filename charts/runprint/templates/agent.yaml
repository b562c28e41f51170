{{- if .Values.agent.enabled }}
{{- $agent := deepCopy .Values.agent }}{{ $own := list $ "agent" }}
{{- $name := print (include "runprint.name" .) "-agent" }}
{{- $setup := dict }}
{{- include "runprint.uplinkSettings" (dict "root" $ "into" $setup) }}
{{- /* Its metrics are plain HTTP, so that no node needs the services' key. */}}
{{- $_ := mergeOverwrite $setup.flags (dict
  "allow-plaintext" true
  "metrics-listen" (print .Values.listenAddress ":9464")
  "log" .Values.log.filter
  "log-format" .Values.log.format
  "daemon-set" $name
  "startup-taint" (ternary $agent.startupTaint.key "" $agent.startupTaint.enabled)
  "scope" "/host/cgroup"
  "pin-dir" "/host/bpf/runprint"
  "state-dir" "/host/state"
  "pod-logs-dir" "/host/pod-logs"
  "hook-socket" "/host/hook/hook.sock") }}

{{- $volumes := list }}{{ $mounts := list }}
{{- range $key, $path := $agent.hostPaths }}
  {{- $volume := kebabcase $key }}
  {{- $type := has $key (list "state" "hook") | ternary "DirectoryOrCreate" "Directory" }}
  {{- $volumes = append $volumes (dict "name" $volume "hostPath" (dict "path" $path "type" $type)) }}
  {{- $mounts = append $mounts (dict "name" $volume "mountPath" (print "/host/" $volume) "readOnly" (has $key (list "cgroup" "podLogs"))) }}
{{- end }}
{{- $_ = set $agent "serviceAccountName" $name }}
{{- if $agent.startupTaint.enabled }}
  {{- $_ = set $agent "tolerations" (append $agent.tolerations (dict "key" $agent.startupTaint.key "operator" "Exists")) }}
{{- end }}
{{- $it := dict "root" $ "component" "agent" "pod" $agent "settings" $agent.settings "setup" $setup
  "image" (include "runprint.agentImage" .) "volumes" $volumes "mounts" $mounts "fileMode" 0400 }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "runprint.metadata" $own | nindent 2 }}
spec:
  updateStrategy:
    # No surge: the old agent must have stopped for the new one to take over its probes.
    rollingUpdate: {maxUnavailable: {{ $agent.maxUnavailable }}, maxSurge: 0}
  selector:
    matchLabels:
      {{- include "runprint.selector" $own | nindent 6 }}
  template:
    {{- include "runprint.pod" $it | nindent 4 }}
      hostPID: true
      terminationGracePeriodSeconds: 30
      containers:
        - args: [run]
          {{- include "runprint.container" $it | nindent 10 }}
          ports:
            - {name: agent-metrics, containerPort: 9464}
          {{- include "runprint.probes" (list "agent-metrics" "HTTP") | nindent 10 }}
{{- end }}
