//! Deletes what is old, and keeps what is still in use. Any number of replicas may do so at once.
//!
//! Each call does a bounded amount in one short transaction, since SQLite has one writer.

use runprint_model::review::BASELINE_RUNS;
use sqlx::AnyConnection;

use crate::{Store, StoreError, database_url::Dialect};

const ROWS_AT_ONCE: i64 = 100;
const _: () = assert!(BASELINE_RUNS == 10, "the statement below spells it");

/// Completes a statement on `jobs` so that it touches none that is in use.
///
/// A branch's record is in use while fewer than 10 of its job are newer, which is as far back
/// as the commenter looks. Until a repository has had a pull request, any branch may be a base.
/// The records of tags, releases and schedules, whose names have a colon, are kept in the same way.
macro_rules! unless_in_use {
    ($start:literal, $end:literal) => {
        concat!(
            $start,
            " AND NOT EXISTS (SELECT 1 FROM review_profiles r WHERE r.profile_id = jobs.profile_id)
            AND NOT EXISTS (SELECT 1 FROM checkpoints k
                WHERE k.profile_id = jobs.profile_id AND k.sealed = 0)
            AND NOT EXISTS (SELECT 1 FROM confirmations c
                JOIN pull_requests p ON p.github_host = c.github_host
                    AND p.repository_id = c.repository_id AND p.number = c.pull_request
                WHERE c.profile_id = jobs.profile_id AND p.is_open = 1)
            AND NOT EXISTS (SELECT 1 FROM branch_records b
                JOIN confirmations c ON c.profile_id = b.profile_id
                    AND (c.comparable = 1 OR b.branch LIKE '%:%')
                JOIN profiles p ON p.id = b.profile_id AND p.complete = 1
                WHERE b.profile_id = jobs.profile_id
                AND COALESCE((SELECT MAX(CASE WHEN base.branch = b.branch OR b.branch LIKE '%:%' THEN 1 ELSE 0 END)
                    FROM base_branches base WHERE base.github_host = b.github_host
                    AND base.repository_id = b.repository_id), 1) = 1
                AND (SELECT 1 FROM confirmations newer
                    JOIN jobs nj ON nj.profile_id = newer.profile_id AND nj.run = newer.claimed
                    JOIN profiles np ON np.id = newer.profile_id AND np.complete = 1
                    JOIN branch_records nb ON nb.profile_id = newer.profile_id
                    WHERE newer.github_host = c.github_host
                    AND newer.repository_id = c.repository_id AND newer.job_key = c.job_key
                    AND newer.comparable = c.comparable AND nb.branch = b.branch
                    AND nb.entered_ms > b.entered_ms LIMIT 1 OFFSET 9) IS NULL) ",
            $end
        )
    };
}

/// How far one pass over the old jobs has come.
#[derive(Debug, Clone, Default)]
pub struct ExpiryCursor(i64, String);

impl Store {
    /// Every job that was first seen from this time on is still stored, unless it was purged.
    /// `None` while no job has expired.
    pub async fn kept_since_ms(&self) -> Result<Option<i64>, StoreError> {
        let query = sqlx::query_scalar("SELECT kept_since_ms FROM retention");
        Ok(query.fetch_optional(&self.pool).await?)
    }

    /// Deletes some reviews that last changed before that time and whose pull request is not
    /// open, unless their head has a walkthrough. Returns how many: 0 when none is left.
    pub async fn expire_reviews(&self, before_ms: i64) -> Result<u64, StoreError> {
        let sql = "DELETE FROM reviews WHERE updated_ms < $1 AND id IN (SELECT id FROM reviews r
            WHERE updated_ms < $1 AND NOT EXISTS (SELECT 1 FROM pull_requests p
                WHERE p.github_host = r.github_host AND p.repository_id = r.repository_id
                AND p.number = r.pull_request AND p.is_open = 1)
            AND NOT EXISTS (SELECT 1 FROM explained_pulls e JOIN walkthroughs w ON w.pull_id = e.id
                WHERE e.github_host = r.github_host AND e.repository_id = r.repository_id
                AND e.number = r.pull_request AND w.head_sha = r.head_sha) LIMIT $2)";
        self.delete_some(sql, before_ms).await
    }

    /// Deletes some checkpoints of profiles that were complete before that time. Any batch
    /// that may still come for those is a repeat. Returns how many: 0 when none is left.
    pub async fn expire_checkpoints(&self, before_ms: i64) -> Result<u64, StoreError> {
        let sql = "DELETE FROM checkpoints WHERE updated_ms < $1 AND profile_id IN (
            SELECT profile_id FROM checkpoints JOIN profiles ON profiles.id = profile_id
            WHERE sealed = 1 AND updated_ms < $1 AND complete = 1 LIMIT $2)";
        self.delete_some(sql, before_ms).await
    }

    /// Deletes some of what alerts no longer need from before that time. Of an open alert, each job's
    /// first run stays, and so does any whose profile is kept. Returns how many.
    pub async fn expire_alerts(&self, before_ms: i64) -> Result<u64, StoreError> {
        let mut deleted = 0;
        for sql in [
            "DELETE FROM alerted_jobs WHERE number IN (SELECT number FROM alerted_jobs a WHERE at_ms < $1
                AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.profile_id = a.profile_id)
                AND (accepted = 1 OR EXISTS (SELECT 1 FROM alerted_jobs b WHERE b.alert_id = a.alert_id
                    AND b.github_host = a.github_host AND b.repository_id = a.repository_id
                    AND b.line = a.line AND b.job_key = a.job_key AND b.deeds = a.deeds
                    AND b.accepted = 0 AND b.number < a.number)) LIMIT $2)",
            "DELETE FROM alert_events WHERE number IN (
                SELECT number FROM alert_events WHERE at_ms < $1 LIMIT $2)",
            "DELETE FROM followed_runs WHERE (github_host, repository_id, run_id) IN (
                SELECT github_host, repository_id, run_id FROM followed_runs WHERE made_ms < $1 LIMIT $2)",
        ] {
            deleted += self.delete_some(sql, before_ms).await?;
        }
        Ok(deleted)
    }

    async fn delete_some(&self, sql: &'static str, before_ms: i64) -> Result<u64, StoreError> {
        let query = sqlx::query(sql).bind(before_ms).bind(ROWS_AT_ONCE);
        Ok(query.execute(&self.pool).await?.rows_affected())
    }

    /// Deletes some jobs that were first seen before that time and are not in use, with all
    /// that hangs on them. Returns how many, or `None` when `cursor` has passed the last.
    pub async fn expire_jobs(
        &self,
        before_ms: i64,
        cursor: &mut ExpiryCursor,
    ) -> Result<Option<u64>, StoreError> {
        let query = sqlx::query_as(unless_in_use!(
            "SELECT first_seen_ms, profile_id FROM jobs
             WHERE first_seen_ms < $1 AND (first_seen_ms, profile_id) > ($2, $3)",
            "ORDER BY first_seen_ms, profile_id LIMIT $4"
        ));
        let query = query.bind(before_ms).bind(cursor.0).bind(cursor.1.clone());
        let old: Vec<(i64, String)> = query.bind(ROWS_AT_ONCE).fetch_all(&self.pool).await?;
        let Some((first_seen_ms, id)) = old.last().cloned() else {
            return Ok(None);
        };
        let mut transaction = self.begin().await?;
        let mut deleted = 0;
        for (_, id) in &old {
            deleted += u64::from(self.expire_job(&mut transaction, id).await?);
        }
        if deleted > 0 {
            let sql = "INSERT INTO retention (id, kept_since_ms) VALUES (1, $1)
                ON CONFLICT (id) DO UPDATE SET kept_since_ms = $1
                WHERE retention.kept_since_ms < $1";
            let query = sqlx::query(sql).bind(before_ms);
            query.execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        *cursor = ExpiryCursor(first_seen_ms, id);
        Ok(Some(deleted))
    }

    /// False if it has come into use since it was chosen.
    async fn expire_job(
        &self,
        connection: &mut AnyConnection,
        id: &str,
    ) -> Result<bool, StoreError> {
        if self.dialect == Dialect::Postgres {
            // It waits for a confirmation that is being written, so that the next statement sees that.
            let lock = sqlx::query("SELECT 1 FROM jobs WHERE profile_id = $1 FOR UPDATE");
            lock.bind(id).execute(&mut *connection).await?;
        }
        let delete = sqlx::query(unless_in_use!("DELETE FROM jobs WHERE profile_id = $1", ""));
        let deleted = delete.bind(id).execute(&mut *connection).await?;
        if deleted.rows_affected() == 0 {
            return Ok(false);
        }
        let delete = sqlx::query("DELETE FROM checkpoints WHERE profile_id = $1");
        delete.bind(id).execute(connection).await?;
        Ok(true)
    }
}
