apiVersion: v2
name: runner
description: One runner's pod, as ARC makes it from the values of its gha-runner-scale-set chart
version: 0.0.0
