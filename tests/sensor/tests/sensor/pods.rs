//! The real runner with container hooks, whose pods a stand-in for the kubelet starts.

use std::fs;

use runprint_rig::{Rig, rig, runner::Job};
use runprint_sensor_tests::{Bench, Describe};

use crate::containers::Daemon;

/// Each step's script is a line for the hook, which runs it with `in_pod NUMBER COMMAND` at hand.
const HOOK: &str = r#"request=$(cat)
in_pod() { /usr/bin/python3 $RIG/client.py $RIG/kubelet.sock "echo 0 >$(cat $RIG/pod$1)/cgroup.procs; exec env GITHUB_OUTPUT=$GITHUB_OUTPUT $2"; }
field() { /usr/bin/python3 -c "import json, sys; r = json.load(sys.stdin); print($1)" <<<"$request"; }
case $(field 'r["command"]') in
prepare_job)
    echo '{"state": {}, "isAlpine": false}' >$(field 'r["responseFile"]')
    in_pod 1 true ;;
run_script_step) . $RUNNER_TEMP/$(field 'r["args"]["entryPointArgs"][-1].split("/")[-1]') ;;
run_container_step) [[ $(field 'r["args"]["image"]') == elsewhere ]] || in_pod 2 'workload tcp a.test 2' ;;
esac"#;

const PODS: [&str; 5] = [
    "ci_runner-1",
    "ci_runner-1-workflow",
    "ci_runner-1-step-0a1b2c3d",
    "other_runner-1-workflow",
    "ci_unrelated",
];

fn uid(number: usize) -> String {
    format!("0000000{number}-0000-4000-8000-000000000000")
}

fn run(rig: Rig, mut job: Job) -> (Vec<String>, Vec<String>) {
    let logs = rig.new_folder("pod-logs");
    let bench = Bench::start(rig, &["--pod-logs-dir", logs.to_str().unwrap()]);
    let container = |number| {
        bench
            .scope
            .child(&format!("kubepods/pod{}/{number:064}", uid(number)))
    };
    for (number, pod) in PODS.iter().enumerate() {
        fs::create_dir(logs.join(format!("{pod}_{}", uid(number)))).unwrap();
        bench.write(
            &format!("pod{number}"),
            container(number).path().to_str().unwrap(),
        );
    }
    let _kubelet = Daemon::start(&bench, &bench.scope, "kubelet.sock");
    let opened = bench
        .shell_in(&bench.scope, "chmod 777 kubelet.sock")
        .status();
    assert!(opened.unwrap().success());
    let hook = bench.write("hook.sh", HOOK).display().to_string();
    job.runner_env
        .push(("ACTIONS_RUNNER_CONTAINER_HOOKS", hook.leak()));
    bench.start_runner(&job, &container(0)).succeed();
    let profile = bench.next_profile();
    (profile.workload(), profile.gaps())
}

#[test]
fn a_jobs_pods_are_followed_and_those_that_copy_its_variables_are_not() {
    let job = Job::new()
        .in_container("here")
        .run("Own", "in_pod 1 'workload tcp a.test 1'")
        .run(
            "Neighbours",
            "in_pod 1 true; in_pod 3 'workload tcp b.test 3'; in_pod 4 'workload tcp b.test 4'",
        )
        .run("Failure", "in_pod 1 true; exit 1")
        .allowed_to_fail()
        .uses_image("Action", "here", "");
    let (workload, gaps) = run(rig!(), job);
    assert_eq!(
        workload,
        [
            "Action: bash > workload -> TCP a.test=198.51.100.10:2",
            "Own: bash > workload -> TCP a.test=198.51.100.10:1",
        ]
    );
    assert_eq!(gaps, [""; 0]);
}

#[test]
fn a_step_that_starts_nothing_in_sight_is_a_gap() {
    let (_, gaps) = run(rig!(), Job::new().in_container("here").run("Step", ":"));
    let gap = "DAEMON_NOT_FOLLOWED: a job pod that was not seen on the runner's node";
    assert_eq!(gaps, [gap]);
}

#[test]
fn so_is_an_actions_pod_even_if_the_job_masks_the_log() {
    let job = Job::new()
        .in_container("here")
        .run("Mask", "in_pod 1 true; echo ::add-mask::containerHookData")
        .uses_image("Action", "elsewhere", "");
    let (_, gaps) = run(rig!(), job);
    let gap = "DAEMON_NOT_FOLLOWED: a step whose pod was not seen on the runner's node";
    assert_eq!(gaps, [gap]);
}
