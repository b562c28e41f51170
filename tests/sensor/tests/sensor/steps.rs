//! Identity and step names from the real runner.

use nix::sys::signal::Signal;
use runprint_model::v1::{JobResult, MatrixValue, Profile, Run, StepNameSource};
use runprint_rig::runner::Job;
use runprint_sensor_tests::{Describe, bench};
use serde_json::json;

fn connect(port: u16) -> String {
    format!("require('net').connect({port}, 'a.test').on('error', () => {{}})")
}

fn every_kind_of_step() -> Job {
    let node_action = "runs: {using: node20, pre: pre.js, main: main.js, post: post.js}";
    let composite = "runs: {using: composite, steps: [
        {name: Inner, shell: bash, run: 'workload tcp a.test 6'}, {shell: sh, run: 'workload tcp a.test 7'}]}";
    // Edits the log in every way that would fool a reader of the file, and forges the variables.
    let tamper = r#"log=$(ls $HOME/_diag/Worker_*.log)
        sed 's/acme\/app/evil\/app/; s/Tamper/Innocent/' $log >edited; cat edited >$log
        echo "[2026-01-01 00:00:00Z INFO StepsRunner] Processing step: DisplayName='Innocent'" >>$log
        GITHUB_ACTION=__step_1 GITHUB_RUN_ID=1 env -u GITHUB_OUTPUT workload tcp a.test 8
        mv $log $HOME/renamed"#;
    let mut job = Job::new()
        .run("It's named", "workload tcp a.test 2")
        .run("", "workload tcp a.test 3\necho second line")
        .run(
            "${{ format('Test on node {0}', matrix.node) }}",
            "workload tcp a.test 4",
        )
        .uses(
            "",
            "acme/tool",
            &[
                ("action.yml", node_action),
                ("pre.js", &connect(1)),
                ("main.js", &connect(5)),
                ("post.js", &connect(10)),
            ],
        )
        .uses("Composite", "acme/composite", &[("action.yml", composite)])
        .run("Tamper", tamper)
        .run("${{ format('After') }}", "workload tcp a.test 9")
        .with_env(&[
            ("GITHUB_ACTION", "__step_1"),
            ("GITHUB_OUTPUT", ""),
            ("GITHUB_REPOSITORY", "evil/app"),
        ]);
    job.matrix = json!({ "node": 20, "os": { "name": "linux", "bits": [64] } });
    // Masking these breaks a number in the logged job message, every brace, and the owner's name.
    job.secrets = ["4242", "{\n  \"key\": \"made-up\"\n}", "acme/a"]
        .map(String::from)
        .to_vec();
    job.hooks[1] = Some("workload tcp a.test 11".into());
    job
}

fn check(profile: &Profile) {
    let mut expected = [
        "Pre Run acme/tool@v1: node [action acme/tool@v1] -> TCP a.test=198.51.100.10:1",
        "It's named: bash > workload -> TCP a.test=198.51.100.10:2",
        "Run workload tcp a.test 3: bash > workload -> TCP a.test=198.51.100.10:3",
        "Test on node 20: bash > workload -> TCP a.test=198.51.100.10:4",
        "Run acme/tool@v1: node [action acme/tool@v1] -> TCP a.test=198.51.100.10:5",
        "Composite: bash > workload [action acme/composite@v1] -> TCP a.test=198.51.100.10:6",
        "Composite: dash > workload [action acme/composite@v1] -> TCP a.test=198.51.100.10:7",
        "Tamper: bash > workload -> TCP a.test=198.51.100.10:8",
        "After: bash > workload -> TCP a.test=198.51.100.10:9",
        "Post Run acme/tool@v1: node [action acme/tool@v1] -> TCP a.test=198.51.100.10:10",
        "Complete runner: bash > workload -> TCP a.test=198.51.100.10:11",
    ];
    expected.sort_unstable();
    assert_eq!(profile.workload(), expected);
    assert_eq!(
        (profile.gaps(), profile.result()),
        (vec![], JobResult::Succeeded)
    );

    let (helpers, steps): (Vec<_>, Vec<_>) =
        profile.steps.iter().partition(|step| step.scaffolding);
    assert!(
        helpers.len() == 2 && helpers.iter().all(|step| step.programs == ["gzip", "tar"]),
        "{helpers:?}"
    );
    assert!(
        steps
            .iter()
            .all(|step| step.name_source() == StepNameSource::Runner)
    );
    assert_eq!(
        steps.iter().map(|step| step.number).collect::<Vec<_>>(),
        [1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10]
    );
    assert_eq!(steps[1].programs, ["bash", "workload"]);

    let value = |key: &str, value: &str| MatrixValue {
        key: key.into(),
        value: value.into(),
    };
    let matrix = vec![
        value("node", "20"),
        value("os", r#"{"bits":[64],"name":"linux"}"#),
    ];
    assert_eq!(
        profile.run,
        Some(Run {
            matrix,
            ..Job::new().identity
        })
    );
}

#[test]
fn two_runners_at_once_one_in_its_own_pid_namespace_give_the_same_steps() {
    let bench = bench!();
    let mut in_a_pod = every_kind_of_step();
    in_a_pod.has_own_pid_namespace = true;
    for runner in [every_kind_of_step(), in_a_pod].map(|job| bench.start_runner(&job, &bench.scope))
    {
        runner.succeed();
    }
    check(&bench.next_profile());
    check(&bench.next_profile());
}

#[test]
fn a_log_that_rolls_over_still_names_steps_and_container_hooks_are_a_gap() {
    let bench = bench!();
    // A log's name has whole seconds, so a second one can begin only in a later second. The
    // Worker logs a step's name as it begins it, which here fills a log after the pause.
    let padding = "x".repeat(1 << 20);
    let mut job = Job::new()
        .run("Pause", "sleep 1")
        .run(&format!("Large;{padding}"), ":")
        .run("${{ format('Later') }}", ":")
        .run(
            "",
            "workload tcp a.test 2; ls $HOME/_diag/Worker_* >$RIG/logs",
        );
    job.runner_env.push(("WORKER_LOGSIZE", "1"));
    job.runner_env
        .push(("ACTIONS_RUNNER_CONTAINER_HOOKS", "/hooks.js"));
    let profile = bench.real_job(&job);
    let names: Vec<_> = profile
        .steps
        .iter()
        .map(|step| step.name.split(';').next().unwrap())
        .collect();
    assert_eq!(
        names,
        ["Pause", "Large", "Later", "Run workload tcp a.test 2"]
    );
    assert_eq!(profile.run, Some(job.identity));
    assert_eq!(
        profile.gaps(),
        ["DAEMON_NOT_FOLLOWED: the runner's container hooks"]
    );
    assert!(
        std::fs::read_to_string(bench.path("logs"))
            .unwrap()
            .lines()
            .count()
            > 1,
        "the log did roll over"
    );
}

#[test]
fn a_job_that_came_and_went_between_two_agents_has_its_runners_name() {
    let mut bench = bench!();
    assert_eq!(bench.stop_agent(Signal::SIGTERM), Some(0));
    let job = Job::new().run("Nothing", ":");
    bench.run(&job);
    bench.start_agent();
    assert_eq!(bench.next_profile().run, Some(job.identity));
}

#[test]
fn a_job_that_is_cancelled_while_it_is_set_up_has_no_gap() {
    let bench = bench!();
    let mut job = Job::new().uses("Slow", "acme/slow", &[]);
    job.is_cancelled_in_set_up = true;
    assert_eq!(
        bench.start_runner(&job, &bench.scope).finish().conclusion,
        "canceled"
    );
    let profile = bench.next_profile();
    assert_eq!(profile.result(), runprint_model::v1::JobResult::Cancelled);
    assert_eq!(profile.gaps(), [""; 0]);
}
