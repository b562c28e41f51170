{{- $name := include "runprint.name" . }}
{{- range $component := include "runprint.components" . | fromJsonArray }}
{{- $own := list $ $component }}{{ $it := dict }}{{ $isTrial := eq $component "trial" }}
{{- include "runprint.servicePod" (dict "root" $ "component" $component "into" $it) }}
{{- $_ := set $it "volumes" (list (dict "name" "tmp" "emptyDir" (dict "sizeLimit" "1Gi"))) }}
{{- $_ = set $it "mounts" (list (dict "name" "tmp" "mountPath" "/tmp")) }}
{{- if $isTrial }}
{{- $claim := $it.pod.persistence.existingClaim | default (print $name "-trial") }}
{{- $_ = set $it "volumes" (append $it.volumes (dict "name" "data" "persistentVolumeClaim" (dict "claimName" $claim))) }}
{{- $_ = set $it "mounts" (append $it.mounts (dict "name" "data" "mountPath" "/var/lib/runprint")) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "runprint.metadata" $own | nindent 2 }}
spec:
  {{- if $isTrial }}
  replicas: 1
  # Agents keep their batches meanwhile.
  strategy: {type: Recreate}
  {{- else }}
  {{- if not $it.pod.autoscaling.enabled }}
  replicas: {{ $it.pod.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "runprint.selector" $own | nindent 6 }}
  template:
    {{- include "runprint.pod" $it | nindent 4 }}
      terminationGracePeriodSeconds: 40
      {{- if $it.pod.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson $it.pod.topologySpreadConstraints }}
      {{- else if not $isTrial }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "runprint.selector" $own | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - args: [{{ ternary "serve" $component $isTrial }}]
          {{- include "runprint.container" $it | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 9464}
            {{- range $portName, $port := include "runprint.ports" $ | fromJson }}
            {{- if eq $port.component $component }}
            - {name: {{ $portName }}, containerPort: {{ $port.number }}}
            {{- end }}
            {{- end }}
          {{- include "runprint.probes" (list "metrics" (ternary "HTTPS" "HTTP" $.Values.tls.enabled)) | nindent 10 }}
          {{- if has $component (list "ingest" "commenter" "api") }}
          # Until every node has stopped sending it new connections.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
{{- end }}
