//! Alerts as a reader of some repositories sees them.

use runprint_model::v1::{Alert, AlertedJob, AlertedRepository};
use sqlx::{AnyConnection, Row, any::AnyRow};

use crate::{
    RepoId, Store, StoreError,
    rows::message,
    search::{Repositories, sql::Statement},
};

const JOBS_IN_LIST: u32 = 3;
const JOBS_OF_ONE: u32 = 200;

/// Of jobs with no pull request.
#[derive(Debug, Clone, Copy, Default)]
pub struct JobCounts {
    pub compared: u64,
    pub learning: u64,
}

fn job(row: &AnyRow) -> Result<AlertedJob, StoreError> {
    Ok(AlertedJob {
        accepted: row.try_get::<i64, _>("accepted")? != 0,
        ..message(row, "job")?
    })
}

impl Store {
    /// Without its summary.
    pub async fn alert(
        &self,
        id: &str,
        repositories: &Repositories,
    ) -> Result<Option<Alert>, StoreError> {
        read(&mut *self.snapshot().await?, id, repositories, JOBS_OF_ONE).await
    }

    /// The latest first, each without its summary. With them comes the `before` of the next page.
    pub async fn alerts(
        &self,
        repositories: &Repositories,
        include_accepted: bool,
        before: Option<i64>,
        limit: u32,
    ) -> Result<(Vec<Alert>, Option<i64>), StoreError> {
        let (mut snapshot, mut statement) = (self.snapshot().await?, Statement::default());
        let sql = format!(
            "SELECT alert_id, MIN(number) AS place FROM alerted_jobs a WHERE {} GROUP BY alert_id
             HAVING MIN(accepted) <= {} AND MIN(number) < {} ORDER BY place DESC LIMIT {limit} + 1",
            statement.repositories("a", repositories),
            u8::from(include_accepted),
            statement.bind(before.unwrap_or(i64::MAX)),
        );
        let rows = statement.fetch(&mut snapshot, sql).await?;
        let (rows, beyond) = rows.split_at(rows.len().min(limit as usize));
        let mut alerts = Vec::new();
        for row in rows {
            alerts.extend(
                read(
                    &mut snapshot,
                    row.try_get("alert_id")?,
                    repositories,
                    JOBS_IN_LIST,
                )
                .await?,
            );
        }
        let last = rows.last().filter(|_| !beyond.is_empty());
        Ok((alerts, last.map(|row| row.try_get("place")).transpose()?))
    }

    /// Each with its alert's id, in the order in which they were raised.
    pub async fn alerts_of_run(
        &self,
        repo: &RepoId,
        run_id: u64,
    ) -> Result<Vec<(String, AlertedJob)>, StoreError> {
        let sql = "SELECT alert_id, accepted, job FROM alerted_jobs
            WHERE github_host = $1 AND repository_id = $2 AND run_id = $3 ORDER BY number LIMIT 5000";
        let rows = repo
            .query(sql)
            .bind(run_id.cast_signed())
            .fetch_all(&self.pool)
            .await?;
        rows.iter()
            .map(|row| Ok((row.try_get("alert_id")?, job(row)?)))
            .collect()
    }

    /// Those that have this alert, or any. Those with an open one come first, the latest first.
    pub async fn alerted_repositories(
        &self,
        alert_id: Option<&str>,
    ) -> Result<Vec<RepoId>, StoreError> {
        let mut statement = Statement::default();
        let sql = format!(
            "SELECT github_host, repository_id FROM alerted_jobs WHERE {}
             GROUP BY github_host, repository_id ORDER BY MIN(accepted), MAX(number) DESC",
            alert_id.map_or("1 = 1".to_owned(), |id| statement
                .one_of("alert_id", [id.to_owned()]))
        );
        let repo = |row: &AnyRow| {
            let (host, id) = (row.try_get(0)?, row.try_get::<i64, _>(1)?.cast_unsigned());
            Ok(RepoId { host, id })
        };
        let rows = statement.fetch(&mut *self.snapshot().await?, sql).await?;
        rows.iter().map(repo).collect()
    }

    pub async fn judged_jobs(&self, repositories: &Repositories) -> Result<JobCounts, StoreError> {
        let mut statement = Statement::default();
        let sql = format!(
            "SELECT COUNT(*), COUNT(NULLIF(baseline_runs, 0)) FROM judgements j WHERE lines <> '' AND {}",
            statement.repositories("j", repositories)
        );
        let rows = statement.fetch(&mut *self.snapshot().await?, sql).await?;
        let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
        let count = |column: usize| row.try_get(column).map(i64::unsigned_abs);
        Ok(JobCounts {
            compared: count(1)?,
            learning: count(0)? - count(1)?,
        })
    }
}

async fn read(
    snapshot: &mut AnyConnection,
    id: &str,
    repositories: &Repositories,
    most_jobs: u32,
) -> Result<Option<Alert>, StoreError> {
    let own = (id, repositories);
    let jobs = "accepted, job FROM alerted_jobs";
    let first = select(snapshot, own, jobs, "ORDER BY at_ms, number LIMIT 1").await?;
    let Some(first) = first.first().map(job).transpose()? else {
        return Ok(None);
    };
    let latest = select(
        snapshot,
        own,
        jobs,
        &format!("ORDER BY at_ms DESC, number DESC LIMIT {most_jobs}"),
    )
    .await?;
    let decisions = select(
        snapshot,
        own,
        "decision FROM alert_decisions",
        "ORDER BY number",
    )
    .await?;
    let mut alert = Alert {
        id: id.to_owned(),
        first: Some(first),
        jobs: latest.iter().map(job).collect::<Result<_, _>>()?,
        decisions: decisions
            .iter()
            .map(|row| message(row, "decision"))
            .collect::<Result<_, _>>()?,
        ..Alert::default()
    };
    let counts = "repository_name, MIN(accepted), COUNT(*), MAX(number) FROM alerted_jobs";
    for row in select(
        snapshot,
        own,
        counts,
        "GROUP BY repository_name ORDER BY repository_name",
    )
    .await?
    {
        let number = |column: usize| row.try_get(column).map(i64::unsigned_abs);
        alert.open |= number(1)? == 0;
        alert.version = alert.version.max(number(3)?);
        alert.repositories.push(AlertedRepository {
            repository: row.try_get(0)?,
            open: number(1)? == 0,
            job_count: number(2)?,
        });
    }
    Ok(Some(alert))
}

async fn select(
    snapshot: &mut AnyConnection,
    (id, repositories): (&str, &Repositories),
    start: &str,
    end: &str,
) -> Result<Vec<AnyRow>, StoreError> {
    let mut statement = Statement::default();
    let (id, among) = (
        statement.bind(id.to_owned()),
        statement.repositories("a", repositories),
    );
    let sql = format!("SELECT {start} a WHERE alert_id = {id} AND {among} {end}");
    statement.fetch(snapshot, sql).await
}
