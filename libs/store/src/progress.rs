//! How far the profilers have come, and what the log lost before they got there.

use runprint_model::{search::Unstored, time::from_milliseconds};
use sqlx::AnyConnection;

use crate::{checkpoints::Lease, error::StoreError, rows::now_ms, store::Store};

/// A profiler repeats its word three times as often.
pub const PROGRESS_LIFE_MS: i64 = 15_000;

/// A profiler's word on one partition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// How many the topic has.
    pub partitions: u32,
    /// All that was acknowledged before this time is in the store. 0 leaves it as it is.
    pub folded_ms: i64,
    /// Records. 0 while the profiler keeps up.
    pub waiting: u64,
}

impl Store {
    /// Fails as a commit would, so that nobody vouches for a store that has lost their commits.
    pub async fn note_progress(&self, lease: &Lease, progress: Progress) -> Result<(), StoreError> {
        let noted = sqlx::query(
            "INSERT INTO log_progress (log, number, partitions, noted_ms, folded_ms, waiting)
             SELECT log, number, $4, $5, $6, $7 FROM log_partitions
             WHERE log = $1 AND number = $2 AND fence = $3 ON CONFLICT (log, number) DO UPDATE
             SET partitions = $4, noted_ms = $5, waiting = $7,
                folded_ms = CASE WHEN $6 > 0 THEN $6 ELSE log_progress.folded_ms END",
        )
        .bind(&lease.log)
        .bind(i64::from(lease.partition))
        .bind(lease.fence)
        .bind(i64::from(progress.partitions))
        .bind(now_ms())
        .bind(progress.folded_ms)
        .bind(progress.waiting.cast_signed())
        .execute(&self.pool)
        .await?;
        match noted.rows_affected() {
            0 => Err(StoreError::Fenced(lease.partition)),
            _ => Ok(()),
        }
    }

    /// For a partition that nobody reads any more.
    pub async fn withdraw_progress(&self, lease: &Lease) -> Result<(), StoreError> {
        let sql = "UPDATE log_progress SET noted_ms = 0 WHERE log = $1 AND number = $2";
        let query = sqlx::query(sql)
            .bind(&lease.log)
            .bind(i64::from(lease.partition));
        query.execute(&self.pool).await?;
        Ok(())
    }

    /// Notes that records may be gone which came after those that are known to be stored.
    pub async fn note_loss(&self) -> Result<(), StoreError> {
        let sql = "INSERT INTO lost_periods (since_ms, until_ms)
            VALUES (COALESCE((SELECT MIN(folded_ms) FROM log_progress), 0), $1)
            ON CONFLICT (since_ms) DO UPDATE SET until_ms = $1";
        sqlx::query(sql).bind(now_ms()).execute(&self.pool).await?;
        Ok(())
    }

    /// Gives up the partitions that this log does not have and that nobody reads any more. What
    /// was unread in them is lost.
    pub async fn forget_other_partitions(&self, log: &str, count: u32) -> Result<(), StoreError> {
        let stale_ms = now_ms() - PROGRESS_LIFE_MS;
        let query = |sql| {
            sqlx::query(sql)
                .bind(log)
                .bind(i64::from(count))
                .bind(stale_ms)
        };
        let found = query(
            "SELECT 1 FROM log_progress WHERE (log <> $1 OR number >= $2) AND noted_ms < $3
             UNION ALL SELECT 1 FROM log_partitions
             WHERE NOT EXISTS (SELECT 1 FROM log_partitions WHERE log = $1) LIMIT 1",
        );
        if found.fetch_optional(&self.pool).await?.is_some() {
            self.note_loss().await?;
            let sql =
                "DELETE FROM log_progress WHERE (log <> $1 OR number >= $2) AND noted_ms < $3";
            query(sql).execute(&self.pool).await?;
        }
        Ok(())
    }
}

/// With the time up to which all is stored. A job's events may be delivered long after they
/// happened, so only a period's start can rule a loss out.
pub(crate) async fn unstored(
    snapshot: &mut AnyConnection,
    since_ms: i64,
) -> Result<(Unstored, Option<i64>), StoreError> {
    let sql = "SELECT partitions, noted_ms, folded_ms, waiting FROM log_progress";
    let rows: Vec<(i64, i64, i64, i64)> = sqlx::query_as(sql).fetch_all(&mut *snapshot).await?;
    let has_all =
        (rows.iter()).all(|(count, ..)| usize::try_from(*count).is_ok_and(|it| it <= rows.len()));
    let folded_ms = rows.iter().map(|(.., folded_ms, _)| *folded_ms).min();
    let folded_ms = folded_ms.filter(|at| has_all && *at > 0);
    let is_fresh = (rows.iter()).all(|(_, noted_ms, ..)| now_ms() - noted_ms < PROGRESS_LIFE_MS);
    let waiting = rows
        .iter()
        .map(|(.., waiting)| waiting.unsigned_abs())
        .sum();

    let sql = "SELECT since_ms, until_ms FROM lost_periods WHERE until_ms > $1 ORDER BY since_ms";
    let query = sqlx::query_as(sql).bind(since_ms);
    let mut lost: Vec<(i64, i64)> = query.fetch_all(snapshot).await?;
    lost.dedup_by(|later, earlier| {
        let overlaps = later.0 <= earlier.1;
        earlier.1 = if overlaps {
            earlier.1.max(later.1)
        } else {
            earlier.1
        };
        overlaps
    });
    let times = |(since, until)| {
        (
            (since > 0).then(|| from_milliseconds(since)),
            from_milliseconds(until),
        )
    };
    let unstored = Unstored {
        backlog: (waiting > 0 || !is_fresh || folded_ms.is_none()).then_some(waiting),
        lost_periods: lost.into_iter().map(times).collect(),
    };
    Ok((unstored, folded_ms))
}
