{{- if and (eq .Values.mode "production") .Values.migration.enabled }}
{{- $it := dict }}
{{- include "runprint.servicePod" (dict "root" $ "component" "migrate" "into" $it) }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "runprint.metadata" (list $ "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ int .Values.migration.deadlineSeconds }}
  template:
    {{- include "runprint.pod" $it | nindent 4 }}
      restartPolicy: Never
      containers:
        - args: [migrate]
          {{- include "runprint.container" $it | nindent 10 }}
{{- end }}
