{{/* Short enough for the longest suffix. */}}
{{- define "runprint.name" -}}
{{- $name := contains "runprint" .Release.Name | ternary .Release.Name (print .Release.Name "-runprint") }}
{{- .Values.fullnameOverride | default $name | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "runprint.releaseSelector" -}}
app.kubernetes.io/name: runprint
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* These take (list $ COMPONENT). */}}
{{- define "runprint.selector" -}}
{{ include "runprint.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "runprint.labels" -}}
{{- $ := first . -}}
{{ include "runprint.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Ends inside `labels`, so that more can follow. */}}
{{- define "runprint.metadata" -}}
{{- $ := first . -}}
name: {{ include "runprint.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "runprint.labels" . | nindent 2 }}
{{- end }}

{{- define "runprint.image" -}}
{{- with .Values.image }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}{{ end }}
{{- end }}

{{- define "runprint.agentImage" -}}
{{- $own := .Values.agent.image }}
{{- $own.repository | default (print .Values.image.repository "-agent") }}:
{{- $own.tag | default .Values.image.tag | default .Chart.AppVersion }}
{{- with $own.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "runprint.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "runprint.name" .) "-tls") }}
{{- end }}

{{- define "runprint.tokenSecret" -}}
{{ .Values.agentToken.existingSecret | default (print (include "runprint.name" .) "-agent-token") }}
{{- end }}

{{- define "runprint.publicUrl" -}}
{{- $ingress := .Values.ingress.http }}
{{- .Values.publicUrl | default (ternary (print "https://" $ingress.host) "" $ingress.enabled) }}
{{- end }}

{{- define "runprint.ingestHost" -}}
{{ include "runprint.name" . }}-ingest.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The Deployments of this mode, as JSON. */}}
{{- define "runprint.components" -}}
{{- $all := list "ingest" "profiler" "commenter" "api" }}
{{- $production := .Values.commenter.enabled | ternary $all (without $all "commenter") }}
{{- get (dict "trial" (list "trial") "production" $production) .Values.mode | default list | toJson }}
{{- end }}

{{/* The ports that clients reach, by name, each with its number, component and protocol, as JSON. */}}
{{- define "runprint.ports" -}}
{{- $ports := dict }}
{{- if ne .Values.mode "agent" }}
{{- $_ := set $ports "ingest" (dict "number" 7410 "component" "ingest" "grpc" true) }}
{{- $_ = set $ports "query" (dict "number" 7411 "component" "api" "grpc" true) }}
{{- $_ = set $ports "pages" (dict "number" 7412 "component" "api" "grpc" false) }}
{{- if and .Values.github.webhooks .Values.commenter.enabled }}
{{- $_ = set $ports "webhooks" (dict "number" 7413 "component" "commenter" "grpc" false) }}
{{- end }}
{{- if eq .Values.mode "trial" }}
{{- range $ports }}{{ $_ = set . "component" "trial" }}{{ end }}
{{- end }}
{{- end }}
{{- toJson $ports }}
{{- end }}
