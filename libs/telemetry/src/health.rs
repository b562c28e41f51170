//! Whether a process is ready: it has started, and what it needs answers.

use std::{
    collections::BTreeSet,
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::http::StatusCode;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

const PROBE_INTERVAL: Duration = Duration::from_secs(3);
const PROBE_DEADLINE: Duration = Duration::from_secs(5);
/// So that the election of a partition's leader does not take every replica out at once.
const FAILURES_IN_A_ROW: u32 = 3;

/// A handle that is cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct Health {
    started: watch::Sender<bool>,
    failing: Arc<Mutex<BTreeSet<&'static str>>>,
}

impl Health {
    /// Also tells systemd, if that is waiting to hear.
    pub fn set_started(&self) {
        self.started.send_replace(true);
        if let Err(error) = sd_notify::notify(false, &[sd_notify::NotifyState::Ready]) {
            tracing::warn!(%error, "cannot tell systemd that this process is ready");
        }
    }

    pub async fn started(&self) {
        // It fails only when every sender is gone, and `self` is one.
        let _ = self.started.subscribe().wait_for(|started| *started).await;
    }

    /// From now on, the process is not ready while `probe` keeps failing.
    pub fn depend_on<F, T, E>(&self, name: &'static str, probe: impl Fn() -> F + Send + 'static)
    where
        F: Future<Output = Result<T, E>> + Send,
        E: Display,
    {
        let health = self.clone();
        tokio::spawn(async move {
            let mut failures = 0_u32;
            loop {
                let failure = match timeout(PROBE_DEADLINE, probe()).await {
                    Ok(outcome) => outcome.err().map(|error| error.to_string()),
                    Err(late) => Some(late.to_string()),
                };
                failures = failure.as_ref().map_or(0, |_| failures.saturating_add(1));
                health.report(name, failure.filter(|_| failures >= FAILURES_IN_A_ROW));
                sleep(PROBE_INTERVAL).await;
            }
        });
    }

    /// The process is not ready while the last word on any name is a failure.
    pub fn report(&self, name: &'static str, failure: Option<String>) {
        let is_up = u8::from(failure.is_none());
        metrics::gauge!("runprint_dependency_up", "dependency" => name).set(is_up);
        match failure {
            Some(error) if self.failing().insert(name) => {
                tracing::error!(dependency = name, error, "not ready");
            }
            None if self.failing().remove(name) => {
                tracing::info!(dependency = name, "it works again");
            }
            _ => {}
        }
    }

    pub fn is_ready(&self) -> bool {
        self.answer().0 == StatusCode::OK
    }

    fn failing(&self) -> MutexGuard<'_, BTreeSet<&'static str>> {
        let names = self.failing.lock();
        names.unwrap_or_else(PoisonError::into_inner)
    }

    /// The causes are in the log, since anybody may ask.
    pub(crate) fn answer(&self) -> (StatusCode, String) {
        let unready = |why| (StatusCode::SERVICE_UNAVAILABLE, why);
        if !*self.started.borrow() {
            return unready("starting\n".to_owned());
        }
        let names: Vec<_> = self.failing().iter().copied().collect();
        if names.is_empty() {
            return (StatusCode::OK, "ready\n".to_owned());
        }
        unready(format!("failing: {}\n", names.join(", ")))
    }
}
