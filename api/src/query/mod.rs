//! The Query service. [`Query`] answers for one reader, and knows nothing of the transport
//! but its status codes.

mod compare;
mod grpc;
mod paging;
mod profiles;
mod request;
mod review;
mod watch;

use std::{sync::Arc, time::Duration};

use runprint_model::v1::Profile;
use runprint_review::search::text_key;
use runprint_store::{Store, StoreError, search::Repositories};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::Status;

pub use self::grpc::routes;
use crate::access::Reader;

/// Half of the store's connections, which in `serve` the profiler needs too.
const CONCURRENT_QUERIES: usize = 4;
const BACKLOG_RETRY: Duration = Duration::from_secs(5);

/// A handle that is cheap to clone.
#[derive(Clone)]
pub struct Query {
    store: Store,
    turns: Arc<Semaphore>,
    watches: Arc<watch::Watches>,
}

impl Query {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            turns: Arc::new(Semaphore::new(CONCURRENT_QUERIES)),
            watches: Arc::default(),
        }
    }

    /// Indexes what an earlier release stored, and then waits for the end.
    pub async fn index_backlog(self, shutdown: CancellationToken) {
        let work = async {
            let mut had_backlog = false;
            loop {
                match self.store.index_backlog().await {
                    Ok(true) if had_backlog => {}
                    Ok(true) => {
                        tracing::info!("indexing profiles from before an upgrade");
                        had_backlog = true;
                    }
                    Ok(false) => break,
                    Err(error) => {
                        tracing::warn!(%error, "cannot index profiles");
                        tokio::time::sleep(BACKLOG_RETRY).await;
                    }
                }
            }
            if had_backlog {
                tracing::info!("every profile is indexed");
            }
        };
        shutdown.run_until_cancelled(work).await;
        shutdown.cancelled().await;
    }

    /// The one that a request names or, if it names none, all that the reader may see.
    async fn repositories(&self, reader: &Reader, asked: &str) -> Result<Repositories, Status> {
        if !asked.is_empty() {
            let name = request::repository(reader, asked)?;
            return Ok(Repositories::Named(vec![name.to_owned()]));
        }
        if reader.reads_everything() {
            return Ok(Repositories::All);
        }
        let mut names = self.store.repository_names().await.map_err(failure)?;
        names.retain(|name| reader.may_read(name));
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
#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn failure(error: StoreError) -> Status {
    let status = match error {
        StoreError::Indexing => return Status::unavailable(error.to_string()),
        StoreError::Database(_) => Status::unavailable("the database is unavailable"),
        _ => Status::internal("what is stored cannot be read"),
    };
    tracing::error!(%error, "cannot read from the store");
    status
}
