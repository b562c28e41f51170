//! Turns GitHub's webhooks into tasks.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::to_bytes,
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode},
    routing::post,
};
use runprint_github::webhook::{self, Secret, Subject, Trigger};
use runprint_store::{RepoId, StoreError, github::Task};
use tokio::{sync::Semaphore, time::timeout};

use crate::Commenter;

pub(crate) const PATH: &str = "/github/webhook";
const SIGNATURE: &str = "x-hub-signature-256";
/// Far above the events that are subscribed to, whose longest text is 256 KiB.
const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_DELIVERIES_AT_ONCE: usize = 64;
/// GitHub waits no longer.
const DEADLINE: Duration = Duration::from_secs(10);

impl Commenter {
    /// Takes deliveries at `POST /github/webhook`.
    pub fn webhook_router(self: Arc<Self>, secret: Secret) -> Router {
        let room = Arc::new(Semaphore::new(MAX_DELIVERIES_AT_ONCE));
        let handle = move |request: Request| async move {
            let receive = async {
                let (parts, body) = request.into_parts();
                if !parts.headers.contains_key(SIGNATURE) {
                    return self.receive_webhook(&secret, &parts.headers, &[]).await;
                }
                let _room = room.acquire().await;
                match to_bytes(body, MAX_BODY_BYTES).await {
                    Ok(body) => self.receive_webhook(&secret, &parts.headers, &body).await,
                    Err(_) => answer(StatusCode::PAYLOAD_TOO_LARGE, "the limit is 4 MiB"),
                }
            };
            let late = |_| answer(StatusCode::REQUEST_TIMEOUT, "it took too long");
            timeout(DEADLINE, receive).await.unwrap_or_else(late)
        };
        Router::new().route(PATH, post(handle))
    }

    /// Answers with success only once what the delivery wakes is stored.
    pub async fn receive_webhook(
        &self,
        secret: &Secret,
        headers: &HeaderMap,
        body: &[u8],
    ) -> (StatusCode, String) {
        let signature = headers.get(SIGNATURE).map(HeaderValue::as_bytes);
        if !signature.is_some_and(|signature| secret.signed(body, signature)) {
            return answer(
                StatusCode::UNAUTHORIZED,
                "the signature is missing or wrong",
            );
        }
        let Some(Ok(event)) = headers.get("x-github-event").map(HeaderValue::to_str) else {
            return answer(StatusCode::BAD_REQUEST, "X-GitHub-Event is missing");
        };
        let woken = match webhook::read(event, body) {
            Ok(Some(trigger)) => self.wake_for(trigger).await,
            Ok(None) => Ok(()),
            Err(malformed) => return answer(StatusCode::BAD_REQUEST, &malformed.to_string()),
        };
        if let Err(error) = woken {
            tracing::warn!(%error, "cannot store a webhook");
            return answer(StatusCode::SERVICE_UNAVAILABLE, "it could not be stored");
        }
        self.woken.notify_one();
        answer(StatusCode::ACCEPTED, "accepted")
    }

    async fn wake_for(&self, trigger: Trigger) -> Result<(), StoreError> {
        let repo = RepoId {
            host: self.host().to_owned(),
            id: trigger.repository_id,
        };
        if self.store.repository(&repo).await?.is_none() {
            return Ok(());
        }
        let mut tasks = Vec::new();
        match trigger.subject {
            Subject::PullRequest(number) => tasks.push(Task::PullRequest(number)),
            Subject::Comment(number) => {
                let known = self.store.pull(&repo, number).await?;
                tasks.extend(known.map(|_| Task::PullRequest(number)));
            }
            Subject::Run { id, head } => {
                let pulls = self.store.pulls_at(&repo, &head).await?;
                tasks.extend(pulls.into_iter().map(Task::PullRequest));
                tasks.push(Task::Run(id));
            }
            Subject::Recheck(head) => {
                self.store.ask_for_recheck(&repo, &head).await?;
                let pulls = self.store.pulls_at(&repo, &head).await?;
                tasks.extend(pulls.into_iter().map(Task::PullRequest));
            }
        }
        for task in tasks {
            self.store.wake(&repo, task, self.now_ms()).await?;
        }
        Ok(())
    }
}

fn answer(status: StatusCode, text: &str) -> (StatusCode, String) {
    let code = status.as_str().to_owned();
    metrics::counter!("runprint_commenter_webhooks_total", "status" => code).increment(1);
    (status, format!("{text}\n"))
}
