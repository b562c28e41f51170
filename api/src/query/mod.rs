//! The Query service. [`Query`] answers for one reader, and knows nothing of the transport
//! but its status codes.

mod alerts;
mod compare;
mod grpc;
mod paging;
mod profiles;
mod request;
mod review;
mod watch;

use std::sync::Arc;

use runprint_diff::Aliases;
use runprint_model::{
    grant,
    search::text_key,
    v1::{self, Profile},
};
use runprint_store::{Store, StoreError, search::Repositories};
use tokio::{
    sync::{Mutex, Semaphore},
    time::Instant,
};
use tonic::Status;

pub use self::grpc::routes;
use crate::access::Reader;

/// Half of the store's connections, which in `serve` the profiler needs too.
const CONCURRENT_QUERIES: usize = 4;
const MAX_WATCHES: usize = 256;

/// A handle that is cheap to clone.
#[derive(Clone)]
pub struct Query {
    store: Store,
    turns: Arc<Semaphore>,
    watches: Arc<Semaphore>,
    /// The last settled landing, and when it was asked for.
    settled: Arc<Mutex<(i64, Option<Instant>)>>,
}

impl Query {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            turns: Arc::new(Semaphore::new(CONCURRENT_QUERIES)),
            watches: Arc::new(Semaphore::new(MAX_WATCHES)),
            settled: Arc::default(),
        }
    }

    /// The installation's, and any more aliases that a request asks for.
    async fn rules(&self, more_aliases: &[String]) -> Result<(v1::Rules, Aliases), Status> {
        let stored = self.store.rules().await.map_err(failure)?;
        let (rules, _) = stored.unwrap_or_default();
        let aliases = request::aliases(&rules.aliases, more_aliases)?;
        Ok((rules, aliases))
    }

    /// As [`Self::repositories`], for a question about the past. A mistyped name must not get an
    /// answer that looks clean.
    async fn known_repositories(
        &self,
        reader: &Reader,
        asked: &str,
    ) -> Result<Repositories, Status> {
        let repositories = self.repositories(reader, asked).await?;
        let is_matched = !matches!(&repositories, Repositories::Named(names) if names.is_empty());
        let is_pattern = asked.contains('*') && is_matched;
        if asked.is_empty()
            || is_pattern
            || self.store.knows_repository(asked).await.map_err(failure)?
        {
            return Ok(repositories);
        }
        Err(Status::not_found(format!(
            "no job of {asked} is stored: check the name, and that its runners have the agent"
        )))
    }

    /// Those that a request names or, if it names none, all that the reader may see.
    async fn repositories(&self, reader: &Reader, asked: &str) -> Result<Repositories, Status> {
        if !asked.is_empty() && !asked.contains('*') {
            let name = request::repository(reader, asked)?;
            return Ok(Repositories::Named(vec![name.to_owned()]));
        }
        if asked.is_empty() && reader.reads_everything() {
            return Ok(Repositories::All);
        }
        let mut names = self.store.repository_names().await.map_err(failure)?;
        let pattern =
            Vec::from_iter(Some(request::repository_pattern(asked)?).filter(|it| !it.is_empty()));
        names.retain(|name| reader.may_read(name) && grant::covers(&pattern, name));
        Ok(Repositories::Named(names))
    }

    /// Runs work that may be long when it is its turn.
    async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        let _turn = self.turns.acquire().await;
        work.await
    }
}

/// By the same name that lists and searches go by.
fn may_see(reader: &Reader, profile: &Profile) -> bool {
    let name = profile.run.as_ref().map_or("", |run| &run.repository);
    reader.may_read(&text_key(name))
}

/// The cause goes to the log, not to the caller.
fn failure(error: StoreError) -> Status {
    let status = match error {
        StoreError::TooManyKeys(_) => return request::invalid("criteria", error),
        StoreError::Database(_) => Status::unavailable("the database is unavailable"),
        _ => Status::internal("what is stored cannot be read"),
    };
    tracing::error!(%error, "cannot read from the store");
    status
}
