name: Runprint
description: Records what this job reaches, reads and changes. Make it the job's first step.
inputs:
  ingest:
    description: The URL of your own Runprint's ingest service. The job then needs the permission id-token write.
  job-status:
    description: Leave this as it is. It tells the post step how the job went.
    default: ${{ job.status }}
runs:
  using: node24
  pre: dist/start.mjs
  # A local action gets no pre step.
  main: dist/start.mjs
  post: dist/finish.mjs
