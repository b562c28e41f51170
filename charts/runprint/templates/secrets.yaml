{{- /* Each is made once, and read back from the cluster at an upgrade. */}}
{{- if ne .Values.mode "agent" }}
{{- $name := include "runprint.name" . }}
{{- if not .Values.agentToken.existingSecret }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "runprint.tokenSecret" .) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "runprint.metadata" (list $ "agent-token") | nindent 2 }}
data:
  {{ quote .Values.agentToken.key }}: {{ dig "data" .Values.agentToken.key (randAlphaNum 48 | b64enc) $old | quote }}
{{- end }}

{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $hosts := list "localhost" }}{{ $addresses := list "127.0.0.1" }}
{{- range list "ingest" "query" "pages" "webhooks" }}
  {{- $service := print $name "-" . }}{{ $inNamespace := print $service "." $.Release.Namespace }}
  {{- $hosts = concat $hosts (list $service $inNamespace (print $inNamespace ".svc") (print $inNamespace ".svc.cluster.local")) }}
{{- end }}
{{- range .Values.tls.extraNames }}
  {{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $hosts = append $hosts . }}{{ end }}
{{- end }}
{{- $names := concat $hosts $addresses | join "," | sha256sum }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "runprint.tlsSecret" .) }}
{{- $data := $old.data | default dict }}
{{- if ne (dig "metadata" "annotations" "runprint/names" "" $old) $names }}
  {{- /* Under the same authority, so that agents elsewhere go on trusting it. */}}
  {{- $authority := and $data (buildCustomCert (get $data "ca.crt") (get $data "ca.key")) }}
  {{- $authority = or $authority (genCA (print $name " authority") 3650) }}
  {{- $own := genSignedCert $name $addresses $hosts 3650 $authority }}
  {{- $data = dict "ca.crt" (b64enc $authority.Cert) "ca.key" (b64enc $authority.Key) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "runprint.metadata" (list $ "tls") | nindent 2 }}
  annotations: {runprint/names: {{ quote $names }}}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
{{- end }}
