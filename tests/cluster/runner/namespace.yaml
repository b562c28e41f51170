# The runners' namespace, with the rights that ARC gives a runner in kubernetes mode.
apiVersion: v1
kind: Namespace
metadata: {name: arc-runners}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-mode, namespace: arc-runners}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-mode, namespace: arc-runners}
rules:
  - {apiGroups: [""], resources: [pods, secrets], verbs: [get, list, create, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-mode, namespace: arc-runners}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-mode}
subjects: [{kind: ServiceAccount, name: kube-mode}]
