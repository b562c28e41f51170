//! The steps of migrations that have to decode what is stored.

use prost::Message;
use runprint_model::{
    job::JobKey,
    review::unrecorded_jobs,
    search::text_key,
    v1::{Confirmation, Profile, Review, Run},
};
use sqlx::{AnyConnection, Row};

use crate::{
    error::StoreError,
    rows::{digest, narrow, revision},
    search::index,
    store::Store,
};

impl Store {
    /// Other replicas wait at the row that this one deletes.
    pub(super) async fn rewrite(&self) -> Result<(), StoreError> {
        let mut transaction = self.begin().await?;
        let sql = "DELETE FROM pending_rewrites WHERE name IN ('search index', 'job keys') RETURNING name";
        let pending: Vec<String> = sqlx::query_scalar(sql).fetch_all(&mut *transaction).await?;
        for name in pending {
            if name == "job keys" {
                rekey_jobs(&mut transaction).await?;
            } else {
                while index_profiles(&mut transaction).await? {}
                while count_reviews(&mut transaction).await? {}
            }
        }
        Ok(transaction.commit().await?)
    }
}

/// A job's key has come to hold the jobs that called it.
async fn rekey_jobs(connection: &mut AnyConnection) -> Result<(), StoreError> {
    let mut after = String::new();
    loop {
        let sql = "SELECT profile_id, job_key, confirmation FROM confirmations
            WHERE profile_id > $1 ORDER BY profile_id LIMIT 1000";
        let query = sqlx::query_as(sql).bind(after.clone());
        let rows: Vec<(String, Vec<u8>, Vec<u8>)> = query.fetch_all(&mut *connection).await?;
        if rows.is_empty() {
            return Ok(());
        }
        for (id, stored, confirmation) in rows {
            let run = Confirmation::decode(&*confirmation).unwrap_or_default().run;
            let key = run.map(|run| digest(JobKey::of(&run).as_str()));
            if let Some(key) = key.filter(|key| *key != stored) {
                let query =
                    sqlx::query("UPDATE confirmations SET job_key = $2 WHERE profile_id = $1");
                query
                    .bind(id.clone())
                    .bind(key)
                    .execute(&mut *connection)
                    .await?;
            }
            after = id;
        }
    }
}

/// Indexes some that were stored before there was an index. False if none was left.
async fn index_profiles(connection: &mut AnyConnection) -> Result<bool, StoreError> {
    let sql = "SELECT id, revision, sealed_ms, profile, run
        FROM profiles JOIN jobs ON jobs.profile_id = profiles.id
        WHERE indexed_revision <> revision ORDER BY sealed_ms LIMIT 50";
    let rows = sqlx::query(sql).fetch_all(&mut *connection).await?;
    for row in &rows {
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
        let (revision, sealed_ms) = (revision(row)?, row.try_get("sealed_ms")?);
        index::write(connection, id.parse()?, &profile, revision, sealed_ms).await?;
        let query = sqlx::query("UPDATE profiles SET indexed_revision = revision WHERE id = $1");
        query.bind(id).execute(&mut *connection).await?;
    }
    Ok(!rows.is_empty())
}

async fn count_reviews(connection: &mut AnyConnection) -> Result<bool, StoreError> {
    let sql = "SELECT id, review FROM reviews WHERE counted_ms <> updated_ms ORDER BY id LIMIT 50";
    let rows = sqlx::query(sql).fetch_all(&mut *connection).await?;
    for row in &rows {
        let review = Review::decode(row.try_get::<&[u8], _>("review")?).unwrap_or_default();
        sqlx::query(
            "UPDATE reviews SET repository_name = $2, unrecorded = $3, counted_ms = updated_ms
             WHERE id = $1",
        )
        .bind(row.try_get::<i64, _>("id")?)
        .bind(text_key(&review.repository))
        .bind(narrow(unrecorded_jobs(&review)))
        .execute(&mut *connection)
        .await?;
    }
    Ok(!rows.is_empty())
}
