//! Jobs in each of ARC's modes, two at once, beside pods that must stay out of their profiles.

use runprint_model::v1::Profile;
use runprint_rig::runner::Job;
use runprint_sensor_tests::Describe;
use serde_json::json;

use crate::{
    cluster::{Cluster, say},
    guide,
    pull_request::{Outcome, Workflow},
    release::Release,
    runner::{NAMESPACE, ScaleSet},
};

const IMAGE: &str = "localhost/debian:test";
pub const UNREADABLE: &str = "cannot read the runner's files";
const NONE: [&str; 0] = [];

/// The workload, without the test's own signals and the hooks' calls to Kubernetes.
pub fn reached(profile: &Profile) -> Vec<String> {
    let is_ours = |line: &String| line.contains("control.test") || line.contains("10.96.0.1:443");
    let mut lines = profile.workload();
    lines.retain(|line| !is_ours(line));
    lines
}

/// A step that publishes its `GITHUB_OUTPUT`, by which containers are tied to steps, and waits.
fn publishing_pause(workflow: &Workflow, signal: &str) -> String {
    let publish = workflow.is_released(&format!("{signal}-output/${{GITHUB_OUTPUT##*/}}"));
    format!("{publish} || :; {}", workflow.pause(signal))
}

/// Runs a pod with a copy of the paused step's variables, until it has reached other.test.
fn run_neighbour(cluster: &Cluster, workflow: &Workflow, signal: &str, place: (&str, &str)) {
    let request = workflow.wait_for(&format!("{signal}-output/"));
    let token = request.rsplit('/').next().expect("a token");
    let (namespace, name) = place;
    cluster.sh(&format!(
        "kubectl run {name} --namespace {namespace} --image {IMAGE} --restart Never --labels runner-pod={runner} \
            --env GITHUB_ACTIONS=true --env GITHUB_OUTPUT=/__w/_temp/_runner_file_commands/{token} \
            --command -- curl --silent --fail https://other.test/
        kubectl wait --namespace {namespace} pod/{name} --for 'jsonpath={{.status.phase}}=Succeeded' --timeout 5m
        kubectl delete --namespace {namespace} pod/{name} --wait=false",
        runner = name.trim_end_matches("-workflow"),
    ));
}

fn expect_complete_and_apart(outcome: &Outcome) {
    for (key, profile) in &outcome.profiles {
        assert_eq!(profile.gaps(), NONE, "{key}");
        assert!(
            !format!("{profile:?}").contains("other.test"),
            "{key} has a neighbour's traffic"
        );
    }
    assert!(
        !outcome.comment.contains("other[.]test"),
        "{}",
        outcome.comment
    );
}

fn expect_in_comment(outcome: &Outcome, parts: &[&str]) {
    for part in parts {
        assert!(
            outcome.comment.contains(part),
            "{part} is not in:\n{}",
            outcome.comment
        );
    }
}

pub fn default_and_dind(release: &Release) {
    let cluster = release.cluster;
    let mut workflow = Workflow::start(cluster);
    let with_hook = |mode| ScaleSet {
        values: guide::blocks("deployment.md", "Step summaries with ARC").remove(0),
        ..ScaleSet::in_mode(mode)
    };
    let plain = Job::new()
        .run("Wait", &publishing_pause(&workflow, "plain"))
        .run("Fetch", "curl -sf https://a.test/");
    let runner = workflow.start_job("plain", &with_hook(""), plain);
    let docker = "docker run --rm --network host images.test/tools workload tcp b.test 443";
    let dind = Job::new()
        .run("Wait", &workflow.pause("dind"))
        .run("Container", docker);
    workflow.start_job("dind", &with_hook("dind"), dind);
    workflow.wait_for("dind");
    run_neighbour(cluster, &workflow, "plain", (NAMESPACE, "unrelated"));
    workflow.release("plain");
    workflow.release("dind");

    let outcome = workflow.finish(release);
    assert_eq!(
        reached(&outcome.profiles["plain"]),
        ["Fetch: bash > curl -> TCP a.test=198.51.100.10:443"]
    );
    assert_eq!(
        reached(&outcome.profiles["dind"]),
        [
            ": dockerd -> TCP images.test=198.51.100.22:443",
            "Container: bash > docker > workload -> TCP b.test=198.51.100.11:443",
        ]
    );
    expect_complete_and_apart(&outcome);
    let run = outcome.profiles["plain"].run.as_ref().expect("a run");
    assert_eq!(run.runner_name, runner);
    assert!(!cluster.agent_log("runprint").contains(UNREADABLE));
    expect_in_comment(&outcome, &["→ a[.]test", "→ b[.]test", "→ images[.]test"]);
    for (key, own, others) in [("plain", "a.test", "b.test"), ("dind", "b.test", "a.test")] {
        let summary = &outcome.reports[key].step_summary;
        assert!(
            summary.contains(own) && !summary.contains(others),
            "{summary}"
        );
    }
    say("default and dind modes: the comment is right, and the hook wrote the step summary");
}

fn in_containers(script: &str) -> Job {
    Job::new()
        .in_container(IMAGE)
        .run("First", script)
        .uses_entrypoint("Action", IMAGE, "workload", "tcp b.test 443")
}

pub fn kubernetes_mode(release: &Release) {
    let cluster = release.cluster;
    let mut workflow = Workflow::start(cluster);
    let set = ScaleSet::in_mode("kubernetes");
    let one = in_containers(&publishing_pause(&workflow, "one"))
        .with_service("database", "localhost/service:test")
        .run("Fetch", "curl -sf https://a.test/; :")
        .run("Fail", "exit 1")
        .allowed_to_fail();
    let runner = workflow.start_job("one", &set, one);
    let two = Job::new()
        .in_container(IMAGE)
        .run("Wait", &workflow.pause("two"))
        .run("Fetch", "workload tcp a.test 2; :");
    workflow.start_job("two", &set, two);
    workflow.wait_for("two");
    // One has the job pod's very name in another namespace, and one is in the same namespace.
    let lookalike = format!("{runner}-workflow");
    run_neighbour(cluster, &workflow, "one", ("default", &lookalike));
    run_neighbour(cluster, &workflow, "one", (NAMESPACE, "unrelated-workflow"));
    workflow.release("one");
    workflow.release("two");

    let outcome = workflow.finish(release);
    // The real hooks run in Node.js.
    let reached = |key| {
        reached(&outcome.profiles[key])
            .join("\n")
            .replace(": node", ": bash")
    };
    assert_eq!(
        reached("one"),
        ": bash > bash > workload -> TCP c.test=198.51.100.12:5432\n\
         Action: bash > workload -> TCP b.test=198.51.100.11:443\n\
         Fetch: bash > dash > curl -> TCP a.test=198.51.100.10:443"
    );
    assert_eq!(
        reached("two"),
        "Fetch: bash > dash > workload -> TCP a.test=198.51.100.10:2"
    );
    expect_complete_and_apart(&outcome);
    expect_in_comment(&outcome, &["→ a[.]test", "→ b[.]test", "→ c[.]test"]);
    say("kubernetes mode: job, service and action pods are followed, and lookalikes are not");
}

pub fn pods_on_another_node(release: &Release) {
    let mut workflow = Workflow::start(release.cluster);
    for key in ["job", "step"] {
        let set = ScaleSet {
            env: json!({ "ELSEWHERE": key }),
            ..ScaleSet::in_mode("kubernetes")
        };
        workflow.start_job(key, &set, in_containers(":"));
    }
    let outcome = workflow.finish(release);
    for (key, what) in [("job", "a job pod that"), ("step", "a step whose pod")] {
        let gap = format!("DAEMON_NOT_FOLLOWED: {what} was not seen on the runner's node");
        assert_eq!(outcome.profiles[key].gaps(), [gap]);
    }
    expect_in_comment(&outcome, &["incomplete"]);
    say("kubernetes mode: a pod on another node is a gap");
}
