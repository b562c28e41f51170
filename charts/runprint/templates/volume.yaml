{{- with .Values.trial.persistence }}
{{- if and (eq $.Values.mode "trial") (not .existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "runprint.metadata" (list $ "trial") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .size }}}
{{- end }}
{{- end }}
