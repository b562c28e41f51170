//! Lists of profiles, runs and repositories.

use runprint_model::{
    search::{KeyRange, text_key},
    v1::ProfileSummary,
};
use sqlx::{Row, any::AnyRow};

use super::{
    Cursor, Filter, Page, Repositories, Scope,
    matching::FILED,
    sql::{Conditions, Statement, all},
    summary,
};
use crate::{RepoId, Store, StoreError};

/// In one list of runs, of all their attempts.
const MAX_JOBS_OF_RUNS: u32 = 20_000;

impl Statement {
    /// On the listing `l`. `landings` is a test of a landing's number, such as `BETWEEN 1 AND 9`.
    pub(super) fn filtered(
        &mut self,
        scope: &Scope,
        filter: &Filter,
        landings: Option<&str>,
    ) -> Conditions {
        let mut conditions = self.listings(scope);
        conditions.extend(landings.map(|it| format!("l.landing {it}")));
        if let Some(commit) = &filter.commit {
            let keys = KeyRange::starting_with(text_key(commit));
            conditions.push(self.within("l.commit_sha", keys));
        }
        for (column, number) in [
            ("pull_request", filter.pull_request),
            ("run_id", filter.run_id),
        ] {
            let place = number.map(|number| self.bind(number.cast_signed()));
            conditions.extend(place.map(|place| format!("l.{column} = {place}")));
        }
        for (columns, name) in [
            (
                "l.workflow, l.workflow_path, l.workflow_file",
                &filter.workflow,
            ),
            ("l.job, l.job_name", &filter.job),
        ] {
            let place = name.as_ref().map(|name| self.bind(text_key(name)));
            conditions.extend(place.map(|place| format!("{place} IN ({columns})")));
        }
        if let Some(criteria) = &filter.matching {
            let mut matching = self.trails(&scope.repositories, criteria);
            matching.extend(self.sightings(scope));
            matching.extend(landings.map(|it| format!("s.landing {it}")));
            // PostgreSQL misjudges how many jobs have a package, and would try every listing
            // against its trails. It plans a subquery with a limit by itself.
            let (filed, fence) = if criteria.asks_what_was_done() {
                ("t.id", String::new())
            } else {
                (FILED, format!("LIMIT {}", i64::MAX))
            };
            conditions.push(format!(
                "l.landing IN (SELECT s.landing FROM trails t JOIN sightings s ON s.trail = {filed}
                    WHERE {} {fence})",
                all(&matching)
            ));
        }
        conditions
    }
}

impl Store {
    /// The job that ended last comes first. Profiles that land meanwhile move no other
    /// from its page.
    pub async fn list_profiles(
        &self,
        scope: &Scope,
        filter: &Filter,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<ProfileSummary>, StoreError> {
        let mut snapshot = self.snapshot().await?;
        let criteria = filter.matching.as_ref();
        let mut statement =
            Statement::matching(&mut snapshot, &scope.repositories, criteria).await?;
        let mut conditions = statement.filtered(scope, filter, None);
        if let Some(after) = after {
            let (time, id) = (statement.bind(after.ended_ms), statement.bind(&after.key));
            conditions.push(format!(
                "l.ended_ms <= {time} AND (l.ended_ms < {time} OR l.profile_id < {id})"
            ));
        }
        let sql = format!(
            "{} FROM listings l WHERE {} ORDER BY l.ended_ms DESC, l.profile_id DESC LIMIT {}",
            summary::SELECT,
            all(&conditions),
            u64::from(limit) + 1
        );
        let rows = statement.fetch(&mut snapshot, sql).await?;
        let (rows, beyond) = rows.split_at(rows.len().min(limit as usize));
        let cursor = |row: &AnyRow| {
            Ok::<_, StoreError>(Cursor {
                ended_ms: row.try_get("ended_ms")?,
                key: row.try_get("profile_id")?,
                ..Cursor::default()
            })
        };
        let last = rows.last().filter(|_| !beyond.is_empty());
        Ok(Page {
            items: rows
                .iter()
                .map(summary::from_row)
                .collect::<Result<_, _>>()?,
            next: last.map(cursor).transpose()?,
        })
    }

    /// The newest `limit` runs whose ids are below `before_run`, each as its profiles in the
    /// order in which they ended.
    pub async fn list_runs(
        &self,
        repo: &RepoId,
        confirmed_only: bool,
        before_run: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Vec<ProfileSummary>>, StoreError> {
        let scope = Scope {
            repositories: Repositories::Ids(vec![repo.clone()]),
            confirmed_only,
            ..Scope::default()
        };
        let mut statement = Statement::default();
        let conditions = all(&statement.listings(&scope));
        let before = before_run.and_then(|id| i64::try_from(id).ok());
        let sql = format!(
            "{select}, l.run_id FROM listings l WHERE {conditions} AND l.run_id IN (
                SELECT DISTINCT j.run_id FROM jobs j
                WHERE j.github_host = {host} AND j.repository_id = {id}
                    AND j.run_id > 0 AND j.run_id < {before}
                    AND (SELECT 1 FROM listings l
                        WHERE l.profile_id = j.profile_id AND {conditions}) = 1
                ORDER BY j.run_id DESC LIMIT {limit})
             ORDER BY l.run_id DESC, l.ended_ms, l.profile_id LIMIT {MAX_JOBS_OF_RUNS}",
            select = summary::SELECT,
            host = statement.bind(&repo.host),
            id = statement.bind(repo.id.cast_signed()),
            before = statement.bind(before.unwrap_or(i64::MAX)),
        );
        let mut snapshot = self.snapshot().await?;
        let rows = statement.fetch(&mut snapshot, sql).await?;
        let run_of = |row: &AnyRow| row.try_get::<i64, _>("run_id").ok();
        let runs = rows.chunk_by(|one, other| run_of(one) == run_of(other));
        runs.map(|jobs| jobs.iter().map(summary::from_row).collect())
            .collect()
    }

    /// Every name that a job ran under, as [`Repositories::Named`] takes it.
    pub async fn repository_names(&self) -> Result<Vec<String>, StoreError> {
        let mut snapshot = self.snapshot().await?;
        let sql = "SELECT repository_name FROM job_counts GROUP BY repository_name
            UNION SELECT repository_name FROM checkpoints c
                JOIN jobs ON jobs.profile_id = c.profile_id WHERE c.sealed = 0";
        Ok(sqlx::query_scalar(sql).fetch_all(&mut *snapshot).await?)
    }

    /// Whether a job has run, or is running, under that name.
    pub async fn knows_repository(&self, name: &str) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM job_counts WHERE repository_name = $1
            UNION ALL SELECT 1 FROM repositories WHERE lower(name) = $1
            UNION ALL SELECT 1 FROM checkpoints c JOIN jobs ON jobs.profile_id = c.profile_id
                WHERE c.sealed = 0 AND repository_name = $1 LIMIT 1";
        let query = sqlx::query(sql).bind(text_key(name));
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    /// Of the repositories that GitHub has confirmed under this name, the one recorded last.
    pub async fn latest_repository_named(&self, name: &str) -> Result<Option<RepoId>, StoreError> {
        let sql = "SELECT github_host, repository_id FROM repositories WHERE lower(name) = $1
            ORDER BY last_recorded_ms DESC LIMIT 1";
        let query = sqlx::query_as::<_, (String, i64)>(sql).bind(text_key(name));
        let found = query.fetch_optional(&self.pool).await?;
        Ok(found.map(|(host, id)| RepoId {
            host,
            id: id.cast_unsigned(),
        }))
    }
}
