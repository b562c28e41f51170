{{- if .Values.agent.enabled }}
{{- $own := list $ "agent" }}{{ $name := print (include "runprint.name" .) "-agent" }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "runprint.metadata" $own | nindent 2 }}
---
# A stopping agent looks here to tell an upgrade, for which it leaves its probes running, from an uninstall.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "runprint.metadata" $own | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ $name }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "runprint.metadata" $own | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ toJson $subjects }}

{{- with and .Values.agent.startupTaint.enabled .Values.agent.startupTaint }}
{{- $global := print $name "." $.Release.Namespace }}
{{- $metadata := dict "name" $global "labels" (include "runprint.labels" $own | fromYaml) | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ $metadata }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $global }}}
subjects: {{ toJson $subjects }}
{{- if .confine }}
---
# A role cannot say "its own node", or "one taint".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ $metadata }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: is-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ $.Release.Namespace }}:{{ $name }}'
  validations:
    - message: an agent may change only its own node
      expression: >-
        request.userInfo.extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    - message: an agent may only remove its start-up taint
      expression: >-
        object.spec.?taints.orValue([]) == oldObject.spec.?taints.orValue([]).filter(t, t.key != '{{ .key }}')
        {{- range list "labels" "annotations" "finalizers" "ownerReferences" }}
        && object.metadata.?{{ . }} == oldObject.metadata.?{{ . }}
        {{- end }}
        {{- range list "unschedulable" "podCIDRs" "providerID" }}
        && object.spec.?{{ . }} == oldObject.spec.?{{ . }}
        {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{ $metadata }}
spec:
  policyName: {{ $global }}
  validationActions: [Deny]
{{- end }}
{{- end }}
{{- end }}
