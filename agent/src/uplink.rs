//! Sends the spool to ingest, and drops a batch only when ingest has answered for it.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, bail};
use runprint_model::{
    AgentName,
    v1::{SubmitRequest, ingest_service_client::IngestServiceClient},
};
use tokio::{sync::Notify, time::sleep};
use tonic::{
    metadata::{Ascii, MetadataValue},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Uri},
};

use crate::spool::Spool;

const REQUEST_BYTES: u64 = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub struct Settings {
    pub url: Uri,
    pub token: Option<String>,
    /// PEM, trusted beside the system's roots.
    pub authority: Option<Vec<u8>>,
    pub allow_plaintext: bool,
}

pub struct Uplink {
    agent: AgentName,
    client: IngestServiceClient<Channel>,
    authorization: Option<MetadataValue<Ascii>>,
}

impl Uplink {
    /// Checks the settings. Nothing is sent until there is a batch.
    pub fn new(agent: AgentName, settings: Settings) -> anyhow::Result<Self> {
        let url = settings.url;
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: std::net::IpAddr| address.is_loopback());
        let mut endpoint = Endpoint::from(url.clone())
            .timeout(TIMEOUT)
            .connect_timeout(LONGEST_RETRY);
        match url.scheme_str() {
            Some("https") => {
                let tls = ClientTlsConfig::new().with_native_roots();
                let tls = tls.ca_certificates(settings.authority.map(Certificate::from_pem));
                endpoint = endpoint
                    .tls_config(tls)
                    .context("cannot set up TLS to ingest")?;
            }
            Some("http") if is_local || settings.allow_plaintext => {}
            Some("http") => {
                bail!("{url} is plaintext to another host: use https, or set --allow-plaintext")
            }
            _ => bail!("--ingest must start with https:// or http://"),
        }
        let authorization = settings
            .token
            .map(|token| format!("Bearer {token}").parse::<MetadataValue<Ascii>>());
        let mut authorization = authorization
            .transpose()
            .context("the token must be one line of ASCII")?;
        if let Some(value) = &mut authorization {
            value.set_sensitive(true);
        }
        Ok(Self {
            agent,
            client: IngestServiceClient::new(endpoint.connect_lazy()),
            authorization,
        })
    }

    /// Sends whenever `pushed` says that the spool has grown. Never returns.
    pub async fn run(&mut self, spool: &RefCell<Spool>, pushed: &Notify) {
        loop {
            self.drain(spool).await;
            pushed.notified().await;
        }
    }

    /// Returns when the spool is empty. Safe to cancel: what is in flight is sent again.
    pub async fn drain(&mut self, spool: &RefCell<Spool>) {
        let mut wait = FIRST_RETRY;
        while !spool.borrow().is_empty() {
            let (positions, envelopes): (Vec<_>, Vec<_>) =
                spool.borrow_mut().oldest(REQUEST_BYTES).into_iter().unzip();
            if envelopes.is_empty() {
                sleep(FIRST_RETRY).await;
                continue;
            }
            let mut request = tonic::Request::new(SubmitRequest {
                agent: self.agent.to_string(),
                envelopes,
            });
            if let Some(authorization) = &self.authorization {
                request
                    .metadata_mut()
                    .insert("authorization", authorization.clone());
            }
            match self.client.submit(request).await {
                Ok(response) => {
                    for rejection in response.into_inner().rejections {
                        tracing::error!(reason = rejection.reason, "ingest refused a batch");
                        metrics::counter!("runprint_agent_batches_dropped_total", "reason" => "refused").increment(1);
                    }
                    for position in positions {
                        spool.borrow_mut().remove(position);
                    }
                    wait = FIRST_RETRY;
                }
                Err(status) => {
                    tracing::warn!(code = ?status.code(), reason = status.message(), ?wait, "cannot send to ingest");
                    sleep(wait).await;
                    wait = (wait * 2).min(LONGEST_RETRY);
                }
            }
        }
    }
}
