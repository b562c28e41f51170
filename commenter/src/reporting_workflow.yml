# Keeps Runprint's comment and check run current. Run `runprint init` again when you add or rename a workflow.
name: Runprint

on: # zizmor: ignore[dangerous-triggers] It checks nothing out, and runs nothing of a pull request.
  workflow_run:
    workflows: []
    types: [in_progress, completed]

permissions: {}

concurrency:
  group: runprint-${{ github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.head_sha || github.event.workflow_run.id }}

jobs:
  report:
    name: Report
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # The jobs' records.
      checks: write # The verdict.
      contents: read # The policy.
      pull-requests: write # The comment.
    steps:
      - uses: ACTION
