{{/* A component's values over `defaults`, as JSON. Takes (list $ COMPONENT). */}}
{{- define "runprint.podValues" -}}
{{- $values := (first .).Values }}
{{- mergeOverwrite (deepCopy $values.defaults) (get $values (last .) | default dict | deepCopy) | toJson }}
{{- end }}

{{/*
What all pods have, down to the start of `spec`. Takes a dict of `root`, `component`, `pod` (its values),
`settings` (for the TOML file) and `setup` (see _settings.tpl), and may take `volumes` and `fileMode`.
*/}}
{{- define "runprint.pod" -}}
metadata:
  labels:
    {{- include "runprint.labels" (list .root .component) | nindent 4 }}
    {{- with .pod.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations:
    runprint/settings: {{ include "runprint.toml" .settings | quote }}
    {{- with .pod.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # Kubernetes would set variables such as RUNPRINT_INGEST_PORT, which look like settings.
  enableServiceLinks: false
  automountServiceAccountToken: {{ eq .component "agent" }}
  securityContext: {{ toJson .pod.podSecurityContext }}
  {{- with .root.Values.imagePullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- range $key := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $.pod $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  volumes:
    - name: settings
      projected:
        defaultMode: {{ .fileMode | default 0440 }}
        sources:
          {{- include "runprint.files" .setup | nindent 10 }}
    {{- with concat (.volumes | default list) .pod.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}

{{/* What all containers have. Takes the same dict, with `image` and perhaps `mounts`. */}}
{{- define "runprint.container" -}}
name: {{ .component }}
image: {{ quote .image }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
securityContext: {{ toJson .pod.securityContext }}
resources: {{ toJson .pod.resources }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  {{- include "runprint.env" .setup | nindent 2 }}
  {{- with .pod.extraEnv }}{{ toYaml . | nindent 2 }}{{ end }}
volumeMounts:
  - {name: settings, mountPath: /etc/runprint, readOnly: true}
  {{- with concat (.mounts | default list) .pod.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* Fills `into` with that dict for a pod of the `runprint` image. Takes `root`, `component` and `into`. */}}
{{- define "runprint.servicePod" -}}
{{- $setup := dict }}
{{- include "runprint.serviceSettings" (dict "root" .root "component" .component "into" $setup) }}
{{- $_ := set .into "root" .root }}
{{- $_ = merge .into (dict "component" .component "setup" $setup "settings" .root.Values.settings) }}
{{- $_ = set .into "pod" (include "runprint.podValues" (list .root .component) | fromJson) }}
{{- $_ = set .into "image" (include "runprint.image" .root) }}
{{- end }}

{{/* Takes (list PORT SCHEME). A start may have to migrate the schema, or wait for another's doing so. */}}
{{- define "runprint.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: {{ first . }}, scheme: {{ last . }}}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
readinessProbe:
  httpGet: {path: /readyz, port: {{ first . }}, scheme: {{ last . }}}
  periodSeconds: 3
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: {{ first . }}, scheme: {{ last . }}}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}
