//! What a search could and could not see.

use runprint_model::{Timestamp, time, v1::Coverage};
use sqlx::{AnyConnection, Row};

use super::{
    Scope,
    sql::{Statement, all, is_confirmed},
};
use crate::{Store, StoreError, rows::now_ms};

/// As in the table `job_counts`.
const WEEK_MS: i64 = 604_800_000;

pub(super) fn timestamp(milliseconds: i64) -> Timestamp {
    time::from_instant(jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

impl Store {
    /// Jobs that `confirmed_only` leaves out count as unrecorded.
    pub async fn coverage(&self, scope: &Scope) -> Result<Coverage, StoreError> {
        read(&mut *self.snapshot().await?, scope).await
    }
}

pub(super) async fn read(
    snapshot: &mut AnyConnection,
    scope: &Scope,
) -> Result<Coverage, StoreError> {
    let now = now_ms();
    let mut statement = Statement::default();
    let counts = statement.counts(scope).join(" UNION ALL ");
    let listed = all(&statement.listings(scope));
    let mut open = vec![statement.repositories("j", &scope.repositories)];
    if let Some(until) = scope.until_ms {
        open.push(format!("j.first_seen_ms < {}", statement.bind(until)));
    }
    let sum = |column| format!("CAST(COALESCE(SUM({column}), 0) AS BIGINT) AS {column}");
    let sums = ["recorded", "incomplete", "imported", "unrecorded"].map(sum);
    let sql = format!(
        "SELECT {sums}, (SELECT MAX(kept_since_ms) FROM retention) AS kept,
            (SELECT l.ended_ms FROM listings l WHERE {listed}
                ORDER BY l.ended_ms LIMIT 1) AS oldest,
            (SELECT l.ended_ms FROM listings l WHERE {listed}
                ORDER BY l.ended_ms DESC LIMIT 1) AS newest,
            (SELECT COUNT(*) FROM checkpoints c JOIN jobs j ON j.profile_id = c.profile_id
                WHERE c.sealed = 0 AND {open}
                AND (SELECT 1 FROM profiles p WHERE p.id = c.profile_id) IS NULL) AS running
         FROM ({counts}) counts",
        sums = sums.join(", "),
        open = all(&open),
    );
    let rows = statement.fetch(snapshot, sql).await?;
    let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
    let count = |column| row.try_get(column).map(i64::unsigned_abs);
    let time = |column| row.try_get::<Option<i64>, _>(column);
    let expired = time("kept")?;
    let expired = expired.filter(|kept| scope.since_ms.is_none_or(|since| since < *kept));
    Ok(Coverage {
        since: scope.since_ms.map(timestamp),
        until: Some(timestamp(scope.until_ms.unwrap_or(now))),
        oldest_job_at: time("oldest")?.map(timestamp),
        newest_job_at: time("newest")?.map(timestamp),
        expired_before: expired.map(timestamp),
        searched_jobs: count("recorded")?,
        incomplete_jobs: count("incomplete")?,
        imported_jobs: count("imported")?,
        unrecorded_jobs: count("unrecorded")?,
        running_jobs: count("running")?,
    })
}

impl Statement {
    /// Queries whose rows add up to the counts: the whole weeks' are kept, and only the days
    /// at either end are counted.
    fn counts(&mut self, scope: &Scope) -> Vec<String> {
        let since = scope.since_ms.unwrap_or(0).max(0);
        let until = scope.until_ms.unwrap_or(i64::MAX).max(since);
        let weeks = since.saturating_add(WEEK_MS - 1) / WEEK_MS..until / WEEK_MS;
        let mut queries = vec![
            "SELECT 0 AS recorded, 0 AS incomplete, 0 AS imported, 0 AS unrecorded".to_owned(),
        ];
        let mut ends = vec![(since, until)];
        if !weeks.is_empty() {
            ends = vec![(since, weeks.start * WEEK_MS), (weeks.end * WEEK_MS, until)];
            queries.push(format!(
                "SELECT SUM(recorded), SUM(incomplete), SUM(imported), SUM(unrecorded)
                 FROM job_counts w WHERE {} AND week >= {} AND week < {}",
                self.repositories("w", &scope.repositories),
                self.bind(weeks.start),
                self.bind(weeks.end)
            ));
        }
        let listed = self.repositories("l", &scope.repositories);
        let reviewed = self.repositories("r", &scope.repositories);
        let mut between = |column, start: i64, end: i64| {
            let (start, end) = (self.bind(start), self.bind(end));
            format!("{column} >= {start} AND {column} < {end}")
        };
        for (start, end) in ends {
            queries.push(format!(
                "SELECT COUNT(*), SUM(incomplete), SUM(imported), 0 FROM listings l
                 WHERE {listed} AND {}
                 UNION ALL SELECT 0, 0, 0, SUM(unrecorded) FROM reviews r
                 WHERE unrecorded > 0 AND {reviewed} AND {}",
                between("l.ended_ms", start, end),
                between("r.counted_ms", start, end)
            ));
        }
        if scope.confirmed_only {
            queries.push(format!(
                "SELECT -COUNT(*), -SUM(incomplete), -SUM(imported), COUNT(*) FROM listings l
                 WHERE {listed} AND {} AND NOT {}",
                between("l.ended_ms", since, until),
                is_confirmed()
            ));
        }
        queries
    }
}
