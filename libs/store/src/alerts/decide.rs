//! Accepting an alert, and undoing that.

use std::collections::BTreeSet;

use prost::Message;
use runprint_model::{
    time::milliseconds,
    v1::{AlertedJob, Decision, alert_event::Change},
};
use sqlx::{AnyConnection, Row};

use super::events;
use crate::{
    RepoId, Store, StoreError,
    github::Task,
    rows::message,
    search::{
        Repositories,
        sql::{Statement, all},
    },
};

/// The check runs of this many of an alert's latest runs in a repository are written again.
const RUNS_RECHECKED: usize = 50;

/// Which of an alert's jobs a decision is about.
#[derive(Debug, Clone, Default)]
pub struct Decided {
    pub alert_id: String,
    pub repositories: Repositories,
    /// The alert's version that was looked at. Jobs that have joined since are left as they are.
    pub version: Option<u64>,
    /// Only those of this branch.
    pub line: Option<String>,
}

impl Statement {
    fn decided(&mut self, jobs: &Decided, accepts: bool) -> String {
        let mut conditions = vec![
            format!("alert_id = {}", self.bind(&jobs.alert_id)),
            self.repositories("alerted_jobs", &jobs.repositories),
            format!("accepted = {}", u8::from(!accepts)),
        ];
        let version = jobs.version.map(|it| i64::try_from(it).unwrap_or(i64::MAX));
        conditions.extend(version.map(|it| format!("number <= {}", self.bind(it))));
        conditions.extend(
            jobs.line
                .as_ref()
                .map(|it| format!("line = {}", self.bind(it))),
        );
        all(&conditions)
    }
}

impl Store {
    /// Records the decision in each repository where it changes something, and returns their names.
    pub async fn decide(
        &self,
        jobs: &Decided,
        decision: &Decision,
    ) -> Result<Vec<String>, StoreError> {
        let mut transaction = self.begin().await?;
        events::lock(&mut transaction).await?;
        let mut statement = Statement::default();
        let sql = format!(
            "SELECT github_host, repository_id, repository_name, job FROM alerted_jobs WHERE number IN (
                SELECT MIN(number) FROM alerted_jobs WHERE {} GROUP BY github_host, repository_id)
             ORDER BY repository_name",
            statement.decided(jobs, decision.accepted)
        );
        let firsts = statement.fetch(&mut transaction, sql).await?;
        let mut statement = Statement::default();
        let sql = format!(
            "UPDATE alerted_jobs SET accepted = {} WHERE {}",
            u8::from(decision.accepted),
            statement.decided(jobs, decision.accepted)
        );
        statement.fetch(&mut transaction, sql).await?;

        let (mut names, at_ms) = (Vec::new(), milliseconds(decision.time).unwrap_or(0));
        for row in firsts {
            let repo = RepoId {
                host: row.try_get("github_host")?,
                id: row.try_get::<i64, _>("repository_id")?.cast_unsigned(),
            };
            let job = AlertedJob {
                accepted: decision.accepted,
                ..message(&row, "job")?
            };
            let decision = Decision {
                repository: job
                    .run
                    .as_ref()
                    .map(|run| run.repository.clone())
                    .unwrap_or_default(),
                ..decision.clone()
            };
            let sql = "INSERT INTO alert_decisions (github_host, repository_id, alert_id, repository_name, decision)
                VALUES ($1, $2, $3, $4, $5)";
            let query = repo.query(sql).bind(jobs.alert_id.as_str());
            let query = query.bind(row.try_get::<String, _>("repository_name")?);
            query
                .bind(decision.encode_to_vec())
                .execute(&mut *transaction)
                .await?;
            let change = if decision.accepted {
                Change::Accepted
            } else {
                Change::Reopened
            };
            events::add(
                &mut transaction,
                (&jobs.alert_id, change),
                &job,
                Some(&decision),
                at_ms,
            )
            .await?;
            wake_readers(&mut transaction, &repo, &jobs.alert_id, at_ms).await?;
            names.push(decision.repository);
        }
        transaction.commit().await?;
        Ok(names)
    }

    /// Each open alert of a branch, with the deeds of all its jobs there.
    pub async fn open_alerts_on(
        &self,
        repo: &RepoId,
        line: &str,
    ) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let sql = "SELECT DISTINCT alert_id, deeds FROM alerted_jobs
            WHERE github_host = $1 AND repository_id = $2 AND line = $3 AND accepted = 0 ORDER BY alert_id";
        let mut alerts: Vec<(String, Vec<u8>)> = Vec::new();
        for row in repo.query(sql).bind(line).fetch_all(&self.pool).await? {
            let (id, deeds): (String, Vec<u8>) = (row.try_get(0)?, row.try_get(1)?);
            match alerts.last_mut().filter(|(last, _)| *last == id) {
                Some((_, all)) => all.extend(deeds),
                None => alerts.push((id, deeds)),
            }
        }
        Ok(alerts)
    }
}

/// The runs whose check run shows the alert, and the pull requests whose baseline may.
async fn wake_readers(
    connection: &mut AnyConnection,
    repo: &RepoId,
    alert_id: &str,
    now_ms: i64,
) -> Result<(), StoreError> {
    let number = |row| Ok::<_, StoreError>(Row::try_get::<i64, _>(&row, 0)?.cast_unsigned());
    let sql = "SELECT DISTINCT run_id FROM alerted_jobs WHERE github_host = $1 AND repository_id = $2 AND alert_id = $3";
    let runs = repo
        .query(sql)
        .bind(alert_id)
        .fetch_all(&mut *connection)
        .await?;
    let runs: BTreeSet<_> = runs.into_iter().map(number).collect::<Result<_, _>>()?;
    let sql = "SELECT number FROM pull_requests WHERE github_host = $1 AND repository_id = $2 AND is_open = 1";
    let pulls = repo.query(sql).fetch_all(&mut *connection).await?;
    let pulls: Vec<_> = pulls.into_iter().map(number).collect::<Result<_, _>>()?;
    let runs = runs.into_iter().rev().take(RUNS_RECHECKED).map(Task::Run);
    for task in runs.chain(pulls.into_iter().map(Task::PullRequest)) {
        task.wake(repo, now_ms).execute(&mut *connection).await?;
    }
    Ok(())
}
