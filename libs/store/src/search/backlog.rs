//! Indexes what an earlier release stored, before an upgrade or beside this one during it.

use std::time::Duration;

use prost::Message;
use runprint_model::v1::{Profile, Review, Run};
use runprint_review::search::text_key;
use sqlx::{Any, AnyConnection, Row, Transaction};
use tokio::time::{Instant, sleep};

use super::index;
use crate::{Dialect, Store, StoreError};

/// How long a query works on the backlog before it gives up.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(5);
/// The planner takes a probe for each trail for costly, and would compile the statement first,
/// start workers, or read a whole table.
const POSTGRES_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL random_page_cost = 1.1; SET LOCAL statement_timeout = '30s'";

/// A batch of the rows that match, of which no other replica is at work on any.
macro_rules! next_batch {
    ($dialect:expr, $sql:literal) => {
        match $dialect {
            Dialect::Sqlite => concat!($sql, " LIMIT 50"),
            Dialect::Postgres => concat!($sql, " LIMIT 50 FOR UPDATE OF b SKIP LOCKED"),
        }
    };
}

impl Store {
    /// Indexes a batch, and says whether there was a backlog. Replicas share the work.
    pub async fn index_backlog(&self) -> Result<bool, StoreError> {
        if !has_backlog(&mut *self.pool.acquire().await?).await? {
            return Ok(false);
        }
        let mut transaction = self.begin().await?;
        index_profiles(&mut transaction, self.dialect).await?;
        count_reviews(&mut transaction, self.dialect).await?;
        transaction.commit().await?;
        // It gives SQLite's other writers a turn, and another replica time to end its batch.
        sleep(PAUSE).await;
        Ok(true)
    }

    /// A transaction that sees one state, all of which is in the index: an answer from a part
    /// would look like one from the whole.
    pub(super) async fn snapshot(&self) -> Result<Transaction<'static, Any>, StoreError> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut snapshot = match self.dialect {
                Dialect::Sqlite => self.pool.begin().await?,
                Dialect::Postgres => self.pool.begin_with(POSTGRES_SNAPSHOT).await?,
            };
            if !has_backlog(&mut snapshot).await? {
                return Ok(snapshot);
            }
            snapshot.rollback().await?;
            if Instant::now() > deadline {
                return Err(StoreError::Indexing);
            }
            self.index_backlog().await?;
        }
    }
}

async fn has_backlog(connection: &mut AnyConnection) -> Result<bool, StoreError> {
    let sql = "SELECT (SELECT MIN(sealed_ms) FROM profiles WHERE indexed_revision <> revision),
        (SELECT MIN(id) FROM reviews WHERE counted_ms <> updated_ms)";
    let oldest: (Option<i64>, Option<i64>) = sqlx::query_as(sql).fetch_one(connection).await?;
    Ok(oldest != (None, None))
}

async fn index_profiles(
    connection: &mut AnyConnection,
    dialect: Dialect,
) -> Result<(), StoreError> {
    let sql = next_batch!(
        dialect,
        "SELECT id, revision, sealed_ms, profile, run
         FROM profiles b JOIN jobs ON jobs.profile_id = b.id
         WHERE indexed_revision <> revision ORDER BY sealed_ms"
    );
    for row in sqlx::query(sql).fetch_all(&mut *connection).await? {
        let id: &str = row.try_get("id")?;
        let run = Run::decode(row.try_get::<&[u8], _>("run")?).unwrap_or_default();
        let query = sqlx::query("UPDATE jobs SET repository_name = $2 WHERE profile_id = $1");
        let query = query.bind(id).bind(text_key(&run.repository));
        query.execute(&mut *connection).await?;
        // One that cannot be read is listed as incomplete, so that it holds up no other.
        let profile = Profile::decode(row.try_get::<&[u8], _>("profile")?).unwrap_or(Profile {
            run: Some(run),
            ..Profile::default()
        });
        let (revision, sealed_ms) = (crate::jobs::revision(&row)?, row.try_get("sealed_ms")?);
        index::write(connection, id.parse()?, &profile, revision, sealed_ms).await?;
        let query = sqlx::query("UPDATE profiles SET indexed_revision = revision WHERE id = $1");
        query.bind(id).execute(&mut *connection).await?;
    }
    Ok(())
}

async fn count_reviews(connection: &mut AnyConnection, dialect: Dialect) -> Result<(), StoreError> {
    let sql = next_batch!(
        dialect,
        "SELECT id, review FROM reviews b WHERE counted_ms <> updated_ms ORDER BY id"
    );
    for row in sqlx::query(sql).fetch_all(&mut *connection).await? {
        let review = Review::decode(row.try_get::<&[u8], _>("review")?).unwrap_or_default();
        sqlx::query(
            "UPDATE reviews SET repository_name = $2, unrecorded = $3, counted_ms = updated_ms
             WHERE id = $1",
        )
        .bind(row.try_get::<i64, _>("id")?)
        .bind(text_key(&review.repository))
        .bind(index::unrecorded(&review))
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}
