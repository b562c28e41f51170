{{- /* `helm test`: ingest takes the agents' token, and GitHub takes the commenter's credentials. */}}
{{- $pod := include "runprint.podValues" (list $ "test") | fromJson }}
{{- $uplink := dict }}
{{- include "runprint.uplinkSettings" (dict "root" $ "into" $uplink) }}
{{- $tests := dict "ingest" (dict "root" $ "component" "test" "pod" $pod "settings" .Values.agent.settings
  "setup" $uplink "image" (include "runprint.agentImage" .) "args" (list "ping")) }}
{{- if and (ne .Values.mode "agent") .Values.commenter.enabled .Values.github.existingSecret }}
{{- $github := dict "args" (list "github" "check") }}
{{- include "runprint.servicePod" (dict "root" $ "component" "test" "into" $github) }}
{{- $_ := set $tests "github" $github }}
{{- end }}
{{- range $name, $it := $tests }}
{{- $test := include "runprint.pod" $it | fromYaml }}
{{- $_ := set $test.metadata "name" (print (include "runprint.name" $) "-test-" $name) }}
{{- $_ = merge $test.metadata (dict "namespace" $.Release.Namespace "annotations" (dict "helm.sh/hook" "test")) }}
{{- $container := set (include "runprint.container" $it | fromYaml) "args" $it.args }}
{{- $_ = merge $test.spec (dict "restartPolicy" "Never" "containers" (list $container)) }}
---
apiVersion: v1
kind: Pod
{{ toYaml $test }}
{{- end }}
