//! What the agent does as a pod of a daemon set: it opens its node to runners once it records, and
//! takes its probes with it when it is uninstalled.

mod api;

use std::{cell::Cell, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use http::StatusCode;
use serde_json::{Value, json};

use self::api::Api;

const RETRY: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct KubernetesArgs {
    /// The kubelet's folder of pods' logs. The names in it tie a job's pods to its runner
    #[arg(long, value_name = "DIR", default_value = "/var/log/pods")]
    pub pod_logs_dir: PathBuf,
    /// The key of a taint to take off --node-name once the agent records
    #[arg(long, value_name = "KEY")]
    startup_taint: Option<String>,
    /// This node's name in the cluster
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// The daemon set that runs this agent. Once that is deleted, SIGTERM removes the probes
    #[arg(long, value_name = "NAME")]
    daemon_set: Option<String>,
}

pub struct Cluster {
    api: Api,
    /// The node's path, and the taint's key.
    taint: Option<(String, String)>,
    daemon_set: Option<String>,
    has_read_daemon_set: Cell<bool>,
}

impl KubernetesArgs {
    /// `None` if nothing needs Kubernetes' API. Call it inside a runtime.
    pub fn cluster(self) -> anyhow::Result<Option<Cluster>> {
        let taint = match (self.startup_taint, self.node_name) {
            (Some(key), Some(node)) => Some((format!("/api/v1/nodes/{node}"), key)),
            (Some(_), None) => anyhow::bail!("--startup-taint needs --node-name"),
            (None, _) if self.daemon_set.is_none() => return Ok(None),
            (None, _) => None,
        };
        let api = Api::in_cluster()
            .context("--startup-taint and --daemon-set are for a pod with a service account")?;
        let namespace = &api.namespace;
        let path = |name| format!("/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}");
        Ok(Some(Cluster {
            daemon_set: self.daemon_set.map(path),
            api,
            taint,
            has_read_daemon_set: Cell::new(false),
        }))
    }
}

impl Cluster {
    /// Call it once the agent records. It tries until it has succeeded.
    pub async fn join(&self) {
        tokio::join!(
            persevere("take the start-up taint off this node", || self
                .lift_taint()),
            persevere("read this agent's daemon set", || self.read_daemon_set()),
        );
    }

    async fn lift_taint(&self) -> anyhow::Result<()> {
        let Some((node, key)) = &self.taint else {
            return Ok(());
        };
        if let Some(patch) = removal(&succeeded(self.api.get(node).await?)?, key) {
            succeeded(self.api.patch(node, &patch).await?)?;
            tracing::info!(key, "took the start-up taint off this node");
        }
        Ok(())
    }

    async fn read_daemon_set(&self) -> anyhow::Result<()> {
        if let Some(path) = &self.daemon_set {
            succeeded(self.api.get(path).await?)?;
            self.has_read_daemon_set.set(true);
        }
        Ok(())
    }

    /// Whether no agent will follow this one. In doubt one will, so that an upgrade loses nothing.
    pub async fn is_uninstalled(&self) -> bool {
        let Some(path) = &self.daemon_set else {
            return false;
        };
        match self.api.get(path).await {
            Ok((StatusCode::OK, set)) => !set["metadata"]["deletionTimestamp"].is_null(),
            Ok((StatusCode::NOT_FOUND, _)) => true,
            // The account and its role are deleted together with the daemon set.
            Ok((StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _)) => {
                self.has_read_daemon_set.get()
            }
            Ok(_) | Err(_) => false,
        }
    }
}

async fn persevere<F: Future<Output = anyhow::Result<()>>>(action: &str, attempt: impl Fn() -> F) {
    while let Err(error) = attempt().await {
        tracing::warn!("cannot {action}: {error:#}");
        tokio::time::sleep(RETRY).await;
    }
}

fn succeeded((status, reply): (StatusCode, Value)) -> anyhow::Result<Value> {
    let message = reply["message"].as_str().unwrap_or_default();
    ensure!(status.is_success(), "{status}: {message}");
    Ok(reply)
}

/// A JSON patch, which fails if somebody else has moved the node's taints meanwhile.
fn removal(node: &Value, key: &str) -> Option<Value> {
    let taints = node["spec"]["taints"].as_array()?.iter().enumerate().rev();
    let operations: Vec<_> = taints
        .filter(|(_, taint)| taint["key"] == key)
        .flat_map(|(index, _)| {
            [
                json!({ "op": "test", "path": format!("/spec/taints/{index}/key"), "value": key }),
                json!({ "op": "remove", "path": format!("/spec/taints/{index}") }),
            ]
        })
        .collect();
    (!operations.is_empty()).then(|| operations.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_effect_of_the_one_key_is_removed_from_the_end() {
        let node = json!({ "spec": { "taints": [{ "key": "ours" }, { "key": "gpu" }, { "key": "ours" }] } });
        let patch = removal(&node, "ours").unwrap();
        let removed = [&patch[1]["path"], &patch[3]["path"], &patch[4]];
        assert_eq!(
            removed,
            [
                &json!("/spec/taints/2"),
                &json!("/spec/taints/0"),
                &Value::Null
            ]
        );
        assert_eq!(removal(&node, "other"), None);
        assert_eq!(removal(&json!({ "spec": {} }), "ours"), None);
    }
}
