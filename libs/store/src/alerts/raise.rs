//! Adds a job to the alerts that it shows.

use std::collections::HashSet;

use prost::Message;
use runprint_model::{
    job::JobKey,
    search::text_key,
    time::milliseconds,
    v1::{AlertedJob, Run, alert_event::Change},
};
use sqlx::{AnyConnection, Row};

use super::events;
use crate::{RepoId, StoreError, rows::digest};

const DEED_BYTES: usize = 16;

/// One alert that a job shows.
#[derive(Debug, Clone)]
pub struct Raised {
    pub alert_id: String,
    /// Digests in a row. If the repository has accepted them all before, so is this job.
    pub deeds: Vec<u8>,
    pub job: AlertedJob,
}

/// Makes `raised` all that this record of the job shows. It also withdraws the job's having none.
pub(crate) async fn raise(
    connection: &mut AnyConnection,
    (repo, line): (&RepoId, &str),
    (run, profile_id): (&Run, &str),
    raised: &[Raised],
    now_ms: i64,
) -> Result<(), StoreError> {
    let sql =
        "SELECT number, alert_id FROM alerted_jobs WHERE github_host = $1 AND repository_id = $2
        AND run_id = $3 AND github_job_id = $4 AND profile_id IN ('', $5)";
    let query = repo.query(sql).bind(run.run_id.cast_signed());
    let query = query.bind(run.github_job_id.cast_signed()).bind(profile_id);
    let earlier = query.fetch_all(&mut *connection).await?;
    if earlier.is_empty() && raised.is_empty() {
        return Ok(());
    }
    events::lock(connection).await?;
    for row in earlier {
        let alert_id: &str = row.try_get("alert_id")?;
        if raised.iter().all(|it| it.alert_id != alert_id) {
            let query = sqlx::query("DELETE FROM alerted_jobs WHERE number = $1");
            query
                .bind(row.try_get::<i64, _>("number")?)
                .execute(&mut *connection)
                .await?;
        }
    }
    for Raised {
        alert_id,
        deeds,
        job,
    } in raised
    {
        let is_accepted = has_accepted(connection, repo, alert_id, deeds).await?;
        let sql = "SELECT CAST(MAX(CASE WHEN github_host = $1 AND repository_id = $2 THEN 1 ELSE 0 END) AS BIGINT)
            FROM alerted_jobs WHERE alert_id = $3 AND accepted = 0";
        let open = repo
            .query(sql)
            .bind(alert_id.as_str())
            .fetch_one(&mut *connection)
            .await?;
        let change = match open.try_get::<Option<i64>, _>(0)? {
            None => Some(Change::Opened),
            Some(0) => Some(Change::Spread),
            Some(_) => None,
        };
        let sql = "INSERT INTO alerted_jobs (github_host, repository_id, alert_id, repository_name,
                run_id, github_job_id, profile_id, line, job_key, at_ms, accepted, deeds, job)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
            ON CONFLICT (alert_id, github_host, repository_id, github_job_id, profile_id)
            DO UPDATE SET accepted = $11, deeds = $12, job = $13";
        (repo.query(sql))
            .bind(alert_id.as_str())
            .bind(text_key(&run.repository))
            .bind(run.run_id.cast_signed())
            .bind(run.github_job_id.cast_signed())
            .bind(profile_id)
            .bind(line)
            .bind(digest(JobKey::of(run).as_str()))
            .bind(milliseconds(job.time).unwrap_or(now_ms))
            .bind(i64::from(is_accepted))
            .bind(deeds.clone())
            .bind(job.encode_to_vec())
            .execute(&mut *connection)
            .await?;
        if let Some(change) = change.filter(|_| !is_accepted) {
            events::add(connection, (alert_id, change), job, None, now_ms).await?;
        }
    }
    Ok(())
}

async fn has_accepted(
    connection: &mut AnyConnection,
    repo: &RepoId,
    alert_id: &str,
    deeds: &[u8],
) -> Result<bool, StoreError> {
    let sql = "SELECT DISTINCT deeds FROM alerted_jobs
        WHERE github_host = $1 AND repository_id = $2 AND alert_id = $3 AND accepted = 1 LIMIT 1000";
    let rows = repo.query(sql).bind(alert_id).fetch_all(connection).await?;
    let mut accepted = HashSet::new();
    for row in &rows {
        accepted.extend(row.try_get::<&[u8], _>(0)?.chunks(DEED_BYTES));
    }
    Ok(deeds.chunks(DEED_BYTES).all(|it| accepted.contains(it)))
}

/// Removes all that alerts quote of a profile.
pub(crate) async fn forget_profile(
    connection: &mut AnyConnection,
    id: &str,
) -> Result<(), StoreError> {
    events::lock(connection).await?;
    for sql in [
        "DELETE FROM alerted_jobs WHERE profile_id = $1",
        "DELETE FROM alert_events WHERE profile_id = $1",
    ] {
        sqlx::query(sql).bind(id).execute(&mut *connection).await?;
    }
    Ok(())
}
