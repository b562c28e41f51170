//! The guide's trial, from nothing to its removal.

use runprint_fake_github::TOKEN;
use serde_json::{Value, json};

use super::{jobs, upgrade};
use crate::{
    cluster::{Cluster, say},
    guide,
    release::Release,
};

pub fn install(cluster: &Cluster) -> Release<'_> {
    Release::direct(cluster, install_with(cluster, "", json!({})))
}

/// `preparation` runs once the namespace is there. Returns a reader's token.
pub fn install_with(cluster: &Cluster, preparation: &str, mut ours: Value) -> String {
    cluster.add_volume("10Gi", "755");
    cluster.rig.write("github-token", format!("{TOKEN}\n"));
    ours["github"] = json!({ "apiUrl": cluster.github.api_url(), "url": cluster.github.url() });
    ours["publicUrl"] = json!("https://localhost:7412");
    ours["settings"] =
        json!({ "settle-wait": "0s", "ignore-job": ["deploy *", "a \"quoted\" name"] });
    let commands = guide::blocks("guides/kubernetes.md", "A trial");
    let install = commands[0].replace("helm upgrade", &format!("{preparation}\nhelm upgrade"));
    for commands in [&install, &commands[0]] {
        let output = cluster.follow(commands, &ours);
        assert!(output.contains("accepts the token"), "{output}");
    }
    say("installed the trial twice over, and `helm test` passed");
    let (make_token, _port_forward) = commands[1].split_once('\n').expect("two commands");
    cluster.sh(make_token);
    cluster.sh(make_token)
}

pub fn uninstall(cluster: &Cluster) {
    cluster.sh(&guide::blocks("guides/kubernetes.md", "Uninstall")[0].repeat(2));
    cluster.expect_no_agent();
    say("uninstalled, and no probe is left");
}

/// Uninstalls a trial, and then deletes the volume that must have outlived it.
pub fn remove(cluster: &Cluster) {
    uninstall(cluster);
    cluster.sh("kubectl get --namespace runprint persistentvolumeclaim/runprint-trial");
    cluster.remove_namespace("runprint");
}

pub fn run(cluster: &Cluster) {
    let release = install(cluster);
    cluster.check(|| jobs::default_and_dind(&release));
    cluster.check(|| jobs::kubernetes_mode(&release));
    cluster.check(|| jobs::pods_on_another_node(&release));
    cluster.check(|| upgrade::during_a_job(&release));
    remove(cluster);
}
