//! The agent needs each capability that the chart gives it.

use runprint_rig::runner::Job;

use super::{jobs::UNREADABLE, trial};
use crate::{
    cluster::{Cluster, eventually, say},
    pull_request::Workflow,
    release::AGENTS,
    runner::ScaleSet,
};

const TO_LOAD: [&str; 3] = ["BPF", "PERFMON", "NET_ADMIN"];
const TO_READ_FILES: [&str; 2] = ["SYS_PTRACE", "DAC_READ_SEARCH"];

fn withhold(cluster: &Cluster, lacking: &str, flags: &str) {
    let all = TO_LOAD.into_iter().chain(TO_READ_FILES);
    let rest: Vec<_> = all.filter(|name| *name != lacking).collect();
    cluster.sh(&format!(
        "helm upgrade runprint charts/runprint --namespace runprint --reuse-values {flags} \
            --set 'agent.securityContext.capabilities.add={{{}}}'",
        rest.join(",")
    ));
}

pub fn run(cluster: &Cluster) {
    let release = trial::install(cluster);
    let capabilities = format!(
        "kubectl get pods --namespace runprint {AGENTS} \
            --output 'jsonpath={{.items[*].spec.containers[0].securityContext.capabilities.add[*]}}'"
    );
    assert_eq!(
        cluster.sh(&capabilities),
        [&TO_LOAD[..], &TO_READ_FILES].concat().join(" ")
    );
    for lacking in TO_LOAD {
        withhold(cluster, lacking, "");
        eventually(&format!("an agent without {lacking} to fail"), || {
            let has = cluster.sh(&capabilities);
            let is_new = !has.is_empty() && !has.contains(lacking);
            (is_new && cluster.agent_log("runprint").contains("loading eBPF needs")).then_some(())
        });
        say(&format!("without {lacking}, the agent does not start"));
    }
    for lacking in TO_READ_FILES {
        withhold(cluster, lacking, "--wait");
        let mut workflow = Workflow::start(cluster);
        workflow.start_job(
            "plain",
            &ScaleSet::default(),
            Job::new().run("Nothing", ":"),
        );
        workflow.finish(&release);
        assert!(cluster.agent_log("runprint").contains(UNREADABLE));
        say(&format!(
            "without {lacking}, it cannot read the runner's files"
        ));
    }
    trial::uninstall(cluster);
    cluster.remove_namespace("runprint");
}
