//! As much of Kubernetes' API as it takes to read and patch one object, as the pod's account.

use std::{env, fs, path::Path, time::Duration};

use anyhow::Context;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use runprint_net::client::ClientArgs;
use serde_json::Value;
use tonic::{body::Body, transport::Channel};
use tower::ServiceExt;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const DEADLINE: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 4 << 20;

fn read_account(file: &str) -> anyhow::Result<String> {
    let path = Path::new(ACCOUNT).join(file);
    let text = fs::read_to_string(&path);
    text.with_context(|| format!("cannot read {}", path.display()))
}

pub struct Api {
    /// The API server speaks HTTP/2, so the client that the agent has for gRPC will do.
    channel: Channel,
    pub namespace: String,
}

impl Api {
    pub fn in_cluster() -> anyhow::Result<Self> {
        let variable = |name| env::var(name).with_context(|| format!("{name} is not set"));
        let host = variable("KUBERNETES_SERVICE_HOST")?;
        let port = variable("KUBERNETES_SERVICE_PORT")?;
        let url = if host.contains(':') {
            format!("https://[{host}]:{port}")
        } else {
            format!("https://{host}:{port}")
        };
        let client = ClientArgs {
            ca_file: Some(Path::new(ACCOUNT).join("ca.crt")),
            ..ClientArgs::default()
        };
        Ok(Self {
            namespace: read_account("namespace")?,
            channel: client.channel(&url.parse()?, false)?,
        })
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<(StatusCode, Value)> {
        self.call(Method::GET, path, String::new()).await
    }

    pub async fn patch(&self, path: &str, edits: &Value) -> anyhow::Result<(StatusCode, Value)> {
        self.call(Method::PATCH, path, edits.to_string()).await
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> anyhow::Result<(StatusCode, Value)> {
        // The kubelet renews the token in its file.
        let bearer = format!("Bearer {}", read_account("token")?.trim());
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::AUTHORIZATION, bearer)
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/json-patch+json")
            .body(Body::new(body))?;
        let exchange = async {
            let (head, body) = self.channel.clone().oneshot(request).await?.into_parts();
            let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
            let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
            Ok((head.status, serde_json::from_slice(&body)?))
        };
        let reply = tokio::time::timeout(DEADLINE, exchange).await;
        reply.context("Kubernetes did not answer")?
    }
}
