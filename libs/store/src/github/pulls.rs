//! Repositories and pull requests as the commenter last saw them.

use runprint_model::CommitSha;
use sqlx::Row;

use super::TaskLease;
use crate::{RepoId, Store, StoreError};

/// A repository in which GitHub has confirmed a recorded job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KnownRepository {
    pub name: String,
    /// When the first run with a recorded job was made.
    pub first_run_ms: i64,
    pub last_recorded_ms: i64,
    /// The latest update of a pull request that a sweep has seen; 0 before the first.
    pub swept_ms: i64,
    /// When the latest run was made that a sweep has seen; 0 before the first.
    pub runs_swept_ms: i64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KnownPull {
    pub number: u64,
    pub head: CommitSha,
    pub is_open: bool,
    pub updated_ms: i64,
    /// What the commenter keeps between two looks. Empty before the first.
    pub memory: Vec<u8>,
}

macro_rules! insert_pull {
    ($on_conflict:literal) => {
        concat!(
            "INSERT INTO pull_requests
                (github_host, repository_id, number, head_sha, is_open, updated_ms, memory)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (github_host, repository_id, number) DO ",
            $on_conflict
        )
    };
}

impl Store {
    pub async fn repository(&self, repo: &RepoId) -> Result<Option<KnownRepository>, StoreError> {
        let sql =
            "SELECT name, first_run_ms, last_recorded_ms, swept_ms, runs_swept_ms FROM repositories
            WHERE github_host = $1 AND repository_id = $2";
        let Some(row) = repo.query(sql).fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        Ok(Some(KnownRepository {
            name: row.try_get("name")?,
            first_run_ms: row.try_get("first_run_ms")?,
            last_recorded_ms: row.try_get("last_recorded_ms")?,
            swept_ms: row.try_get("swept_ms")?,
            runs_swept_ms: row.try_get("runs_swept_ms")?,
        }))
    }

    /// Notes that a job of a run made at `run_ms` is recorded.
    pub async fn note_recording(
        &self,
        repo: &RepoId,
        name: &str,
        run_ms: i64,
        now_ms: i64,
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO repositories
                (github_host, repository_id, name, first_run_ms, last_recorded_ms, swept_ms)
            VALUES ($1, $2, $3, $4, $5, 0)
            ON CONFLICT (github_host, repository_id) DO UPDATE SET name = $3, last_recorded_ms = $5";
        let query = repo.query(sql).bind(name).bind(run_ms).bind(now_ms);
        query.execute(&self.pool).await?;
        Ok(())
    }

    pub async fn note_sweep(
        &self,
        repo: &RepoId,
        swept_ms: i64,
        runs_swept_ms: i64,
    ) -> Result<(), StoreError> {
        let sql = "UPDATE repositories SET swept_ms = $3, runs_swept_ms = $4
            WHERE github_host = $1 AND repository_id = $2";
        repo.query(sql)
            .bind(swept_ms)
            .bind(runs_swept_ms)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn pull(&self, repo: &RepoId, number: u64) -> Result<Option<KnownPull>, StoreError> {
        let sql = "SELECT head_sha, is_open, updated_ms, memory FROM pull_requests
            WHERE github_host = $1 AND repository_id = $2 AND number = $3";
        let query = repo.query(sql).bind(number.cast_signed());
        let Some(row) = query.fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        Ok(Some(KnownPull {
            number,
            head: row.try_get::<&str, _>("head_sha")?.parse()?,
            is_open: row.try_get::<i64, _>("is_open")? != 0,
            updated_ms: row.try_get("updated_ms")?,
            memory: row.try_get("memory")?,
        }))
    }

    /// The numbers of the pull requests whose head this is.
    pub async fn pulls_at(&self, repo: &RepoId, head: &CommitSha) -> Result<Vec<u64>, StoreError> {
        let sql = "SELECT number FROM pull_requests
            WHERE github_host = $1 AND repository_id = $2 AND head_sha = $3";
        let query = repo.query(sql).bind(head.as_str());
        let rows = query.fetch_all(&self.pool).await?;
        let number = |row: &_| Ok(Row::try_get::<i64, _>(row, 0)?.cast_unsigned());
        rows.iter().map(number).collect()
    }

    /// Notes that somebody wants the check runs of this head written again.
    pub async fn ask_for_recheck(&self, repo: &RepoId, head: &CommitSha) -> Result<(), StoreError> {
        let sql = "UPDATE pull_requests SET rechecks = rechecks + 1
            WHERE github_host = $1 AND repository_id = $2 AND head_sha = $3";
        repo.query(sql)
            .bind(head.as_str())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// How often that was asked of the pull request.
    pub async fn rechecks(&self, repo: &RepoId, number: u64) -> Result<i64, StoreError> {
        let sql = "SELECT rechecks FROM pull_requests
            WHERE github_host = $1 AND repository_id = $2 AND number = $3";
        let query = repo.query(sql).bind(number.cast_signed());
        let row = query.fetch_optional(&self.pool).await?;
        Ok(row.map_or(Ok(0), |row| row.try_get(0))?)
    }

    /// Stores it, unless the task's lease has passed to another replica.
    pub async fn put_pull(&self, lease: &TaskLease, pull: &KnownPull) -> Result<(), StoreError> {
        let sql =
            insert_pull!("UPDATE SET head_sha = $4, is_open = $5, updated_ms = $6, memory = $7");
        self.write_pull(lease, pull, sql).await
    }

    /// As [`Self::put_pull`], but leaves one that is known as it is.
    pub async fn add_pull(&self, lease: &TaskLease, pull: &KnownPull) -> Result<(), StoreError> {
        self.write_pull(lease, pull, insert_pull!("NOTHING")).await
    }

    async fn write_pull(
        &self,
        lease: &TaskLease,
        pull: &KnownPull,
        sql: &'static str,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin().await?;
        lease.hold(&mut transaction).await?;
        (lease.repo.query(sql))
            .bind(pull.number.cast_signed())
            .bind(pull.head.as_str())
            .bind(i64::from(pull.is_open))
            .bind(pull.updated_ms)
            .bind(pull.memory.clone())
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }
}
