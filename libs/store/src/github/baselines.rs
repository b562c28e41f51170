//! The records that a head can be compared with.

use runprint_model::{
    CommitSha, ProfileId,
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
        rows.iter().map(BaselineRecord::from_row).collect()
    }

    /// The latest `depth` records of the job of `run` that its branch had before that run, whose
    /// profile is `own`. Newest first.
    pub async fn records_before(
        &self,
        repo: &RepoId,
        branch: &str,
        (run, own): (&Run, ProfileId),
        depth: u32,
    ) -> Result<Vec<BaselineRecord>, StoreError> {
        let query = repo.query(newest_of_each_job!(
            "entered_ms",
            "JOIN branch_records b ON b.profile_id = c.profile_id
             WHERE b.github_host = $1 AND b.repository_id = $2 AND c.repository_id = $2
                AND branch = $4 AND c.head_sha <> $5 AND run_id < $7 AND job_key = $8
                AND entered_ms <= COALESCE((SELECT entered_ms FROM branch_records
                    WHERE profile_id = $6 AND branch = $4), entered_ms)"
        ));
        let query = query
            .bind(i64::from(depth))
            .bind(branch)
            .bind(&*run.commit_sha);
        let query = query.bind(own.to_string()).bind(run.run_id.cast_signed());
        let rows = query
            .bind(digest(JobKey::of(run).as_str()))
            .fetch_all(&self.pool)
            .await?;
        rows.iter().map(BaselineRecord::from_row).collect()
    }

    /// Notes that these jobs' commit became the branch's tip at `entered_ms`.
    pub async fn add_to_branch(
        &self,
        repo: &RepoId,
        branch: &str,
        entered_ms: i64,
        profiles: &[ProfileId],
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO branch_records
                (github_host, repository_id, branch, entered_ms, profile_id)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT (profile_id, branch) DO NOTHING";
        let mut transaction = self.begin().await?;
        for id in profiles {
            let query = repo.query(sql).bind(branch).bind(entered_ms);
            let query = query.bind(id.to_string());
            query.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
