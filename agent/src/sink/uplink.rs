//! Sends the spool to ingest, and drops a batch only when ingest has answered for it.

use std::{
    cell::RefCell,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use metrics::counter;
use runprint_model::{
    AgentName,
    text::visible,
    v1::{
        Envelope, Rejection, SubmitRequest, SubmitResponse,
        ingest_service_client::IngestServiceClient,
    },
};
use runprint_net::{
    Reloaded,
    client::{self, Bearer, ClientArgs},
};
use runprint_telemetry::Health;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tonic::{
    Code, Status,
    transport::{Channel, Uri},
};

use super::spool::Spool;

const REQUEST_BYTES: u64 = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub struct UplinkSettings {
    pub url: Uri,
    pub token: Token,
    pub client: ClientArgs,
    pub allow_plaintext: bool,
    /// It is not ready while ingest refuses its token. An outage is no such case.
    pub health: Health,
}

pub struct Token(Reloaded<Bearer>);

impl Token {
    pub fn fixed(token: Option<&str>) -> anyhow::Result<Self> {
        let bearer = Bearer::new(token)?;
        Reloaded::new(Vec::new(), move || Ok(bearer.clone())).map(Self)
    }

    /// From the content of a token's file.
    pub fn in_content(content: &[u8]) -> anyhow::Result<Self> {
        Self::fixed(Some(&first_line(content).context("the token is empty")?))
    }

    /// The file is read again when it changes.
    pub fn in_file(path: PathBuf) -> anyhow::Result<Self> {
        Reloaded::new(vec![path.clone()], move || read_token(&path)).map(Self)
    }
}

fn read_token(path: &Path) -> anyhow::Result<Bearer> {
    const GROUP_AND_OTHERS: u32 = 0o077;
    let shown = path.display();
    let content = fs::read(path).with_context(|| format!("cannot read the token in {shown}"))?;
    ensure!(
        path.metadata()?.mode() & GROUP_AND_OTHERS == 0,
        "a job could read the token in {shown}: run `chmod 600` on it"
    );
    let token = first_line(&content);
    let token = token.with_context(|| format!("{shown} is empty: put the agent's token in it"))?;
    Bearer::new(Some(&token)).with_context(|| format!("cannot use {shown}"))
}

/// Ingest's file may be the agent's, and hold the next token above the last.
fn first_line(content: &[u8]) -> Option<String> {
    let (text, ..) = encoding_rs::UTF_8.decode(content);
    Some(text.trim().lines().next()?.trim().to_owned())
}

pub struct Uplink {
    agent: AgentName,
    url: Uri,
    channel: Channel,
    token: Token,
    answer: watch::Sender<Option<SubmitResponse>>,
    health: Health,
}

impl Uplink {
    /// Checks the settings. Nothing is sent until there is a batch.
    pub fn new(agent: AgentName, settings: UplinkSettings) -> anyhow::Result<Self> {
        let channel = settings
            .client
            .channel(&settings.url, settings.allow_plaintext);
        Ok(Self {
            agent,
            channel: channel.context("cannot use --ingest")?,
            url: settings.url,
            token: settings.token,
            answer: watch::Sender::new(None),
            health: settings.health,
        })
    }

    /// Ingest's latest, which names the token and the installation's rules.
    pub fn answer(&self) -> watch::Receiver<Option<SubmitResponse>> {
        self.answer.subscribe()
    }

    /// Asks once whether ingest would take this agent's batches.
    pub async fn check(&self) -> anyhow::Result<()> {
        let Err(status) = self.submit(Vec::new()).await else {
            return Ok(());
        };
        let (url, cause) = (&self.url, visible(&client::cause(&status)));
        match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => {
                bail!("ingest at {url} refuses the token: {cause}")
            }
            Code::Unimplemented => bail!("{url} is not ingest, whose port is 7410 by default"),
            _ => bail!("cannot reach ingest at {url}: {cause}"),
        }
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
        let mut backoff = FIRST_RETRY;
        while !spool.borrow().is_empty() {
            let (positions, envelopes): (Vec<_>, Vec<_>) =
                spool.borrow_mut().oldest(REQUEST_BYTES).into_iter().unzip();
            if envelopes.is_empty() {
                sleep(FIRST_RETRY).await;
                continue;
            }
            match self.submit(envelopes).await {
                Ok(rejections) => {
                    for rejection in &rejections {
                        tracing::error!(reason = rejection.reason, "ingest refused a batch");
                        counter!("runprint_agent_batches_dropped_total", "reason" => "refused")
                            .increment(1);
                    }
                    let taken = positions.len().saturating_sub(rejections.len());
                    counter!("runprint_agent_batches_sent_total").increment(taken as u64);
                    for position in positions {
                        spool.borrow_mut().remove(position);
                    }
                    self.health.report("token", None);
                    backoff = FIRST_RETRY;
                }
                Err(status) => {
                    // At random, so that a fleet does not come back from an outage in step.
                    let wait = pushback(&status)
                        .unwrap_or_else(|| rand::random_range(backoff / 2..=backoff));
                    self.note_failure(&status, wait);
                    sleep(wait).await;
                    backoff = (backoff * 2).min(LONGEST_RETRY);
                }
            }
        }
    }

    async fn submit(&self, envelopes: Vec<Envelope>) -> Result<Vec<Rejection>, Status> {
        let bearer = self.token.0.current();
        let mut client = IngestServiceClient::with_interceptor(self.channel.clone(), bearer);
        let request = SubmitRequest {
            agent: self.agent.to_string(),
            envelopes,
        };
        let answer = timeout(TIMEOUT, client.submit(request)).await;
        let answer = answer.map_err(|_| Status::deadline_exceeded("ingest did not answer"))?;
        let answer = answer?.into_inner();
        self.answer.send_replace(Some(answer.clone()));
        Ok(answer.rejections)
    }

    fn note_failure(&self, status: &Status, wait: Duration) {
        let (code, reason) = (status.code(), client::cause(status));
        tracing::warn!(?code, reason, ?wait, "cannot send to ingest");
        counter!("runprint_agent_uplink_failures_total", "code" => format!("{code:?}"))
            .increment(1);
        if matches!(code, Code::Unauthenticated | Code::PermissionDenied) {
            self.health.report("token", Some(reason));
        }
    }
}

/// The wait that a rate limit asks for.
fn pushback(status: &Status) -> Option<Duration> {
    let asked = status.metadata().get("grpc-retry-pushback-ms")?;
    let asked = Duration::from_millis(asked.to_str().ok()?.parse().ok()?);
    Some(asked.clamp(FIRST_RETRY, LONGEST_RETRY))
}
