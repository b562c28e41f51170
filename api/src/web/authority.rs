//! GitHub's word on who may see a repository. `None` always means that it gave none.

use std::{
    hash::Hash,
    time::{Duration, Instant},
};

use moka::{Expiry, future::Cache};
use runprint_github::{Client, Error, Permission, RepoName, Visibility};
use runprint_store::RepoId;

/// A visitor is waiting.
pub const PATIENCE: Duration = Duration::from_secs(8);
/// A failure is kept too, so that visitors do not each wait for one.
const FAILURE_LIFE: Duration = Duration::from_secs(5);
const MAX_ANSWERS: u64 = 20_000;

/// An answer that has run out is never used, not even when GitHub gives no other.
pub struct Authority {
    repositories: Answers<(u64, RepoName), Option<Visibility>>,
    roles: Answers<(u64, u64), Permission>,
}

type Answers<K, V> = Cache<K, Option<V>>;

struct Life(Duration);

impl<K, V> Expiry<K, Option<V>> for Life {
    fn expire_after_create(&self, _: &K, answer: &Option<V>, _: Instant) -> Option<Duration> {
        Some(answer.as_ref().map_or(self.0.min(FAILURE_LIFE), |_| self.0))
    }

    fn expire_after_update(
        &self,
        key: &K,
        answer: &Option<V>,
        at: Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        self.expire_after_create(key, answer, at)
    }
}

fn cache<K, V>(life: Duration) -> Answers<K, V>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    let builder = Cache::builder().max_capacity(MAX_ANSWERS);
    builder.expire_after(Life(life)).build()
}

impl Authority {
    pub fn new(life: Duration) -> Self {
        Self {
            repositories: cache(life),
            roles: cache(life),
        }
    }

    /// `None` too if the name now leads to another repository, or to none.
    pub async fn visibility(
        &self,
        github: &Client,
        id: &RepoId,
        name: &RepoName,
    ) -> Option<Visibility> {
        if id.host != github.endpoints().host() {
            return None;
        }
        let api = github.repository(name.clone());
        let ask = answer(name, api.visibility());
        let found = self
            .repositories
            .get_with((id.id, name.clone()), ask)
            .await?;
        found.filter(|found| found.id == id.id)
    }

    pub async fn role(
        &self,
        github: &Client,
        repo: &Visibility,
        (id, login): (u64, &str),
    ) -> Option<Permission> {
        let api = github.repository(repo.name.clone());
        let ask = answer(&repo.name, api.permission(login, id));
        self.roles.get_with((repo.id, id), ask).await
    }
}

async fn answer<T>(name: &RepoName, ask: impl Future<Output = Result<T, Error>>) -> Option<T> {
    let cause = match tokio::time::timeout(PATIENCE, Box::pin(ask)).await {
        Ok(Ok(answer)) => return Some(answer),
        Ok(Err(error)) => error.to_string(),
        Err(late) => late.to_string(),
    };
    metrics::counter!("runprint_pages_access_unknown_total").increment(1);
    tracing::warn!(repository = %name, cause, "GitHub did not say who may read, so pages refuse");
    None
}
