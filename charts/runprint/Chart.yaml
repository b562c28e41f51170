apiVersion: v2
name: runprint
description: Records what CI jobs on self-hosted runners reach, and shows it on the pull request
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [ci, ebpf, github-actions, supply-chain]
annotations:
  licenses: Apache-2.0
