//! A pull request that has a walkthrough, and the order of changes to it.

use sqlx::{Any, AnyConnection, Row, Transaction};

use crate::{RepoId, Store, StoreError, github::Task};

/// A pull request that has a walkthrough.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExplainedPull {
    pub(super) id: i64,
    pub repo: RepoId,
    pub number: u64,
    /// Differs after any change to its walkthroughs, marks or threads.
    pub version: i64,
    /// Set once it is frozen.
    pub merged_head: Option<String>,
}

/// Why a change was not made.
#[derive(Debug, thiserror::Error)]
pub enum Unchanged {
    #[error("the pull request is merged, so its walkthroughs are frozen")]
    Frozen,
    #[error("{0}")]
    Full(String),
    #[error("that thread or draft is gone")]
    Gone,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<sqlx::Error> for Unchanged {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

impl Store {
    pub async fn explained_pull(
        &self,
        repo: &RepoId,
        number: u64,
    ) -> Result<Option<ExplainedPull>, StoreError> {
        let sql = "SELECT id, version, merged_head FROM explained_pulls
            WHERE github_host = $1 AND repository_id = $2 AND number = $3";
        let query = repo.query(sql).bind(number.cast_signed());
        let Some(row) = query.fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        let merged_head: String = row.try_get("merged_head")?;
        Ok(Some(ExplainedPull {
            id: row.try_get("id")?,
            repo: repo.clone(),
            number,
            version: row.try_get("version")?,
            merged_head: Some(merged_head).filter(|head| !head.is_empty()),
        }))
    }

    /// From now on nothing of it changes. A draft stays, for its writer alone to read.
    pub async fn freeze_walkthroughs(
        &self,
        pull: &ExplainedPull,
        merged_head: &str,
        merged_ms: i64,
    ) -> Result<(), StoreError> {
        let sql = "UPDATE explained_pulls SET version = version + 1, merged_ms = $2,
            merged_head = $3 WHERE id = $1 AND merged_head = ''";
        let query = sqlx::query(sql).bind(pull.id).bind(merged_ms);
        query.bind(merged_head).execute(&self.pool).await?;
        Ok(())
    }

    /// A transaction that is the pull request's only writer.
    pub(super) async fn change(
        &self,
        pull: &ExplainedPull,
    ) -> Result<Transaction<'static, Any>, Unchanged> {
        let mut transaction = self.begin().await?;
        let sql = "UPDATE explained_pulls SET version = version + 1
            WHERE id = $1 AND merged_head = ''";
        let query = sqlx::query(sql).bind(pull.id);
        match query.execute(&mut *transaction).await?.rows_affected() {
            0 => Err(Unchanged::Frozen),
            _ => Ok(transaction),
        }
    }
}

/// Commits a change that a check run may depend on, together with the commenter's task.
pub(super) async fn announce(
    mut transaction: Transaction<'static, Any>,
    repo: &RepoId,
    number: u64,
) -> Result<(), Unchanged> {
    // Due at once, whatever the commenter's clock says.
    let wake = Task::PullRequest(number).wake(repo, 0);
    wake.execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

pub(super) async fn delete_empty(
    connection: &mut AnyConnection,
    pull: &ExplainedPull,
) -> Result<(), sqlx::Error> {
    let sql = "DELETE FROM walkthrough_threads WHERE pull_id = $1
        AND id NOT IN (SELECT thread_id FROM walkthrough_comments WHERE pull_id = $1)";
    let deleted = sqlx::query(sql).bind(pull.id).execute(connection).await;
    deleted.map(drop)
}
