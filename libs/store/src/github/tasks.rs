//! The commenter's queue. A task is held by one replica at a time, and any number of wakes
//! before it is next taken count as one.

use sqlx::{Any, AnyConnection, Row, any::AnyArguments, query::Query};
use uuid::Uuid;

use crate::{RepoId, Store, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Confirm the jobs that agents reported for this run.
    Run(u64),
    /// Bring this pull request's review and comment up to date.
    PullRequest(u64),
    /// Look for pull requests that changed unannounced.
    Sweep,
}

impl Task {
    /// A query whose `$1` to `$4` are the task's key.
    fn query(self, repo: &RepoId, sql: &'static str) -> Query<'static, Any, AnyArguments> {
        let (kind, subject) = match self {
            Self::Run(id) => (1_i64, id),
            Self::PullRequest(number) => (2, number),
            Self::Sweep => (3, 0),
        };
        repo.query(sql).bind(kind).bind(subject.cast_signed())
    }

    pub(crate) fn wake(self, repo: &RepoId, now_ms: i64) -> Query<'static, Any, AnyArguments> {
        let sql = "INSERT INTO github_tasks (github_host, repository_id, kind, subject,
                due_ms, free_ms, holder, woken, woken_ms, failures)
            VALUES ($1, $2, $3, $4, $5, 0, '', 1, $5, 0)
            ON CONFLICT (github_host, repository_id, kind, subject) DO UPDATE SET
                woken = 1, woken_ms = $5, due_ms = CASE
                    WHEN github_tasks.free_ms > $5 THEN github_tasks.free_ms
                    WHEN github_tasks.due_ms > $5 THEN $5
                    ELSE github_tasks.due_ms END";
        self.query(repo, sql).bind(now_ms)
    }
}

/// The right to work on a task, until it runs out or another replica takes over.
#[derive(Debug, Clone)]
pub struct TaskLease {
    pub repo: RepoId,
    pub task: Task,
    /// When it was last woken.
    pub woken_ms: i64,
    /// How often in a row it has failed.
    pub failures: u32,
    holder: String,
}

/// Completes a statement that touches a task only while `$5` holds it.
macro_rules! while_held {
    ($sql:literal $(, $more:literal)?) => {
        concat!(
            $sql,
            " WHERE github_host = $1 AND repository_id = $2 AND kind = $3 AND subject = $4
                AND holder = $5 "
            $(, $more)?
        )
    };
}

/// Completes a query for the tasks on host `$1`, soonest first, that this release knows and
/// whose repository is not in the list `$2`.
macro_rules! soonest {
    ($columns:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM github_tasks WHERE github_host = $1 AND kind <= 3
                AND $2 NOT LIKE '%,' || CAST(repository_id AS TEXT) || ',%'
             ORDER BY due_ms, kind, subject LIMIT 1"
        )
    };
}

fn list(repositories: &[u64]) -> String {
    let ids = repositories.iter().map(|id| id.cast_signed().to_string());
    format!(",{},", ids.collect::<Vec<_>>().join(","))
}

impl TaskLease {
    fn query(&self, sql: &'static str) -> Query<'static, Any, AnyArguments> {
        self.task.query(&self.repo, sql).bind(self.holder.clone())
    }

    /// Fails if the task was taken over, and keeps it from that until the transaction ends.
    pub(super) async fn hold(&self, connection: &mut AnyConnection) -> Result<(), StoreError> {
        let query = self.query(while_held!("UPDATE github_tasks SET holder = holder"));
        match query.execute(connection).await?.rows_affected() {
            0 => Err(StoreError::TaskTakenOver),
            _ => Ok(()),
        }
    }
}

impl Store {
    /// Makes the task due: now, or when its holder has finished and it has rested.
    pub async fn wake(&self, repo: &RepoId, task: Task, now_ms: i64) -> Result<(), StoreError> {
        task.wake(repo, now_ms).execute(&self.pool).await?;
        Ok(())
    }

    /// When the next task on this host is due, leaving out the `busy` repositories.
    pub async fn next_task_due(&self, host: &str, busy: &[u64]) -> Result<Option<i64>, StoreError> {
        let query = sqlx::query_scalar(soonest!("due_ms")).bind(host);
        Ok(query.bind(list(busy)).fetch_optional(&self.pool).await?)
    }

    /// Takes the task that has been due longest, leaving out the `busy` repositories.
    pub async fn take_task(
        &self,
        host: &str,
        busy: &[u64],
        now_ms: i64,
        until_ms: i64,
    ) -> Result<Option<TaskLease>, StoreError> {
        let holder = Uuid::new_v4().to_string();
        let query = sqlx::query(concat!(
            "UPDATE github_tasks SET holder = $3, woken = 0, due_ms = $5, free_ms = $5
             WHERE github_host = $1 AND due_ms <= $4 AND (repository_id, kind, subject) = (",
            soonest!("repository_id, kind, subject"),
            ") RETURNING repository_id, kind, subject, woken_ms, failures"
        ));
        let query = query.bind(host).bind(list(busy)).bind(holder.clone());
        // To the end, so that SQLite has committed before the task is worked on.
        let rows = query.bind(now_ms).bind(until_ms).fetch_all(&self.pool);
        let Some(row) = rows.await?.pop() else {
            return Ok(None);
        };
        let number = |column| row.try_get::<i64, _>(column).map(i64::cast_unsigned);
        Ok(Some(TaskLease {
            repo: RepoId {
                host: host.to_owned(),
                id: number("repository_id")?,
            },
            task: match number("kind")? {
                1 => Task::Run(number("subject")?),
                2 => Task::PullRequest(number("subject")?),
                _ => Task::Sweep,
            },
            woken_ms: row.try_get("woken_ms")?,
            failures: number("failures")?.try_into().unwrap_or(u32::MAX),
            holder,
        }))
    }

    pub async fn renew_task(&self, lease: &TaskLease, until_ms: i64) -> Result<(), StoreError> {
        let sql = while_held!("UPDATE github_tasks SET due_ms = $6, free_ms = $6");
        let renewed = lease.query(sql).bind(until_ms).execute(&self.pool).await?;
        match renewed.rows_affected() {
            0 => Err(StoreError::TaskTakenOver),
            _ => Ok(()),
        }
    }

    /// Gives the task back with `lease.failures`. It rests until `rested_ms`, and is then due
    /// if it was woken meanwhile; else at `due_ms`, or with none, when it is next woken.
    pub async fn finish_task(
        &self,
        lease: &TaskLease,
        rested_ms: i64,
        due_ms: Option<i64>,
    ) -> Result<(), StoreError> {
        if due_ms.is_none() {
            let delete = lease.query(while_held!("DELETE FROM github_tasks", "AND woken = 0"));
            if delete.execute(&self.pool).await?.rows_affected() > 0 {
                return Ok(());
            }
        }
        let query = lease.query(while_held!(
            "UPDATE github_tasks SET holder = '', free_ms = $6, failures = $8,
                due_ms = CASE WHEN woken = 1 THEN $6 ELSE $7 END"
        ));
        let due_ms = due_ms.unwrap_or(rested_ms).max(rested_ms);
        let query = query.bind(rested_ms).bind(due_ms);
        let query = query.bind(i64::from(lease.failures));
        query.execute(&self.pool).await?;
        Ok(())
    }
}
