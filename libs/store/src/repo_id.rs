//! What names a repository.

use sqlx::{Any, any::AnyArguments, query::Query};

/// A repository. Unlike its name, this never changes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RepoId {
    /// As [`crate::github_host`] gives it.
    pub host: String,
    pub id: u64,
}

impl RepoId {
    /// A query whose `$1` and `$2` are this repository.
    pub(crate) fn query(&self, sql: &'static str) -> Query<'static, Any, AnyArguments> {
        let query = sqlx::query(sql).bind(self.host.clone());
        query.bind(self.id.cast_signed())
    }
}
