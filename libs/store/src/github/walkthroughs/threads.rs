//! Threads belong to the pull request, and so outlast its revisions. Until a comment is
//! submitted, only its writer sees it.

use prost::Message;
use runprint_walkthrough::model::{Anchor, Person};
use sqlx::{AnyConnection, Row};

use super::pull::{ExplainedPull, Unchanged, announce, delete_empty};
use crate::{Store, StoreError, rows::now_ms};

/// For each pull request. The second keeps one person from using up the first.
pub const MAX_COMMENTS: i64 = 5000;
pub const MAX_COMMENTS_OF_USER: i64 = 250;
/// A second click on a slow link comes within this time.
const REPEAT_MS: i64 = 30_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Thread {
    pub id: i64,
    pub anchor: Anchor,
    /// A login.
    pub resolved_by: Option<String>,
    /// Never empty. The first is by whoever opened it.
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Comment {
    pub id: i64,
    pub author: Person,
    /// Markdown.
    pub body: String,
    /// `None` for a draft.
    pub submitted_ms: Option<i64>,
}

pub enum ThreadTarget {
    New(Anchor),
    Reply(i64),
}

impl Thread {
    pub fn is_draft(&self) -> bool {
        self.comments.iter().all(|it| it.submitted_ms.is_none())
    }

    pub fn holds_merge(&self) -> bool {
        self.resolved_by.is_none() && !self.is_draft()
    }
}

impl Store {
    /// Oldest first, with the drafts of `viewer` alone.
    pub async fn threads(
        &self,
        pull: &ExplainedPull,
        viewer: Option<u64>,
    ) -> Result<Vec<Thread>, StoreError> {
        let sql = "SELECT t.id AS thread, anchor, resolved_by, c.id AS comment, user_id, login,
                body, submitted_ms
            FROM walkthrough_threads t JOIN walkthrough_comments c ON c.thread_id = t.id
            WHERE t.pull_id = $1 AND (submitted_ms > 0 OR user_id = $2)
            ORDER BY t.id, submitted_ms = 0, submitted_ms, c.id";
        let query = sqlx::query(sql).bind(pull.id);
        let query = query.bind(viewer.map_or(-1, u64::cast_signed));
        let mut threads: Vec<Thread> = Vec::new();
        for row in query.fetch_all(&self.pool).await? {
            let comment = Comment {
                id: row.try_get("comment")?,
                author: Person {
                    id: row.try_get::<i64, _>("user_id")?.cast_unsigned(),
                    login: row.try_get("login")?,
                },
                body: String::from_utf8_lossy(row.try_get("body")?).into_owned(),
                submitted_ms: Some(row.try_get("submitted_ms")?).filter(|at| *at > 0),
            };
            let (id, resolved_by): (i64, String) =
                (row.try_get("thread")?, row.try_get("resolved_by")?);
            match threads.last_mut().filter(|thread| thread.id == id) {
                Some(thread) => thread.comments.push(comment),
                None => threads.push(Thread {
                    id,
                    anchor: Anchor::decode(row.try_get::<&[u8], _>("anchor")?)?,
                    resolved_by: Some(resolved_by).filter(|login| !login.is_empty()),
                    comments: vec![comment],
                }),
            }
        }
        Ok(threads)
    }

    pub async fn count_unresolved_threads(
        &self,
        pull: &ExplainedPull,
    ) -> Result<usize, StoreError> {
        let sql = "SELECT COUNT(*) FROM walkthrough_threads t
            WHERE pull_id = $1 AND resolved_by = '' AND EXISTS (SELECT 1
                FROM walkthrough_comments c WHERE c.thread_id = t.id AND submitted_ms > 0)";
        let query = sqlx::query_scalar::<_, i64>(sql).bind(pull.id);
        let count = query.fetch_one(&self.pool).await?;
        Ok(count.try_into().unwrap_or(usize::MAX))
    }

    /// Returns the thread's id. A form that is sent twice adds its words once.
    pub async fn add_draft(
        &self,
        pull: &ExplainedPull,
        author: &Person,
        target: ThreadTarget,
        body: &str,
    ) -> Result<i64, Unchanged> {
        let mut transaction = self.change(pull).await?;
        let user = author.id.cast_signed();
        if let Some(thread) = repeated(&mut transaction, pull, user, &target, body).await? {
            return Ok(thread);
        }
        let sql = "SELECT COUNT(*), COUNT(CASE WHEN user_id = $2 THEN 1 END)
            FROM walkthrough_comments WHERE pull_id = $1";
        let query = sqlx::query_as::<_, (i64, i64)>(sql)
            .bind(pull.id)
            .bind(user);
        let (all, own) = query.fetch_one(&mut *transaction).await?;
        if all >= MAX_COMMENTS || own >= MAX_COMMENTS_OF_USER {
            return Err(Unchanged::Full(format!(
                "a pull request takes {MAX_COMMENTS} comments, and {MAX_COMMENTS_OF_USER} of one person"
            )));
        }
        let query = match target {
            ThreadTarget::New(anchor) => {
                let sql = "INSERT INTO walkthrough_threads (pull_id, anchor, resolved_by)
                    VALUES ($1, $2, '') RETURNING id";
                sqlx::query_scalar(sql)
                    .bind(pull.id)
                    .bind(anchor.encode_to_vec())
            }
            ThreadTarget::Reply(thread) => {
                let sql = "SELECT thread_id FROM walkthrough_comments WHERE pull_id = $1
                    AND thread_id = $2 AND (submitted_ms > 0 OR user_id = $3) LIMIT 1";
                sqlx::query_scalar(sql)
                    .bind(pull.id)
                    .bind(thread)
                    .bind(user)
            }
        };
        let thread: Option<i64> = query.fetch_all(&mut *transaction).await?.pop();
        let thread = thread.ok_or(Unchanged::Gone)?;
        let sql = "INSERT INTO walkthrough_comments
            (thread_id, pull_id, user_id, login, body, submitted_ms) VALUES ($1, $2, $3, $4, $5, 0)";
        let query = sqlx::query(sql).bind(thread).bind(pull.id).bind(user);
        let query = query.bind(&*author.login).bind(body.as_bytes().to_vec());
        query.execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(thread)
    }

    /// Rewrites one of the author's drafts, or with no `body` discards it.
    pub async fn change_draft(
        &self,
        pull: &ExplainedPull,
        author: u64,
        comment: i64,
        body: Option<&str>,
    ) -> Result<(), Unchanged> {
        let mut transaction = self.change(pull).await?;
        let query = sqlx::query(match body {
            Some(_) => {
                "UPDATE walkthrough_comments SET body = $4
                WHERE pull_id = $1 AND user_id = $2 AND id = $3 AND submitted_ms = 0"
            }
            None => {
                "DELETE FROM walkthrough_comments
                WHERE pull_id = $1 AND user_id = $2 AND id = $3 AND submitted_ms = 0"
            }
        });
        let mut query = query.bind(pull.id).bind(author.cast_signed()).bind(comment);
        if let Some(body) = body {
            query = query.bind(body.as_bytes().to_vec());
        }
        if query.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(Unchanged::Gone);
        }
        delete_empty(&mut transaction, pull).await?;
        Ok(transaction.commit().await?)
    }

    /// Shows the author's drafts to everybody at once: all, or those of one thread. A reply reopens
    /// its thread.
    pub async fn submit_drafts(
        &self,
        pull: &ExplainedPull,
        author: u64,
        thread: Option<i64>,
    ) -> Result<(), Unchanged> {
        let mut transaction = self.change(pull).await?;
        let of_drafts = |sql| {
            let query = sqlx::query(sql).bind(pull.id).bind(author.cast_signed());
            query.bind(thread.unwrap_or(-1))
        };
        let sql = "UPDATE walkthrough_threads SET resolved_by = '' WHERE id IN (
            SELECT thread_id FROM walkthrough_comments
            WHERE pull_id = $1 AND user_id = $2 AND submitted_ms = 0 AND $3 IN (-1, thread_id))";
        of_drafts(sql).execute(&mut *transaction).await?;
        // Later than any other, whatever this replica's clock says: the order is the thread's.
        let sql =
            "SELECT COALESCE(MAX(submitted_ms), 0) FROM walkthrough_comments WHERE pull_id = $1";
        let query = sqlx::query_scalar::<_, i64>(sql).bind(pull.id);
        let at = now_ms().max(query.fetch_one(&mut *transaction).await? + 1);
        let sql = "UPDATE walkthrough_comments SET submitted_ms = $4
            WHERE pull_id = $1 AND user_id = $2 AND submitted_ms = 0 AND $3 IN (-1, thread_id)";
        of_drafts(sql).bind(at).execute(&mut *transaction).await?;
        announce(transaction, &pull.repo, pull.number).await
    }

    /// Resolves it in the name of a login, or with none reopens it.
    pub async fn resolve_thread(
        &self,
        pull: &ExplainedPull,
        thread: i64,
        by: Option<&str>,
    ) -> Result<(), Unchanged> {
        let mut transaction = self.change(pull).await?;
        let sql = "UPDATE walkthrough_threads SET resolved_by = $3 WHERE pull_id = $1 AND id = $2
            AND EXISTS (SELECT 1 FROM walkthrough_comments WHERE thread_id = $2 AND submitted_ms > 0)";
        let query = sqlx::query(sql)
            .bind(pull.id)
            .bind(thread)
            .bind(by.unwrap_or_default());
        if query.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(Unchanged::Gone);
        }
        announce(transaction, &pull.repo, pull.number).await
    }
}

/// The thread in which the user has these words as a draft, or has just submitted them.
async fn repeated(
    connection: &mut AnyConnection,
    pull: &ExplainedPull,
    user: i64,
    target: &ThreadTarget,
    body: &str,
) -> Result<Option<i64>, sqlx::Error> {
    let (anchor, thread) = match target {
        ThreadTarget::New(anchor) => (anchor.encode_to_vec(), -1),
        ThreadTarget::Reply(thread) => (Vec::new(), *thread),
    };
    let sql = "SELECT t.id FROM walkthrough_threads t JOIN walkthrough_comments c ON c.thread_id = t.id
        WHERE c.pull_id = $1 AND c.user_id = $2 AND c.body = $3
        AND (t.id = $4 OR ($4 < 0 AND t.anchor = $5)) AND (c.submitted_ms = 0 OR (c.submitted_ms > $6
            AND c.id = (SELECT MAX(id) FROM walkthrough_comments WHERE thread_id = t.id)))";
    let query = sqlx::query_scalar(sql)
        .bind(pull.id)
        .bind(user)
        .bind(body.as_bytes().to_vec());
    let query = query.bind(thread).bind(anchor).bind(now_ms() - REPEAT_MS);
    Ok(query.fetch_all(connection).await?.pop())
}
