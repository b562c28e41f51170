{{- $name := include "runprint.name" . }}
{{- with and .Values.monitoring.serviceMonitor.enabled .Values.monitoring.serviceMonitor }}
{{- $monitor := . }}
---
# A pod is an endpoint of the one port whose name it has.
apiVersion: v1
kind: Service
metadata:
  {{- include "runprint.metadata" (list $ "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "runprint.releaseSelector" $ | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
    - {name: agent-metrics, port: 9465, targetPort: agent-metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "runprint.metadata" (list $ "metrics") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "runprint.selector" (list $ "metrics") | nindent 6 }}
  endpoints:
    {{- range list "metrics" "agent-metrics" }}
    - port: {{ . }}
      interval: {{ $monitor.interval }}
      {{- if and (eq . "metrics") $.Values.tls.enabled (ne $.Values.mode "agent") }}
      scheme: https
      tlsConfig:
        serverName: {{ include "runprint.ingestHost" $ }}
        {{- with $.Values.tls.caKey }}
        ca:
          secret: {name: {{ include "runprint.tlsSecret" $ | quote }}, key: {{ quote . }}}
        {{- end }}
      {{- end }}
      # The services have a label `service` of their own.
      honorLabels: true
      relabelings:
        - {targetLabel: job, replacement: {{ $name }}}
        - {targetLabel: component, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
        - {targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
    {{- end }}
{{- end }}

{{- with and .Values.monitoring.rules.enabled .Values.monitoring.rules }}
{{- $disabled := .disabled }}
{{- $selector := printf "job=%q, namespace=%q" $name $.Release.Namespace }}
{{- $group := first ($.Files.Get "files/alerts.yaml" | replace `job="runprint"` $selector | fromYaml).groups }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "runprint.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: {{ $name }}
      rules:
        {{- range $group.rules }}
        {{- if not (has .alert $disabled) }}{{ list . | toYaml | nindent 8 }}{{ end }}
        {{- end }}
{{- end }}

{{- with and .Values.monitoring.dashboard.enabled .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runprint.metadata" (list $ "dashboard") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  runprint.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
