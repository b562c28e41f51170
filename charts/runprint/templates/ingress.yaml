{{- $ports := include "runprint.ports" . | fromJson }}
{{- $paths := dict
  "grpc" (dict "ingest" "/runprint.v1.IngestService" "query" "/")
  "http" (dict "pages" "/" "webhooks" "/github/webhook") }}
{{- range $kind, $values := .Values.ingress }}
{{- if $values.enabled }}
{{- $protocol := print (upper $kind) (ternary "S" "" $.Values.tls.enabled) }}
{{- $nginx := dict "nginx.ingress.kubernetes.io/backend-protocol" $protocol "nginx.ingress.kubernetes.io/proxy-body-size" "0" }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "runprint.metadata" (list $ $kind) | nindent 2 }}
  annotations:
    {{- merge (deepCopy $values.annotations) $nginx | toYaml | nindent 4 }}
spec:
  {{- with $values.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $values.host }}]
      {{- with $values.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $values.host }}
      http:
        paths:
          {{- range $name, $path := get $paths $kind }}
          {{- if hasKey $ports $name }}
          - path: {{ $path }}
            pathType: {{ $values.pathType }}
            backend:
              service:
                name: {{ include "runprint.name" $ }}-{{ $name }}
                port: {name: {{ $name }}}
          {{- end }}
          {{- end }}
{{- end }}
{{- end }}
