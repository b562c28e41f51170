//! Jobs with no pull request, once they have been compared with their recent runs.

use runprint_model::{ProfileId, search::text_key, v1::Run};
use sqlx::{AnyConnection, Row, any::AnyRow};

use super::TaskLease;
use crate::{
    RepoId, Store, StoreError,
    alerts::{Raised, raise},
    rows::{digest, narrow, revision},
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Judgement {
    pub profile_id: String,
    pub revision: u32,
    pub complete: bool,
    pub cancelled: bool,
    /// When its run was made.
    pub made_ms: i64,
    /// What it is compared with. None, if a pull request shows it.
    pub lines: Vec<String>,
    pub baseline_runs: usize,
}

/// All that is stored of one job at once, so that it joins no baseline before its alerts are there.
#[derive(Debug, Clone, Default)]
pub struct Judged {
    /// As GitHub confirmed it.
    pub run: Run,
    /// Empty for a job with no record.
    pub profile_id: String,
    pub line: String,
    /// From when it is a record of that line, if it is one.
    pub entered_ms: Option<i64>,
    pub judgement: Option<Judgement>,
    pub raised: Vec<Raised>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FollowedRun {
    pub made_ms: i64,
    pub check_id: Option<u64>,
    pub check_digest: String,
}

macro_rules! select_judgements {
    ($rest:literal) => {
        concat!(
            "SELECT profile_id, revision, complete, cancelled, made_ms, lines, baseline_runs
             FROM judgements WHERE ",
            $rest
        )
    };
}

fn judgement(row: &AnyRow) -> Result<Judgement, StoreError> {
    let number = |column| row.try_get::<i64, _>(column);
    Ok(Judgement {
        profile_id: row.try_get("profile_id")?,
        revision: revision(row)?,
        complete: number("complete")? != 0,
        cancelled: number("cancelled")? != 0,
        made_ms: number("made_ms")?,
        lines: row
            .try_get::<&str, _>("lines")?
            .lines()
            .map(str::to_owned)
            .collect(),
        baseline_runs: number("baseline_runs")?.try_into().unwrap_or(0),
    })
}

impl Store {
    /// Stores it, unless the task's lease has passed to another replica.
    pub async fn put_judged(
        &self,
        lease: &TaskLease,
        judged: &Judged,
        now_ms: i64,
    ) -> Result<(), StoreError> {
        let (repo, mut transaction) = (&lease.repo, self.begin().await?);
        lease.hold(&mut transaction).await?;
        let job = (&judged.run, &*judged.profile_id);
        raise(
            &mut transaction,
            (repo, &judged.line),
            job,
            &judged.raised,
            now_ms,
        )
        .await?;
        if let Some(judgement) = &judged.judgement {
            write(&mut transaction, repo, &judged.run, judgement).await?;
        }
        if let Some(entered_ms) = judged.entered_ms {
            let sql = "INSERT INTO branch_records (github_host, repository_id, branch, entered_ms, profile_id)
                VALUES ($1, $2, $3, $4, $5) ON CONFLICT (profile_id, branch) DO NOTHING";
            let query = repo.query(sql).bind(judged.line.as_str()).bind(entered_ms);
            query
                .bind(judged.profile_id.as_str())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn judgement(&self, id: ProfileId) -> Result<Option<Judgement>, StoreError> {
        let query = sqlx::query(select_judgements!("profile_id = $1")).bind(id.to_string());
        query
            .fetch_optional(&self.pool)
            .await?
            .as_ref()
            .map(judgement)
            .transpose()
    }

    pub async fn judgements_of_run(
        &self,
        repo: &RepoId,
        run_id: u64,
    ) -> Result<Vec<Judgement>, StoreError> {
        let query = repo.query(select_judgements!(
            "github_host = $1 AND repository_id = $2 AND run_id = $3"
        ));
        let rows = query
            .bind(run_id.cast_signed())
            .fetch_all(&self.pool)
            .await?;
        rows.iter().map(judgement).collect()
    }

    /// Of the job with this workflow and display name, from before it, and not cancelled. The
    /// latest first.
    pub async fn judgements_before(
        &self,
        repo: &RepoId,
        run: &Run,
        only_complete: bool,
        limit: u32,
    ) -> Result<Vec<Judgement>, StoreError> {
        let query = repo.query(select_judgements!(
            "github_host = $1 AND repository_id = $2 AND workflow = $3 AND job_name = $4
             AND github_job_id < $5 AND cancelled = 0 AND complete >= $6 AND lines <> ''
             ORDER BY github_job_id DESC LIMIT $7"
        ));
        let query = query
            .bind(digest(&run.workflow_path))
            .bind(digest(&run.job_name));
        let query = query
            .bind(run.github_job_id.cast_signed())
            .bind(i64::from(only_complete));
        let rows = query.bind(i64::from(limit)).fetch_all(&self.pool).await?;
        rows.iter().map(judgement).collect()
    }

    /// Whether a job of this workflow, or with `None` of any, has been judged.
    pub async fn has_judged(
        &self,
        repo: &RepoId,
        workflow_path: Option<&str>,
    ) -> Result<bool, StoreError> {
        let query = match workflow_path {
            Some(path) => repo
                .query("SELECT 1 FROM judgements WHERE github_host = $1 AND repository_id = $2 AND workflow = $3 LIMIT 1")
                .bind(digest(path)),
            None => repo.query("SELECT 1 FROM judgements WHERE github_host = $1 AND repository_id = $2 LIMIT 1"),
        };
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn followed_run(
        &self,
        repo: &RepoId,
        run_id: u64,
    ) -> Result<Option<FollowedRun>, StoreError> {
        let sql = "SELECT made_ms, check_id, check_digest FROM followed_runs
            WHERE github_host = $1 AND repository_id = $2 AND run_id = $3";
        let row = repo
            .query(sql)
            .bind(run_id.cast_signed())
            .fetch_optional(&self.pool)
            .await?;
        let followed = |row: AnyRow| {
            Ok(FollowedRun {
                made_ms: row.try_get(0)?,
                check_id: Some(row.try_get::<i64, _>(1)?.cast_unsigned()).filter(|id| *id != 0),
                check_digest: row.try_get(2)?,
            })
        };
        row.map(followed).transpose()
    }

    pub async fn follow_run(
        &self,
        repo: &RepoId,
        run_id: u64,
        run: &FollowedRun,
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO followed_runs (github_host, repository_id, run_id, made_ms, check_id, check_digest)
            VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (github_host, repository_id, run_id)
            DO UPDATE SET check_id = $5, check_digest = $6";
        let query = repo.query(sql).bind(run_id.cast_signed()).bind(run.made_ms);
        let query = query.bind(run.check_id.unwrap_or(0).cast_signed());
        query
            .bind(run.check_digest.as_str())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Notes what a merged pull request's head showed, and its gate passed.
    pub async fn vouch(
        &self,
        repo: &RepoId,
        pull_request: u64,
        head: &str,
        deeds: Vec<u8>,
    ) -> Result<(), StoreError> {
        let sql = "UPDATE reviews SET vouched = $5
            WHERE github_host = $1 AND repository_id = $2 AND pull_request = $3 AND head_sha = $4";
        let query = repo.query(sql).bind(pull_request.cast_signed()).bind(head);
        query.bind(deeds).execute(&self.pool).await?;
        Ok(())
    }

    /// All of that in a row.
    pub async fn vouched(&self, repo: &RepoId) -> Result<Vec<u8>, StoreError> {
        let sql = "SELECT vouched FROM reviews WHERE github_host = $1 AND repository_id = $2 AND vouched IS NOT NULL";
        let mut all = Vec::new();
        for row in repo.query(sql).fetch_all(&self.pool).await? {
            all.extend(row.try_get::<&[u8], _>(0)?);
        }
        Ok(all)
    }
}

async fn write(
    connection: &mut AnyConnection,
    repo: &RepoId,
    run: &Run,
    it: &Judgement,
) -> Result<(), StoreError> {
    let sql = "INSERT INTO judgements (github_host, repository_id, profile_id, repository_name, run_id,
            github_job_id, workflow, job_name, revision, complete, cancelled, made_ms, lines, baseline_runs)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
        ON CONFLICT (profile_id) DO UPDATE SET revision = $9, complete = $10, cancelled = $11,
            lines = $13, baseline_runs = $14";
    (repo.query(sql))
        .bind(it.profile_id.as_str())
        .bind(text_key(&run.repository))
        .bind(run.run_id.cast_signed())
        .bind(run.github_job_id.cast_signed())
        .bind(digest(&run.workflow_path))
        .bind(digest(&run.job_name))
        .bind(i64::from(it.revision))
        .bind(i64::from(it.complete))
        .bind(i64::from(it.cancelled))
        .bind(it.made_ms)
        .bind(it.lines.join("\n"))
        .bind(narrow(it.baseline_runs))
        .execute(connection)
        .await?;
    Ok(())
}
