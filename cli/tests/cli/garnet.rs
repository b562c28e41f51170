//! Garnet's profiles that say less than the gate needs.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

const HEAD: &str = "ef01a52517e7532ab34aadea58b952c9f1e79ece";

/// As the early ones are: no process has a step.
fn early(commit: &str, ancestry: &[&str], hosts: &[&str]) -> Value {
    let peer = |host| json!({"remote_names": [host], "proc_trees": [{"ancestry": ancestry, "github_step": ""}]});
    json!({
        "scenarios": {"github": {"repository": "acme/shop", "workflow": "CI", "job": "test", "sha": commit}},
        "network": {"egress": {"peers": hosts.iter().map(peer).collect::<Vec<_>>()}},
        "telemetry": {"network": {"egress": {"total_connections": hosts.len()}}},
    })
}

fn gate(folder: &Path, base: &Value, head: &Value) -> Option<i32> {
    fs::write(folder.join("base.json"), base.to_string()).unwrap();
    fs::write(folder.join("head.json"), head.to_string()).unwrap();
    let run = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_runprint"));
        command
            .env_clear()
            .current_dir(folder)
            .args(line.split(' '))
            .output()
            .unwrap()
    };
    fs::write(
        folder.join("comment.md"),
        run("render head.json --previous base.json").stdout,
    )
    .unwrap();
    run(&format!("gate --comment comment.md --head {HEAD}"))
        .status
        .code()
}

#[test]
fn what_cannot_be_judged_does_not_pass() {
    let folder = tempfile::tempdir().unwrap();
    for ancestry in [
        &["systemd", "Runner.Worker", "bash", "node"][..],
        &["bash", "node"],
    ] {
        let base = early(&"1".repeat(40), ancestry, &["a.test"]);
        let gate = |head: &Value| gate(folder.path(), &base, head);
        let same = early(HEAD, ancestry, &["a.test"]);
        assert_eq!(gate(&same), Some(0));
        assert_eq!(gate(&early(HEAD, ancestry, &["a.test", "b.test"])), Some(1));
        for part in ["/network", "/network/egress"] {
            let mut lacking = same.clone();
            lacking.pointer_mut(part).unwrap().take();
            assert_eq!(gate(&lacking), Some(3), "{part}");
        }
    }
}
