//! GitHub's word on who may see a repository. `None` always means that it gave none.

use std::time::Duration;

use runprint_github::{Client, Error, Permission, RepoName, Visibility};
use runprint_store::github::RepoId;

use super::{User, cache::Cache};

/// A visitor is waiting.
const PATIENCE: Duration = Duration::from_secs(8);

pub struct Authority {
    repositories: Cache<(u64, RepoName), Option<Visibility>>,
    roles: Cache<(u64, u64), Permission>,
}

impl Authority {
    pub fn new(life: Duration) -> Self {
        Self {
            repositories: Cache::new(life),
            roles: Cache::new(life),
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
        let found = self.repositories.get((id.id, name.clone()), ask).await?;
        found.filter(|found| found.id == id.id)
    }

    pub async fn role(
        &self,
        github: &Client,
        repo: &Visibility,
        user: &User,
    ) -> Option<Permission> {
        let api = github.repository(repo.name.clone());
        let ask = answer(&repo.name, api.permission(&user.login, user.id));
        self.roles.get((repo.id, user.id), ask).await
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
