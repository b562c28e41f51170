{{- range $name, $port := include "runprint.ports" . | fromJson }}
{{- $values := get $.Values.service $name }}
{{- $scheme := $.Values.tls.enabled | ternary "https" ($port.grpc | ternary "h2c" "http") }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "runprint.metadata" (list $ $name) | nindent 2 }}
  annotations:
    {{- merge (deepCopy $values.annotations) (dict "traefik.ingress.kubernetes.io/service.serversscheme" $scheme) | toYaml | nindent 4 }}
spec:
  type: {{ $values.type }}
  selector:
    {{- include "runprint.selector" (list $ $port.component) | nindent 4 }}
  ports:
    - name: {{ $name }}
      port: {{ $port.number }}
      targetPort: {{ $name }}
      appProtocol: {{ replace "h2c" "kubernetes.io/h2c" $scheme }}
{{- end }}
