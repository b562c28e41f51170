//! Upgrades and rollbacks under a job that never stops making connections.

use runprint_rig::runner::Job;
use runprint_sensor_tests::Describe;

use super::jobs::reached;
use crate::{
    cluster::{Cluster, eventually, say},
    guide,
    pull_request::Workflow,
    release::Release,
    runner::ScaleSet,
};

const FIRST_PORT: u32 = 20_000;

fn expect_taken_over(cluster: &Cluster, tag: &str) {
    let images = "kubectl get pods --namespace runprint --field-selector status.phase=Running \
        --output 'jsonpath={.items[*].spec.containers[0].image}'";
    eventually(&format!("every pod to run {tag}"), || {
        let images = cluster.sh(images);
        images
            .split(' ')
            .all(|image| image.ends_with(tag))
            .then_some(())
    });
    let log = cluster.agent_log("runprint");
    assert!(log.contains(r#""took_over":true"#), "{log}");
}

pub fn during_a_job(release: &Release) {
    let cluster = release.cluster;
    let mut workflow = Workflow::start(cluster);
    // Each connection has a port of its own, so that one that is lost shows.
    let script = format!(
        "port={FIRST_PORT}
        until {}; do
            for _ in 1 2 3 4 5; do workload tcp a.test $((port++)); sleep 0.2; done
        done
        echo \"next port: $port.\"",
        workflow.is_released("long")
    );
    workflow.start_job(
        "long",
        &ScaleSet::default(),
        Job::new().run("Loop", &script),
    );
    workflow.wait_for("long");

    let commands = guide::blocks("guides/kubernetes.md", "Upgrade and roll back").remove(0);
    let (upgrade, rollback) = commands.split_once("helm rollback").expect("a rollback");
    let rollback = format!("helm rollback{rollback}");
    cluster.follow(upgrade, &serde_json::json!({ "image": { "tag": "next" } }));
    expect_taken_over(cluster, ":next");
    cluster.sh(&rollback);
    expect_taken_over(cluster, env!("CARGO_PKG_VERSION"));
    say("upgraded and rolled back");

    // An agent that cannot start leaves the node with none, and a job comes and goes meanwhile.
    cluster.sh(
        "helm upgrade runprint charts/runprint --namespace runprint --reuse-values \
            --set agent.settings.no-such-flag=1",
    );
    eventually("the broken agent", || {
        cluster
            .agent_log("runprint")
            .contains("no-such-flag")
            .then_some(())
    });
    assert!(cluster.pinned_probes() > 0);
    let short = Job::new().run("Fetch", "curl -sf https://b.test/");
    workflow.start_job("short", &ScaleSet::default(), short);
    workflow.wait_for_end("short");
    cluster.sh(&rollback);
    expect_taken_over(cluster, env!("CARGO_PKG_VERSION"));
    workflow.release("long");

    let outcome = workflow.finish(release);
    let (_, rest) = outcome.reports["long"]
        .log
        .rsplit_once("next port: ")
        .expect("the count");
    let next: u32 = rest
        .split('.')
        .next()
        .and_then(|port| port.parse().ok())
        .expect("a port");
    let to_a = outcome.profiles["long"].associations.iter();
    let to_a = to_a.filter(|found| found.remote_address == "198.51.100.10");
    let mut ports: Vec<_> = to_a.flat_map(|found| found.remote_ports.clone()).collect();
    ports.sort_unstable();
    assert_eq!(ports, (FIRST_PORT..next).collect::<Vec<_>>());
    assert_eq!(
        reached(&outcome.profiles["short"]),
        ["Fetch: bash > curl -> TCP b.test=198.51.100.11:443"]
    );
    for profile in outcome.profiles.values() {
        assert_eq!(profile.gaps(), [""; 0]);
    }
    say(&format!(
        "all {} connections were recorded, and so was a whole job that ran with no agent",
        ports.len()
    ));
}
