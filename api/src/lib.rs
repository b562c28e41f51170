//! What people and tools read from: the Query gRPC service, and the pages.

pub mod access;
pub mod query;
pub mod walkthrough;
pub mod web;

use runprint_store::Store;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

/// The `QueryService`, for anybody who can connect. Needs a runtime.
pub fn routes(store: Store) -> Routes {
    let readers = access::Readers::new(store.clone(), true);
    query::routes(query::Query::new(store), readers, CancellationToken::new())
}
