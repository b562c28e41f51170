//! Work that keeps a core busy and may hold hundreds of megabytes, such as a large report.
//!
//! No repository gets all the turns, so its jobs cannot keep the others' pages waiting.

use std::sync::{Arc, LazyLock};

use moka::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

const TURNS: usize = 6;
const TURNS_OF_A_REPOSITORY: usize = 2;
const MAX_REPOSITORIES: u64 = 10_000;

static ALL: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(TURNS)));
static BY_REPOSITORY: LazyLock<Cache<String, Arc<Semaphore>>> =
    LazyLock::new(|| Cache::new(MAX_REPOSITORIES));

/// Take it before loading what the work is about.
pub struct Turn(#[expect(dead_code, reason = "they are only held")] [OwnedSemaphorePermit; 2]);

/// Whether anybody still waits for the result. Work asks between its parts.
#[derive(Default)]
pub struct Wanted(CancellationToken);

#[derive(Debug, thiserror::Error)]
#[error("the work was given up")]
pub struct GivenUp;

impl Wanted {
    pub fn is_still(&self) -> bool {
        !self.0.is_cancelled()
    }

    pub fn check(&self) -> Result<(), GivenUp> {
        self.is_still().then_some(()).ok_or(GivenUp)
    }
}

impl Turn {
    pub async fn of(repository: &str) -> Self {
        let new = || Arc::new(Semaphore::new(TURNS_OF_A_REPOSITORY));
        let own = BY_REPOSITORY.get_with(repository.to_ascii_lowercase(), new);
        let take = async |turns: Arc<Semaphore>| turns.acquire_owned().await.expect("never closed");
        Self([take(own).await, take(ALL.clone()).await])
    }

    /// On a thread of its own. The turn ends with the work, which is no longer wanted once this
    /// future is dropped.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Wanted) -> Result<T, GivenUp> + Send + 'static,
    ) -> Result<T, GivenUp> {
        let request = CancellationToken::new();
        let (wanted, _alive) = (Wanted(request.clone()), request.drop_guard());
        let done = tokio::task::spawn_blocking(move || {
            let _turn = self;
            let outcome = wanted.check().and_then(|()| work(&wanted));
            if !wanted.is_still() {
                metrics::counter!("runprint_api_abandoned_total").increment(1);
            }
            outcome
        });
        done.await.map_err(|_| GivenUp)?
    }
}

/// For work in one piece, on what is loaded already.
pub async fn off_thread<T: Send + 'static>(
    repository: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, GivenUp> {
    Turn::of(repository).await.run(|_| Ok(work())).await
}

impl From<GivenUp> for tonic::Status {
    fn from(cause: GivenUp) -> Self {
        Self::internal(cause.to_string())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn a_repository_waits_only_for_itself_and_only_for_work_that_is_wanted() {
        let endless = |wanted: &Wanted| -> Result<(), GivenUp> {
            loop {
                wanted.check()?;
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        let request =
            move |_| tokio::spawn(async move { Turn::of("a/busy").await.run(endless).await });
        let requests: Vec<_> = (0..TURNS * 2).map(request).collect();
        tokio::task::yield_now().await;
        let (short, long) = (Duration::from_millis(100), Duration::from_mins(1));
        assert!(timeout(short, Turn::of("A/Busy")).await.is_err());
        assert!(timeout(long, off_thread("a/other", || ())).await.is_ok());
        requests.iter().for_each(tokio::task::JoinHandle::abort);
        assert!(timeout(long, off_thread("a/busy", || ())).await.is_ok());
    }
}
