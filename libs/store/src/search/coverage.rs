//! What a search could and could not see.

use runprint_model::{
    search::{Criteria, KeyRange, blind_spots, text_key},
    time::{from_milliseconds, milliseconds},
    v1::Coverage,
};
use sqlx::{AnyConnection, Row};

use super::{
    Scope,
    sql::{LISTINGS, Statement, all, is_confirmed, longest},
};
use crate::{Store, StoreError, progress, rows::now_ms};

/// As in the table `job_counts`.
const WEEK_MS: i64 = 604_800_000;
const UNRECORDED: &str = "reviews WHERE unrecorded > 0 AND";
/// GitHub ends a job after five days.
const LONGEST_JOB_MS: i64 = 5 * 86_400_000;

impl Store {
    /// Of the scopes together, which have one period and no repository in common. Jobs that
    /// `confirmed_only` leaves out count as unrecorded. Read it before the search that it is for,
    /// which can then only see more.
    pub async fn coverage(
        &self,
        scopes: &[Scope],
        criteria: &Criteria,
    ) -> Result<Coverage, StoreError> {
        let snapshot = &mut *self.snapshot().await?;
        let period = scopes.first().map(|it| (it.since_ms, it.until_ms));
        let (since_ms, until_ms) = period.unwrap_or_default();
        let query = sqlx::query_scalar("SELECT MAX(kept_since_ms) FROM retention");
        let kept_ms: Option<i64> = query.fetch_one(&mut *snapshot).await?;
        let start_ms = since_ms.max(kept_ms).unwrap_or(0);
        let (unstored, folded_ms) = progress::unstored(snapshot, start_ms).await?;
        let mut coverage = Coverage {
            since: since_ms.map(from_milliseconds),
            until: Some(from_milliseconds(until_ms.unwrap_or_else(now_ms))),
            expired_before: kept_ms
                .filter(|_| since_ms < kept_ms)
                .map(from_milliseconds),
            folded_until: folded_ms.map(from_milliseconds),
            ..Coverage::default()
        };
        for scope in scopes {
            add_jobs(snapshot, scope, &mut coverage).await?;
            let needed = [
                criteria.needs_files().then_some("watches_files"),
                criteria.needs_inventory().then_some("watches_inventory"),
            ];
            for column in needed.into_iter().flatten() {
                let latest = last_without(column, snapshot, scope).await?;
                let latest = milliseconds(coverage.unwatched_until).max(latest);
                coverage.unwatched_until = latest.map(from_milliseconds);
            }
        }
        coverage.blind_spots = blind_spots(&coverage, &unstored, criteria);
        Ok(coverage)
    }

    /// How many jobs of the commits that start so are being recorded.
    pub async fn running_jobs(&self, scope: &Scope, commit: &str) -> Result<u64, StoreError> {
        let mut statement = Statement::default();
        let commit = statement.within("j.commit_sha", KeyRange::starting_with(text_key(commit)));
        let sql = format!("{} AND {commit}", statement.running(scope));
        let rows = statement.fetch(&mut *self.snapshot().await?, sql).await?;
        let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
        Ok(row.try_get::<i64, _>(0)?.unsigned_abs())
    }
}

async fn last_without(
    column: &str,
    snapshot: &mut AnyConnection,
    scope: &Scope,
) -> Result<Option<i64>, StoreError> {
    let mut statement = Statement::default();
    let sql = format!(
        "SELECT l.ended_ms FROM listings l WHERE l.{column} = 0 AND {}
         ORDER BY l.ended_ms DESC LIMIT 1",
        all(&statement.listings(scope))
    );
    let rows = statement.fetch(snapshot, sql).await?;
    Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
}

async fn add_jobs(
    snapshot: &mut AnyConnection,
    scope: &Scope,
    coverage: &mut Coverage,
) -> Result<(), StoreError> {
    let mut statement = Statement::default();
    let counts = statement.counts(scope).join(" UNION ALL ");
    let listed = all(&statement.listings(scope));
    let running = statement.running(scope);
    let sum = |column| format!("CAST(COALESCE(SUM({column}), 0) AS BIGINT) AS {column}");
    let sums = ["recorded", "incomplete", "imported", "unrecorded"].map(sum);
    let sql = format!(
        "SELECT {sums}, ({running}) AS running,
            (SELECT l.ended_ms FROM listings l WHERE {listed}
                ORDER BY l.ended_ms LIMIT 1) AS oldest,
            (SELECT l.ended_ms FROM listings l WHERE {listed}
                ORDER BY l.ended_ms DESC LIMIT 1) AS newest
         FROM ({counts}) counts",
        sums = sums.join(", "),
    );
    let rows = statement.fetch(snapshot, sql).await?;
    let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
    let count = |column| row.try_get(column).map(i64::unsigned_abs);
    let time = |column| row.try_get::<Option<i64>, _>(column);
    let oldest = [milliseconds(coverage.oldest_job_at), time("oldest")?];
    coverage.oldest_job_at = oldest.into_iter().flatten().min().map(from_milliseconds);
    let newest = milliseconds(coverage.newest_job_at).max(time("newest")?);
    coverage.newest_job_at = newest.map(from_milliseconds);
    coverage.searched_jobs += count("recorded")?;
    coverage.incomplete_jobs += count("incomplete")?;
    coverage.imported_jobs += count("imported")?;
    coverage.unrecorded_jobs += count("unrecorded")?;
    coverage.running_jobs += count("running")?;
    Ok(())
}

impl Statement {
    /// Counts the open jobs `j`. One that is not identified yet may be of any repository, and one
    /// that the store first held after the period may have begun in it.
    fn running(&mut self, scope: &Scope) -> String {
        let mut open = vec![self.repositories("j", &scope.repositories)];
        if let Some(until) = scope.until_ms {
            let latest = self.bind(until.saturating_add(LONGEST_JOB_MS));
            open.push(format!("j.first_seen_ms < {latest}"));
        }
        format!(
            "SELECT COUNT(*) FROM checkpoints c LEFT JOIN jobs j ON j.profile_id = c.profile_id
             WHERE c.sealed = 0 AND (j.profile_id IS NULL OR ({}))
                AND (SELECT 1 FROM profiles p WHERE p.id = c.profile_id) IS NULL",
            all(&open)
        )
    }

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
        let mut edges = Vec::new();
        for (start, end) in ends {
            let (start, end) = (self.bind(start), self.bind(end));
            edges.push(
                ["l", "r"].map(|t| format!("{t}.ended_ms >= {start} AND {t}.ended_ms < {end}")),
            );
        }
        // Those that began in the period and ended after it.
        if let Some(end) = scope.until_ms.map(|_| self.bind(until)) {
            edges.push([("l", LISTINGS), ("r", UNRECORDED)].map(|(t, rows)| {
                format!(
                    "{t}.ended_ms >= {end} AND {t}.ended_ms < {end} + {}
                     AND {t}.ended_ms - {t}.duration_ms < {end}",
                    longest(rows)
                )
            }));
        }
        for [of_listings, of_reviews] in edges {
            queries.push(format!(
                "SELECT COUNT(*), SUM(incomplete), SUM(imported), 0 FROM listings l
                 WHERE {listed} AND {of_listings}
                 UNION ALL SELECT 0, 0, 0, SUM(unrecorded) FROM reviews r
                 WHERE unrecorded > 0 AND {reviewed} AND {of_reviews}"
            ));
        }
        if scope.confirmed_only {
            let mut unconfirmed = self.period("l", "l.duration_ms", scope);
            unconfirmed.push(format!("NOT {}", is_confirmed()));
            queries.push(format!(
                "SELECT -COUNT(*), -SUM(incomplete), -SUM(imported), COUNT(*) FROM listings l
                 WHERE {listed} AND {}",
                all(&unconfirmed)
            ));
        }
        queries
    }
}
