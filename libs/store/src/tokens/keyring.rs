//! The valid tokens and the rules in memory, kept current by one task, so that no request costs a query.

use std::{collections::HashMap, sync::Arc, time::Duration};

use runprint_model::{secret::Digest, token::Token, v1::Rules};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};

use crate::{Store, StoreError};

/// While the database answers, no token is taken for longer than this after its revocation.
pub const REVOCATION_DELAY: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_secs(1);
/// However many strangers knock, the database is asked no more often.
const LEAST_PAUSE: Duration = Duration::from_millis(100);
const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the token cannot be checked while the database is unavailable")]
pub struct Unverifiable;

#[derive(Default)]
struct Known {
    by_digest: HashMap<Digest, Arc<Token>>,
    rules: Option<Rules>,
    /// When the last read began, and the last one that succeeded.
    tried_at: Option<Instant>,
    read_at: Option<Instant>,
}

/// A handle that is cheap to clone.
#[derive(Clone)]
pub struct Keyring {
    known: watch::Receiver<Known>,
    wanted: Arc<Notify>,
    trust: Duration,
}

impl Keyring {
    /// Until `store` is ready, no token can be checked. While the database is away, tokens that
    /// were valid stay so for `outage_grace`. Needs a runtime.
    pub fn new(
        store: impl Future<Output = Store> + Send + 'static,
        outage_grace: Duration,
    ) -> Self {
        let (sender, known) = watch::channel(Known::default());
        let wanted = Arc::new(Notify::new());
        let woken = Arc::clone(&wanted);
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => {}
                () = async { follow(&store.await, &sender, &woken).await } => {}
            }
        });
        Self {
            known,
            wanted,
            trust: outage_grace.max(REVOCATION_DELAY),
        }
    }

    pub async fn find(&self, digest: Digest) -> Result<Option<Arc<Token>>, Unverifiable> {
        let pick = |known: &Known| known.by_digest.get(&digest).cloned();
        self.look_up(pick).await
    }

    pub async fn find_id(&self, id: &str) -> Result<Option<Arc<Token>>, Unverifiable> {
        let pick = |known: &Known| known.by_digest.values().find(|it| it.id == id).cloned();
        self.look_up(pick).await
    }

    /// As they were last read. `None` until then, and until a service has stored any.
    pub fn rules(&self) -> Option<Rules> {
        self.known.borrow().rules.clone()
    }

    /// A token is called unknown only after a fresh read, so a new one works at once.
    async fn look_up(
        &self,
        pick: impl Fn(&Known) -> Option<Arc<Token>>,
    ) -> Result<Option<Arc<Token>>, Unverifiable> {
        let asked_at = Some(Instant::now());
        {
            let known = self.known.borrow();
            let is_trusted = known.read_at.is_some_and(|at| at.elapsed() < self.trust);
            if let Some(token) = pick(&known).filter(|_| is_trusted) {
                return Ok(Some(token));
            }
        }
        self.wanted.notify_one();
        let mut known = self.known.clone();
        let tried = known.wait_for(|known| known.tried_at >= asked_at);
        match timeout(READ_TIMEOUT, tried).await {
            Ok(Ok(known)) if known.read_at >= asked_at => Ok(pick(&known)),
            _ => Err(Unverifiable),
        }
    }
}

async fn follow(store: &Store, known: &watch::Sender<Known>, wanted: &Notify) {
    let (mut version, mut is_failing) = (None, false);
    loop {
        let started = Some(Instant::now());
        let read = timeout(READ_TIMEOUT, read_if_changed(store, &mut version)).await;
        let read = read.unwrap_or_else(|late| Err(sqlx::Error::Io(late.into()).into()));
        match (&read, is_failing) {
            (Err(error), false) => tracing::warn!(%error, "cannot read the tokens"),
            (Ok(_), true) => tracing::info!("the tokens can be read again"),
            _ => {}
        }
        is_failing = read.is_err();
        known.send_modify(|known| {
            known.tried_at = started;
            if let Ok(changed) = read {
                known.read_at = started;
                if let Some((tokens, rules)) = changed {
                    known.rules = rules;
                    let shared = |(digest, token)| (digest, Arc::new(token));
                    known.by_digest = tokens.into_iter().map(shared).collect();
                }
            }
        });
        if is_failing {
            // What comes back may be a restored backup, whose versions count anew.
            version = None;
        }
        sleep(LEAST_PAUSE).await;
        let _ = timeout(POLL, wanted.notified()).await;
    }
}

async fn read_if_changed(
    store: &Store,
    version: &mut Option<i64>,
) -> Result<Option<(Vec<(Digest, Token)>, Option<Rules>)>, StoreError> {
    let current = Some(store.tokens_version().await?);
    if current == *version {
        return Ok(None);
    }
    let tokens = store.valid_tokens().await?;
    let rules = store.rules().await?.map(|(rules, _)| rules);
    *version = current;
    Ok(Some((tokens, rules)))
}
