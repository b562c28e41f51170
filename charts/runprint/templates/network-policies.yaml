{{- with and .Values.networkPolicy.enabled .Values.networkPolicy }}
{{- $policy := . }}
{{- $components := include "runprint.components" $ | fromJsonArray }}
{{- range $component := $.Values.agent.enabled | ternary (append $components "agent") $components }}
{{- $confinesEgress := and (ne $component "agent") (not (empty $policy.egress)) }}
{{- $rules := list }}
{{- with $policy.monitors }}{{ $rules = append $rules (dict "from" . "ports" (list (dict "port" 9464))) }}{{ end }}
{{- range $name, $port := include "runprint.ports" $ | fromJson }}
  {{- $peers := $policy.clients }}
  {{- range eq $name "ingest" | ternary (list "agent" "test") list }}
    {{- $labels := include "runprint.selector" (list $ .) | fromYaml }}
    {{- $peers = append $peers (dict "podSelector" (dict "matchLabels" $labels)) }}
  {{- end }}
  {{- /* A rule with no peers would admit everybody. */}}
  {{- if and $peers (eq $port.component $component) }}
    {{- $rules = append $rules (dict "from" $peers "ports" (list (dict "port" $port.number))) }}
  {{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "runprint.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "runprint.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress{{ if $confinesEgress }}, Egress{{ end }}]
  {{- with $rules }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if $confinesEgress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml $policy.egress | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
