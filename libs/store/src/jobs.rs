//! Jobs, their profiles, and the outbox that tells the commenter of both.

use prost::Message;
use runprint_model::{
    AgentName, CommitSha, ProfileId,
    capture::is_complete,
    search::text_key,
    v1::{Profile, Run},
};
use sqlx::{AnyConnection, Row, any::AnyRow};

use crate::{
    Store, StoreError,
    rows::{github_host, message, now_ms, revision},
    search::index,
};

/// Selects what `ReportedJob::from_row` reads, and whatever else is named first.
macro_rules! select_jobs {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $more,
            "jobs.profile_id, agent, run, first_seen_ms,
                COALESCE(revision, 0) AS revision, COALESCE(complete, 0) AS complete
             FROM jobs LEFT JOIN profiles ON profiles.id = jobs.profile_id ",
            $rest
        )
    };
}

/// A job as its agent reported it.
#[derive(Debug, Clone, PartialEq)]
pub struct ReportedJob {
    pub id: ProfileId,
    pub agent: String,
    /// Empty for a job that was sealed without an identity.
    pub run: Run,
    /// 0 until it is sealed.
    pub revision: u32,
    pub complete: bool,
    /// When the store first held it, in milliseconds since 1970.
    pub first_seen_ms: i64,
}

/// A job was identified or sealed. `job` is its state now.
#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    pub id: i64,
    pub job: ReportedJob,
}

impl ReportedJob {
    fn from_row(row: &AnyRow) -> Result<Self, StoreError> {
        Ok(Self {
            id: row.try_get::<&str, _>("profile_id")?.parse()?,
            agent: row.try_get("agent")?,
            run: message(row, "run")?,
            revision: revision(row)?,
            complete: row.try_get::<i64, _>("complete")? != 0,
            first_seen_ms: row.try_get("first_seen_ms")?,
        })
    }
}

impl Store {
    /// The latest revision.
    pub async fn profile(&self, id: ProfileId) -> Result<Option<Profile>, StoreError> {
        let query = sqlx::query("SELECT revision, profile FROM profiles WHERE id = $1");
        let Some(row) = query
            .bind(id.to_string())
            .fetch_optional(&self.pool)
            .await?
        else {
            return Ok(None);
        };
        Ok(Some(Profile {
            revision: revision(&row)?,
            ..message(&row, "profile")?
        }))
    }

    pub async fn job(&self, id: ProfileId) -> Result<Option<ReportedJob>, StoreError> {
        let query = sqlx::query(select_jobs!("", "WHERE jobs.profile_id = $1"));
        let row = query
            .bind(id.to_string())
            .fetch_optional(&self.pool)
            .await?;
        row.as_ref().map(ReportedJob::from_row).transpose()
    }

    /// Of all attempts, oldest first.
    pub async fn jobs_of_run(
        &self,
        github_host: &str,
        repository_id: u64,
        run_id: u64,
    ) -> Result<Vec<ReportedJob>, StoreError> {
        let query = sqlx::query(select_jobs!(
            "",
            "WHERE github_host = $1 AND repository_id = $2 AND run_id = $3
             ORDER BY first_seen_ms, jobs.profile_id"
        ));
        let query = query.bind(github_host).bind(repository_id.cast_signed());
        let rows = query
            .bind(run_id.cast_signed())
            .fetch_all(&self.pool)
            .await?;
        rows.iter().map(ReportedJob::from_row).collect()
    }

    /// The oldest notices. Each stays until it is cleared.
    pub async fn outbox(&self, limit: u32) -> Result<Vec<Notice>, StoreError> {
        let query = sqlx::query(select_jobs!(
            "outbox.id AS notice, ",
            "JOIN outbox ON outbox.profile_id = jobs.profile_id ORDER BY outbox.id LIMIT $1"
        ));
        let rows = query.bind(i64::from(limit)).fetch_all(&self.pool).await?;
        let notice = |row: &AnyRow| {
            Ok(Notice {
                id: row.try_get("notice")?,
                job: ReportedJob::from_row(row)?,
            })
        };
        rows.iter().map(notice).collect()
    }

    pub async fn clear_notice(&self, id: i64) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM outbox WHERE id = $1");
        query.bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// Makes a running job visible, with a notice unless it already was.
    pub async fn put_job(
        &self,
        id: ProfileId,
        agent: &AgentName,
        run: &Run,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin().await?;
        identify(&mut transaction, id, agent, run).await?;
        Ok(transaction.commit().await?)
    }

    /// Stores the profile as its job's next revision, with a notice, and returns that revision.
    pub async fn put_profile(&self, profile: &Profile) -> Result<u32, StoreError> {
        let mut transaction = self.begin().await?;
        let revision = seal(&mut transaction, profile).await?;
        transaction.commit().await?;
        Ok(revision)
    }
}

pub(crate) async fn identify(
    connection: &mut AnyConnection,
    id: ProfileId,
    agent: &AgentName,
    run: &Run,
) -> Result<(), StoreError> {
    if write_job(connection, id, agent.as_str(), run).await? {
        add_notice(connection, id).await?;
    }
    Ok(())
}

pub(crate) async fn seal(
    connection: &mut AnyConnection,
    profile: &Profile,
) -> Result<u32, StoreError> {
    let id = profile.id.parse()?;
    let agent = profile.recorder.as_ref().map_or("", |by| &by.agent);
    let run = profile.run.clone().unwrap_or_default();
    write_job(connection, id, agent, &run).await?;
    let revision = write_profile(connection, id, profile).await?;
    add_notice(connection, id).await?;
    Ok(revision)
}

/// Stores the job's next revision, with what it is found by.
pub(crate) async fn write_profile(
    connection: &mut AnyConnection,
    id: ProfileId,
    profile: &Profile,
) -> Result<u32, StoreError> {
    let now = now_ms();
    let row = sqlx::query(
        "INSERT INTO profiles (id, revision, indexed_revision, complete, sealed_ms, profile)
         VALUES ($1, 1, 1, $2, $3, $4)
         ON CONFLICT (id) DO UPDATE SET revision = profiles.revision + 1,
            indexed_revision = profiles.revision + 1, complete = excluded.complete,
            sealed_ms = excluded.sealed_ms, profile = excluded.profile
         RETURNING revision",
    )
    .bind(id.to_string())
    .bind(i64::from(is_complete(profile)))
    .bind(now)
    .bind(profile.encode_to_vec())
    .fetch_one(&mut *connection)
    .await?;
    let revision = revision(&row)?;
    index::write(connection, id, profile, revision, now, None).await?;
    Ok(revision)
}

/// False if the row was there as it is. Only validated text goes into text columns:
/// PostgreSQL refuses a NUL, which would stop every job of the partition.
async fn write_job(
    connection: &mut AnyConnection,
    id: ProfileId,
    agent: &str,
    run: &Run,
) -> Result<bool, StoreError> {
    let commit = run.commit_sha.parse::<CommitSha>();
    let written = sqlx::query(
        "INSERT INTO jobs (profile_id, agent, github_host, repository_id, run_id, run_attempt,
            commit_sha, pull_request, run, first_seen_ms, repository_name)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
         ON CONFLICT (profile_id) DO UPDATE SET github_host = excluded.github_host,
            repository_id = excluded.repository_id, run_id = excluded.run_id,
            run_attempt = excluded.run_attempt, commit_sha = excluded.commit_sha,
            pull_request = excluded.pull_request, run = excluded.run,
            repository_name = excluded.repository_name
         WHERE jobs.run <> excluded.run OR jobs.repository_name <> excluded.repository_name",
    )
    .bind(id.to_string())
    .bind(agent)
    .bind(github_host(&run.server_url))
    .bind(run.repository_id.cast_signed())
    .bind(run.run_id.cast_signed())
    .bind(i64::from(run.run_attempt))
    .bind(commit.as_ref().map_or("", CommitSha::as_str))
    .bind(run.pull_request.cast_signed())
    .bind(run.encode_to_vec())
    .bind(now_ms())
    .bind(text_key(&run.repository))
    .execute(connection)
    .await?;
    Ok(written.rows_affected() > 0)
}

async fn add_notice(connection: &mut AnyConnection, id: ProfileId) -> Result<(), StoreError> {
    let query = sqlx::query("INSERT INTO outbox (profile_id, created_ms) VALUES ($1, $2)");
    query
        .bind(id.to_string())
        .bind(now_ms())
        .execute(connection)
        .await?;
    Ok(())
}
