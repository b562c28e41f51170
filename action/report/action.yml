name: Runprint report
description: Keeps Runprint's comment and check run current. `runprint init` writes the workflow that uses it.
inputs:
  run:
    description: The id of the workflow run that has begun or ended.
    default: ${{ github.event.workflow_run.id }}
  token:
    description: Leave this as it is. The comment is known by its author.
    default: ${{ github.token }}
runs:
  using: node24
  main: ../dist/report.mjs
