//! What the commenter learns from GitHub and decides: confirmations, baselines and reviews,
//! and its own queue of work. Callers give the time, in milliseconds since 1970.

mod baselines;
mod confirmations;
mod pulls;
mod reviews;
mod step_names;
mod tasks;
pub mod walkthroughs;

use sqlx::{Any, any::AnyArguments, query::Query};

pub use self::{
    baselines::Record,
    confirmations::{Finding, Place},
    pulls::{KnownPull, KnownRepository},
    tasks::{Task, TaskLease},
};
pub(crate) use confirmations::forget_step_names;

/// A repository. Unlike its name, this never changes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RepoId {
    /// As [`crate::github_host`] gives it.
    pub host: String,
    pub id: u64,
}

impl RepoId {
    /// A query whose `$1` and `$2` are this repository.
    fn query(&self, sql: &'static str) -> Query<'static, Any, AnyArguments> {
        let query = sqlx::query(sql).bind(self.host.clone());
        query.bind(self.id.cast_signed())
    }
}
