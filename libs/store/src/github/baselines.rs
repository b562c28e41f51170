//! The records that a head can be compared with.

use std::collections::{BTreeSet, HashMap};

use runprint_model::{
    CommitSha,
    job::JobKey,
    v1::{Confirmation, ProfileRef, Run},
};
use sqlx::{Row, any::AnyRow};

use crate::{
    RepoId, Store, StoreError,
    rows::{digest, message, revision},
};

/// A confirmed, complete profile of a job that was not cancelled.
#[derive(Debug, Clone, PartialEq)]
pub struct BaselineRecord {
    pub profile: ProfileRef,
    /// As GitHub confirmed it.
    pub run: Run,
}

/// The newest `$3` records of each job, newest first, out of the newest 20,000 in all.
macro_rules! newest_of_each_job {
    ($entered:literal, $rest:literal) => {
        concat!(
            "SELECT ranked.profile_id, revision, confirmation FROM (
                SELECT recent.*, ROW_NUMBER() OVER (PARTITION BY job_key
                    ORDER BY entered DESC, run_id DESC, run_attempt DESC) AS place
                FROM (SELECT c.profile_id, job_key, revision, run_id, run_attempt, ",
            $entered,
            " AS entered FROM confirmations c
                    JOIN jobs ON jobs.profile_id = c.profile_id AND jobs.run = c.claimed
                    JOIN profiles ON profiles.id = c.profile_id ",
            $rest,
            " AND comparable = 1 AND complete = 1 ORDER BY entered DESC LIMIT 20000) recent
            ) ranked JOIN confirmations ON confirmations.profile_id = ranked.profile_id
            WHERE place <= $3
            ORDER BY entered DESC, run_id DESC, run_attempt DESC, ranked.profile_id"
        )
    };
}

impl BaselineRecord {
    fn from_row(row: &AnyRow) -> Result<Self, StoreError> {
        let run = message::<Confirmation>(row, "confirmation")?
            .run
            .unwrap_or_default();
        let profile = ProfileRef {
            id: row.try_get("profile_id")?,
            revision: revision(row)?,
            commit_sha: run.commit_sha.clone(),
            unaccepted: Vec::new(),
        };
        Ok(Self { profile, run })
    }
}

impl Store {
    /// Each job's latest record among the pull request's other heads, from runs older than
    /// `before_run`. Newest first.
    pub async fn earlier_records(
        &self,
        repo: &RepoId,
        pull_request: u64,
        head: &CommitSha,
        before_run: u64,
    ) -> Result<Vec<BaselineRecord>, StoreError> {
        // A push run names no pull request, so it is found by a head that was reviewed.
        let query = repo.query(newest_of_each_job!(
            "run_id",
            "WHERE c.profile_id IN (
                SELECT profile_id FROM confirmations
                    WHERE github_host = $1 AND repository_id = $2 AND pull_request = $4
                UNION SELECT profile_id FROM reviews r JOIN confirmations pushed
                    ON pushed.github_host = $1 AND pushed.repository_id = $2
                    AND pushed.head_sha = r.head_sha AND pushed.pull_request = 0
                    WHERE r.github_host = $1 AND r.repository_id = $2 AND r.pull_request = $4
            ) AND c.head_sha <> $5 AND run_id < $6"
        ));
        let query = query.bind(1_i64).bind(pull_request.cast_signed());
        let before_run = i64::try_from(before_run).unwrap_or(i64::MAX);
        let query = query.bind(head.as_str()).bind(before_run);
        let rows = query.fetch_all(&self.pool).await?;
        rows.iter().map(BaselineRecord::from_row).collect()
    }

    /// Each job's latest `depth` records on a branch, other than those of `head`, as the
    /// branch stood when run `before.1` was made at `before.0`. Newest first.
    pub async fn branch_records(
        &self,
        repo: &RepoId,
        branch: &str,
        head: &CommitSha,
        before: (i64, u64),
        depth: u32,
    ) -> Result<Vec<BaselineRecord>, StoreError> {
        // GitHub's times are whole seconds, so the order of run ids breaks a tie.
        let query = repo.query(newest_of_each_job!(
            "entered_ms",
            "JOIN branch_records b ON b.profile_id = c.profile_id
             WHERE b.github_host = $1 AND b.repository_id = $2 AND c.repository_id = $2
                AND branch = $4 AND c.head_sha <> $5
                AND entered_ms <= $6 AND (entered_ms < $6 OR run_id < $7)"
        ));
        let query = query
            .bind(i64::from(depth))
            .bind(branch)
            .bind(head.as_str());
        let before_run = i64::try_from(before.1).unwrap_or(i64::MAX);
        let query = query.bind(before.0).bind(before_run);
        let rows = query.fetch_all(&self.pool).await?;
        self.with_unaccepted(repo, &[branch], &rows).await
    }

    /// The latest `depth` complete records of the job of `run` on each of `lines`, from before
    /// that run was made. A line is a branch or, with a colon in its name, other runs of one sort.
    pub async fn recent_records(
        &self,
        repo: &RepoId,
        lines: &[&str],
        (run, made_ms): (&Run, i64),
        depth: u32,
    ) -> Result<Vec<ProfileRef>, StoreError> {
        let sql = "SELECT c.profile_id, revision, confirmation FROM confirmations c
            JOIN jobs ON jobs.profile_id = c.profile_id AND jobs.run = c.claimed
            JOIN profiles ON profiles.id = c.profile_id AND complete = 1
            JOIN branch_records b ON b.profile_id = c.profile_id AND branch = $3
            WHERE c.github_host = $1 AND c.repository_id = $2 AND job_key = $4 AND run_id <> $6
                AND entered_ms <= $5 AND (entered_ms < $5 OR run_id < $6)
            ORDER BY entered_ms DESC, run_id DESC, run_attempt DESC LIMIT $7";
        let mut rows = Vec::new();
        for line in lines {
            let query = repo
                .query(sql)
                .bind(*line)
                .bind(digest(JobKey::of(run).as_str()));
            let query = query.bind(made_ms).bind(run.run_id.cast_signed());
            rows.extend(query.bind(i64::from(depth)).fetch_all(&self.pool).await?);
        }
        let records = self.with_unaccepted(repo, lines, &rows).await?;
        Ok(records.into_iter().map(|it| it.profile).collect())
    }

    /// What an open alert is about is withheld from all records of the jobs that showed it on these
    /// lines. So undoing an acceptance also reaches the runs that were made while it stood.
    async fn with_unaccepted(
        &self,
        repo: &RepoId,
        lines: &[&str],
        records: &[AnyRow],
    ) -> Result<Vec<BaselineRecord>, StoreError> {
        let sql = "SELECT job_key, deeds FROM alerted_jobs
            WHERE github_host = $1 AND repository_id = $2 AND line = $3 AND accepted = 0
            GROUP BY job_key, deeds ORDER BY MAX(number) DESC LIMIT 10000";
        let mut open = HashMap::<Vec<u8>, BTreeSet<Vec<u8>>>::new();
        for line in lines.iter().filter(|_| !records.is_empty()) {
            for row in repo.query(sql).bind(*line).fetch_all(&self.pool).await? {
                open.entry(row.try_get(0)?)
                    .or_default()
                    .insert(row.try_get(1)?);
            }
        }
        let record = |row| {
            let mut record = BaselineRecord::from_row(row)?;
            let deeds = open.get(&digest(JobKey::of(&record.run).as_str()));
            record.profile.unaccepted = deeds.into_iter().flatten().flatten().copied().collect();
            Ok(record)
        };
        records.iter().map(record).collect()
    }

    pub async fn is_base_branch(&self, repo: &RepoId, branch: &str) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM base_branches WHERE github_host = $1 AND repository_id = $2 AND branch = $3";
        let found = repo
            .query(sql)
            .bind(branch)
            .fetch_optional(&self.pool)
            .await?;
        Ok(found.is_some())
    }

    pub async fn is_on_branch(&self, profile: &str, branch: &str) -> Result<bool, StoreError> {
        let query =
            sqlx::query("SELECT 1 FROM branch_records WHERE profile_id = $1 AND branch = $2");
        let found = query
            .bind(profile)
            .bind(branch)
            .fetch_optional(&self.pool)
            .await?;
        Ok(found.is_some())
    }
}
