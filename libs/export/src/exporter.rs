//! Keeps each outlet up to date. One replica at a time sends, and notes in the store how far it came.

use std::{convert::Infallible, time::Duration};

use metrics::{counter, gauge};
use reqwest::StatusCode;
use runprint_model::{
    BaseUrl,
    time::from_instant,
    v1::{self, AlertEvent, AlertedJob, alert_event::Change},
};
use runprint_render::alert::summary;
use runprint_store::{
    Store, StoreError,
    search::{Filter, Scope},
};
use uuid::Uuid;

use crate::{
    endpoint::{Endpoint, SendError},
    otlp, webhook,
};

const POLL: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(1);
/// How long an outlet waits for a replica that died. Longer than a request can take.
const HOLD_MS: i64 = 20_000;
const _: () = assert!(crate::endpoint::TIMEOUT.as_millis() < HOLD_MS as u128);

#[derive(Clone)]
pub enum Outlet {
    Webhook { endpoint: Endpoint, secret: String },
    Slack(Endpoint),
    OtlpAlerts(Endpoint),
    OtlpProfiles(Endpoint),
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Send(#[from] SendError),
    #[error("another replica has taken the outlet over")]
    TakenOver,
}

impl Outlet {
    /// Both of a collector's outlets.
    pub fn otlp(endpoint: Endpoint) -> [Self; 2] {
        let endpoint = endpoint.ending_in("/v1/logs");
        [
            Self::OtlpAlerts(endpoint.clone()),
            Self::OtlpProfiles(endpoint),
        ]
    }

    /// Its position is stored under this.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Webhook { .. } => "webhook",
            Self::Slack(_) => "slack",
            Self::OtlpAlerts(_) => "otlp-alerts",
            Self::OtlpProfiles(_) => "otlp-profiles",
        }
    }

    /// Sends a made-up event. `None` for an outlet that takes no events.
    pub async fn test(&self) -> Option<Result<(), SendError>> {
        if matches!(self, Self::OtlpProfiles(_)) {
            return None;
        }
        Some(self.tell(&sample()).await)
    }

    async fn tell(&self, event: &AlertEvent) -> Result<(), SendError> {
        match self {
            Self::Webhook { endpoint, secret } => webhook::signed(endpoint, secret, event).await,
            Self::Slack(endpoint) => webhook::slack(endpoint, event).await,
            Self::OtlpAlerts(endpoint) | Self::OtlpProfiles(endpoint) => {
                endpoint.post(otlp::of_event(event), &[]).await
            }
        }
    }
}

pub struct Exporter {
    store: Store,
    outlets: Vec<Outlet>,
    pages: Option<BaseUrl>,
    holder: String,
}

impl Exporter {
    /// An outlet that has never been used begins with what happens from now on.
    pub async fn open(
        store: Store,
        outlets: Vec<Outlet>,
        pages: Option<BaseUrl>,
    ) -> Result<Self, StoreError> {
        for outlet in &outlets {
            let latest = match outlet {
                Outlet::OtlpProfiles(_) => store.settled_landing(0).await?,
                _ => store.latest_alert_event().await?,
            };
            store.open_outlet(outlet.name(), latest).await?;
        }
        let holder = Uuid::new_v4().to_string();
        Ok(Self {
            store,
            outlets,
            pages,
            holder,
        })
    }

    /// It may be dropped at any time. What was being sent is then sent again.
    pub async fn run(&self) {
        futures::future::join_all(self.outlets.iter().map(|it| self.keep_up(it))).await;
    }

    async fn keep_up(&self, outlet: &Outlet) -> Infallible {
        let (name, mut pause) = (outlet.name(), POLL);
        loop {
            let outcome = self.send_next(outlet).await;
            gauge!("runprint_export_failing", "outlet" => name).set(u8::from(outcome.is_err()));
            pause = match outcome {
                Ok(true) => Duration::ZERO,
                Ok(false) => POLL,
                Err(error) => {
                    tracing::warn!(outlet = name, %error, "cannot deliver, and will try again");
                    (pause * 2).clamp(POLL, LONGEST_RETRY)
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// False if there was nothing to send, or another replica is sending it.
    async fn send_next(&self, outlet: &Outlet) -> Result<bool, Error> {
        let (store, name) = (&self.store, outlet.name());
        let position = store.outlet_position(name).await?.unwrap_or(0);
        let (number, sent) = if let Outlet::OtlpProfiles(endpoint) = outlet {
            let Some((number, requests)) = self.next_profile(position).await? else {
                return Ok(false);
            };
            if !self.hold(name, position).await? {
                return Ok(false);
            }
            (
                number,
                self.post_all(endpoint, requests, (name, position)).await,
            )
        } else {
            let Some((number, mut event)) = store.next_alert_event(position).await? else {
                return Ok(false);
            };
            if !self.hold(name, position).await? {
                return Ok(false);
            }
            event.summary = summary(event.job.as_ref());
            event.url = (self.pages.as_ref())
                .map(|url| format!("{url}/alerts/{}", event.alert_id))
                .unwrap_or_default();
            (number, outlet.tell(&event).await.map_err(Error::from))
        };
        let reached = if sent.is_ok() { number } else { position };
        store.release_outlet(name, &self.holder, reached).await?;
        sent?;
        counter!("runprint_export_delivered_total", "outlet" => name).increment(1);
        Ok(true)
    }

    async fn hold(&self, name: &str, position: i64) -> Result<bool, StoreError> {
        self.store
            .hold_outlet(name, &self.holder, position, HOLD_MS)
            .await
    }

    async fn next_profile(&self, after: i64) -> Result<Option<(i64, Vec<String>)>, StoreError> {
        let numbers = after + 1..=self.store.settled_landing(after).await?;
        let (scope, filter) = (Scope::default(), Filter::default());
        let Some(landing) = self
            .store
            .landings(&scope, &filter, numbers, 1)
            .await?
            .pop()
        else {
            return Ok(None);
        };
        let profile = self.store.profile(landing.profile.id.parse()?).await?;
        let requests = profile.map(|it| otlp::of_profile(&it, &landing.profile));
        Ok(Some((landing.number, requests.unwrap_or_default())))
    }

    /// OTLP forbids a retry of what a collector calls malformed, and one job must not hold up the rest.
    async fn post_all(
        &self,
        endpoint: &Endpoint,
        requests: Vec<String>,
        (name, position): (&'static str, i64),
    ) -> Result<(), Error> {
        for (place, request) in requests.into_iter().enumerate() {
            if place > 0 && !self.hold(name, position).await? {
                return Err(Error::TakenOver);
            }
            match endpoint.post(request, &[]).await {
                Err(SendError::Refused(
                    status @ (StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE),
                )) => {
                    tracing::warn!(%status, "the collector refused part of a profile for good");
                    counter!("runprint_export_refused_total", "outlet" => name).increment(1);
                }
                sent => sent?,
            }
        }
        Ok(())
    }
}

fn sample() -> AlertEvent {
    let did = v1::Activity {
        kind: v1::ActivityKind::Contacted.into(),
        destination: "example.org".to_owned(),
        program: "curl".to_owned(),
        chain: vec!["curl".to_owned()],
        ..v1::Activity::default()
    };
    let run = v1::Run {
        repository: "example/test".to_owned(),
        workflow: "Test".to_owned(),
        job: "test".to_owned(),
        event: "schedule".to_owned(),
        git_ref: "refs/heads/main".to_owned(),
        commit_sha: "0".repeat(40),
        ..v1::Run::default()
    };
    let time = Some(from_instant(jiff::Timestamp::now()));
    let job = Some(AlertedJob {
        kind: v1::AlertKind::NewActivity.into(),
        run: Some(run),
        time,
        activities: vec![v1::Difference {
            activity: Some(did),
            ..v1::Difference::default()
        }],
        activity_count: 1,
        ..AlertedJob::default()
    });
    AlertEvent {
        id: Uuid::new_v4().to_string(),
        change: Change::Test.into(),
        time,
        alert_id: "0".repeat(16),
        summary: summary(job.as_ref()),
        job,
        ..AlertEvent::default()
    }
}
