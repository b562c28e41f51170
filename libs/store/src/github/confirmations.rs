//! GitHub's word on each job that an agent reported.

use std::collections::HashMap;

use prost::Message;
use runprint_model::{
    CommitSha, ProfileId,
    confirmation::reviewed,
    job::JobKey,
    v1::{Confirmation, Profile, Run, Standing},
};
use sqlx::{AnyConnection, Row, any::AnyRow};

use super::TaskLease;
use crate::{
    RepoId, ReportedJob, Store, StoreError,
    rows::{digest, message},
};

/// The confirmations that hold: an agent that changes its claim voids what was said of it.
macro_rules! select_confirmations {
    ($columns:literal, $condition:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM confirmations c JOIN jobs ON jobs.profile_id = c.profile_id
                AND jobs.run = c.claimed WHERE ",
            $condition
        )
    };
}

/// A confirmation, with what it is later found by.
#[derive(Debug, Clone, Default)]
pub struct CheckedClaim {
    pub confirmation: Confirmation,
    pub place: Place,
    /// Whether it can be a baseline, should its capture be complete.
    pub comparable: bool,
}

/// Where a job ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub runner: String,
    pub labels: Vec<String>,
}

impl Place {
    fn pool(&self) -> Vec<u8> {
        let mut labels: Vec<_> = self.labels.iter().map(|l| l.to_lowercase()).collect();
        labels.sort();
        digest(&labels.join("\n"))
    }
}

fn decode(row: &AnyRow) -> Result<Confirmation, StoreError> {
    message(row, "confirmation")
}

pub(crate) async fn forget_step_names(
    connection: &mut AnyConnection,
    id: ProfileId,
) -> Result<(), StoreError> {
    let query = sqlx::query("SELECT confirmation FROM confirmations WHERE profile_id = $1");
    let query = query.bind(id.to_string());
    if let Some(row) = query.fetch_optional(&mut *connection).await? {
        let mut confirmation = decode(&row)?;
        confirmation.step_names.clear();
        let query = sqlx::query("UPDATE confirmations SET confirmation = $2 WHERE profile_id = $1");
        let query = query
            .bind(id.to_string())
            .bind(confirmation.encode_to_vec());
        query.execute(connection).await?;
    }
    Ok(())
}

impl Store {
    /// `None` while GitHub has not been asked. Only a profile whose standing is
    /// [`Standing::Confirmed`] may be shown in public.
    pub async fn confirmation(&self, id: ProfileId) -> Result<Option<Confirmation>, StoreError> {
        let query = sqlx::query(select_confirmations!("confirmation", "c.profile_id = $1"));
        let row = query
            .bind(id.to_string())
            .fetch_optional(&self.pool)
            .await?;
        row.as_ref().map(decode).transpose()
    }

    /// As [`reviewed`] has it. `None` unless it is sealed and GitHub has such a job.
    pub async fn reviewed_profile(&self, id: ProfileId) -> Result<Option<Profile>, StoreError> {
        // In this order, a change of claim between the two reads voids the confirmation.
        let (profile, confirmation) = (self.profile(id).await?, self.confirmation(id).await?);
        let confirmation = confirmation.filter(|confirmation| confirmation.run.is_some());
        let both = profile.zip(confirmation);
        Ok(both.map(|(profile, confirmation)| reviewed(profile, Some(&confirmation))))
    }

    /// The jobs that agents reported for a run, oldest first, with what GitHub said of each.
    pub async fn claims_on_run(
        &self,
        repo: &RepoId,
        run_id: u64,
    ) -> Result<Vec<(ReportedJob, Option<Confirmation>)>, StoreError> {
        let jobs = self.jobs_of_run(&repo.host, repo.id, run_id).await?;
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let query = repo.query(select_confirmations!(
            "c.profile_id, confirmation",
            "jobs.github_host = $1 AND jobs.repository_id = $2 AND run_id = $3"
        ));
        let mut found = HashMap::<ProfileId, _>::new();
        for row in query
            .bind(run_id.cast_signed())
            .fetch_all(&self.pool)
            .await?
        {
            found.insert(
                row.try_get::<&str, _>("profile_id")?.parse()?,
                decode(&row)?,
            );
        }
        let claim = |job: ReportedJob| {
            let confirmation = found.remove(&job.id);
            (job, confirmation)
        };
        Ok(jobs.into_iter().map(claim).collect())
    }

    /// The profiles of the same job as this one, in the reviews of its head that refer to it.
    pub async fn reviewed_beside(
        &self,
        id: ProfileId,
        head: &CommitSha,
    ) -> Result<Vec<Profile>, StoreError> {
        let sql = "SELECT DISTINCT other.profile_id FROM review_profiles own
            JOIN reviews r ON r.id = own.review_id AND r.head_sha = $2
            JOIN review_profiles other ON other.review_id = own.review_id
            JOIN confirmations c ON c.profile_id = other.profile_id
            WHERE own.profile_id = $1 AND other.profile_id <> $1
            AND c.job_key = (SELECT job_key FROM confirmations WHERE profile_id = $1)";
        let query = sqlx::query_scalar(sql)
            .bind(id.to_string())
            .bind(head.as_str());
        let ids: Vec<String> = query.fetch_all(&self.pool).await?;
        self.reviewed_profiles(&ids.iter().map(String::as_str).collect())
            .await
    }

    /// The runs in which a job was confirmed for this head of this pull request.
    pub async fn confirmed_runs(
        &self,
        repo: &RepoId,
        pull_request: u64,
        head: &CommitSha,
    ) -> Result<Vec<u64>, StoreError> {
        let query = repo.query(select_confirmations!(
            "DISTINCT run_id",
            "c.github_host = $1 AND c.repository_id = $2 AND c.pull_request = $3 AND head_sha = $4"
        ));
        let query = query.bind(pull_request.cast_signed()).bind(head.as_str());
        let rows = query.fetch_all(&self.pool).await?;
        let id = |row: &AnyRow| Ok(row.try_get::<i64, _>(0)?.cast_unsigned());
        rows.iter().map(id).collect()
    }

    /// Whether a job was confirmed since then on this runner, or in this repository with
    /// these labels.
    pub async fn has_recorded_at(
        &self,
        repo: &RepoId,
        place: &Place,
        since_ms: i64,
    ) -> Result<bool, StoreError> {
        let sql = "SELECT standing FROM confirmations
                WHERE github_host = $1 AND runner = $3 AND checked_ms >= $5 AND standing = $6
            UNION ALL SELECT standing FROM confirmations
                WHERE github_host = $1 AND repository_id = $2 AND pool = $4
                AND checked_ms >= $5 AND standing = $6
            LIMIT 1";
        let query = repo
            .query(sql)
            .bind(digest(&place.runner))
            .bind(place.pool());
        let query = query.bind(since_ms).bind(Standing::Confirmed as i64);
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    /// Stores all or none, unless the task's lease has passed to another replica.
    pub async fn put_checked_claims(
        &self,
        lease: &TaskLease,
        claims: &[(&ReportedJob, CheckedClaim)],
        now_ms: i64,
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO confirmations (github_host, repository_id, profile_id, claimed,
                standing, head_sha, pull_request, job_key, runner, pool, comparable, checked_ms,
                confirmation)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
            ON CONFLICT (profile_id) DO UPDATE SET github_host = $1, repository_id = $2,
                claimed = $4, standing = $5, head_sha = $6, pull_request = $7, job_key = $8,
                runner = $9, pool = $10, comparable = $11, checked_ms = $12, confirmation = $13";
        let mut transaction = self.begin().await?;
        lease.hold(&mut transaction).await?;
        let unknown = Run::default();
        for (job, checked) in claims {
            let run = checked.confirmation.run.as_ref().unwrap_or(&unknown);
            (lease.repo.query(sql))
                .bind(job.id.to_string())
                .bind(job.run.encode_to_vec())
                .bind(i64::from(checked.confirmation.standing))
                .bind(run.commit_sha.as_str())
                .bind(run.pull_request.cast_signed())
                .bind(digest(JobKey::of(run).as_str()))
                .bind(digest(&checked.place.runner))
                .bind(checked.place.pool())
                .bind(i64::from(checked.comparable))
                .bind(now_ms)
                .bind(checked.confirmation.encode_to_vec())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}
