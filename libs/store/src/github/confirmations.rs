//! GitHub's word on each job that an agent reported.

use std::collections::HashMap;

use prost::Message;
use runprint_model::{
    CommitSha, ProfileId,
    v1::{Confirmation, Gap, GapKind, JobResult, Profile, Run, Standing},
};
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, Row, any::AnyRow};

use super::{RepoId, TaskLease, step_names};
use crate::{Job, Store, StoreError};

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
pub struct Finding {
    pub confirmation: Confirmation,
    /// What jobs of two commits are matched on.
    pub job_key: String,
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

/// A job's text may be too long for an index, or hold a NUL.
fn digest(text: &str) -> Vec<u8> {
    Sha256::digest(text)[..16].to_vec()
}

pub(super) fn decode(row: &AnyRow) -> Result<Confirmation, StoreError> {
    let bytes: &[u8] = row.try_get("confirmation")?;
    Ok(Confirmation::decode(bytes)?)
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

    /// The profile as a review shows it: with GitHub's facts and final step names, and with a
    /// gap if another claims its job. `None` unless it is sealed and GitHub has such a job.
    pub async fn reviewed_profile(&self, id: ProfileId) -> Result<Option<Profile>, StoreError> {
        // In this order, a change of claim between the two reads voids the confirmation.
        let (profile, confirmation) = (self.profile(id).await?, self.confirmation(id).await?);
        let confirmation = confirmation.filter(|confirmation| confirmation.run.is_some());
        let (Some(mut profile), Some(confirmation)) = (profile, confirmation) else {
            return Ok(None);
        };
        step_names::correct(&mut profile.steps, &confirmation.step_names);
        if confirmation.cancelled {
            profile.set_result(JobResult::Cancelled);
        }
        if confirmation.standing() != Standing::Confirmed {
            let capture = profile.capture.get_or_insert_default();
            capture.complete = false;
            capture.gaps.push(Gap {
                kind: GapKind::ConflictingClaims.into(),
                count: 1,
                detail: String::new(),
            });
        }
        profile.run = confirmation.run;
        Ok(Some(profile))
    }

    /// The jobs that agents reported for a run, oldest first, with what GitHub said of each.
    pub async fn claims_on_run(
        &self,
        repo: &RepoId,
        run_id: u64,
    ) -> Result<Vec<(Job, Option<Confirmation>)>, StoreError> {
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
        let claim = |job: Job| {
            let confirmation = found.remove(&job.id);
            (job, confirmation)
        };
        Ok(jobs.into_iter().map(claim).collect())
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
    pub async fn put_findings(
        &self,
        lease: &TaskLease,
        findings: &[(&Job, Finding)],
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
        for (job, finding) in findings {
            let run = finding.confirmation.run.as_ref().unwrap_or(&unknown);
            (lease.repo.query(sql))
                .bind(job.id.to_string())
                .bind(job.run.encode_to_vec())
                .bind(i64::from(finding.confirmation.standing))
                .bind(run.commit_sha.as_str())
                .bind(run.pull_request.cast_signed())
                .bind(digest(&finding.job_key))
                .bind(digest(&finding.place.runner))
                .bind(finding.place.pool())
                .bind(i64::from(finding.comparable))
                .bind(now_ms)
                .bind(finding.confirmation.encode_to_vec())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}
