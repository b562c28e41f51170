//! The guide's trial, from nothing to its removal.

use runprint_fake_github::TOKEN;
use serde_json::json;

use super::{jobs, upgrade};
use crate::{
    cluster::{Cluster, say},
    guide,
    release::Release,
};

pub fn install(cluster: &Cluster) -> Release<'_> {
    cluster.add_volume("10Gi", "755");
    cluster.rig.write("github-token", format!("{TOKEN}\n"));
    let ours = json!({
        "github": { "apiUrl": cluster.github.api_url(), "url": cluster.github.url() },
        "publicUrl": "https://localhost:7412",
        "settings": { "settle-wait": "0s", "ignore-job": ["deploy *", "a \"quoted\" name"] },
    });
    let commands = guide::blocks("kubernetes.md", "A trial");
    let output = cluster.follow(&commands[0], &ours);
    assert!(output.contains("accepts the token"), "{output}");
    say("installed the trial, and `helm test` passed");
    let (make_token, _port_forward) = commands[1].split_once('\n').expect("two commands");
    Release::direct(cluster, cluster.sh(make_token))
}

pub fn uninstall(cluster: &Cluster) {
    cluster.sh(&guide::blocks("kubernetes.md", "Uninstall")[0]);
    cluster.expect_no_agent();
    say("uninstalled, and no probe is left");
}

pub fn run(cluster: &Cluster) {
    let release = install(cluster);
    cluster.check(|| jobs::default_and_dind(&release));
    cluster.check(|| jobs::kubernetes_mode(&release));
    cluster.check(|| jobs::pods_on_another_node(&release));
    cluster.check(|| upgrade::during_a_job(&release));
    uninstall(cluster);
    cluster.sh("kubectl get --namespace runprint persistentvolumeclaim/runprint-trial");
    cluster.remove_namespace("runprint");
}
