jitConfig: ""
# More variables for the runner.
env: {}

# These are ARC's.
containerMode: {type: ""}
template:
  spec:
    containers:
      - name: runner
        image: registry.example.org/actions-runner:2
        command: [/home/runner/run.sh]
