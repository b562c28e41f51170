//! The real runner, in a pod shaped as ARC shapes it.

use runprint_rig::runner::{Job, Offer, Report};
use serde_json::{Value, json};

use crate::cluster::{Cluster, NODE_ADDRESS, eventually};

pub const NAMESPACE: &str = "arc-runners";

/// How the scale set is configured.
#[derive(Default)]
pub struct ScaleSet {
    /// ARC's `containerMode.type`.
    pub mode: &'static str,
    /// More of ARC's values, as YAML.
    pub values: String,
    pub env: Value,
}

impl ScaleSet {
    pub fn in_mode(mode: &'static str) -> Self {
        Self {
            mode,
            ..Self::default()
        }
    }
}

pub struct RunnerPod {
    pub name: String,
    offer: Offer,
}

impl RunnerPod {
    /// The pod has the name of the job's runner.
    pub fn start(cluster: &Cluster, set: &ScaleSet, job: &Job) -> Self {
        let name = job.identity.runner_name.clone();
        let offer = cluster.rig.offer(job, NODE_ADDRESS);
        if set.mode == "kubernetes" {
            cluster.add_volume("1Gi", "777");
        }
        let has_real_hooks = cluster.rig.path("programs/home/k8s/index.js").exists();
        let values = json!({
            "jitConfig": offer.jit_config,
            "containerMode": { "type": set.mode },
            "env": set.env,
            "hooks": (has_real_hooks && set.env.is_null()).then_some("index.js"),
        });
        cluster.rig.write("runner.json", values.to_string());
        cluster.rig.write("scale-set.yaml", &set.values);
        cluster.sh(&format!(
            "helm template {name} tests/cluster/runner --values scale-set.yaml --values runner.json |
                kubectl create --namespace {NAMESPACE} --filename -"
        ));
        Self { name, offer }
    }

    /// Panics if it has ended in another way.
    pub fn has_succeeded(&self) -> bool {
        let Report {
            conclusion, log, ..
        } = self.offer.report();
        let is_well = ["", "succeeded"].contains(&conclusion.as_str());
        assert!(is_well, "{}'s job {conclusion}:\n{log}", self.name);
        !conclusion.is_empty()
    }

    pub fn wait(&self, cluster: &Cluster) {
        let name = &self.name;
        eventually(name, || self.has_succeeded().then_some(()));
        cluster.sh(&format!(
            "kubectl wait --namespace {NAMESPACE} pod/{name} --for 'jsonpath={{.status.phase}}=Succeeded' --timeout 5m"
        ));
    }

    /// Waits for the job's end, and deletes the pod as ARC does.
    pub fn finish(&self, cluster: &Cluster) -> Report {
        self.wait(cluster);
        let name = &self.name;
        cluster.sh(&format!(
            "kubectl delete --namespace {NAMESPACE} pod/{name} --wait=false"
        ));
        self.offer.report()
    }
}
