//! Walkthroughs: the gRPC service that takes them from authors, and the page that reviewers read.
//!
//! Both ask [`crate::web::Visitor`] who may see a repository, and how much of it.

mod apply;
mod load;
mod page;
mod revision;
mod service;

pub use page::{grammar_notices, routes as pages};
pub use service::add_service;
use tokio::sync::Semaphore;

use crate::web::Failure;

/// A turn is held by the work and not by its request, which a deadline may end first.
static THREADS: Semaphore = Semaphore::const_new(8);

/// For work that would hold up other requests: a diff may have megabytes.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let turn = THREADS.acquire().await;
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await.map_err(|_| Failure::Unavailable)
}
