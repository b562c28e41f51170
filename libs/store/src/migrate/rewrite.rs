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
        transaction.commit().await?;
        while self.index_anew().await? {}
        self.date_reviews().await?;
        self.finish_purges().await
    }

    /// Some that were indexed without durations and ports. False if none was left. Each call is a
    /// short transaction, so other replicas go on sealing, and a restart loses little.
    async fn index_anew(&self) -> Result<bool, StoreError> {
        let sql = "SELECT profile_id, landing FROM listings WHERE duration_ms = -1 LIMIT 50";
        let mut some: Vec<(String, i64)> = sqlx::query_as(sql).fetch_all(&self.pool).await?;
        some.sort();
        let mut transaction = self.begin().await?;
        for (id, landing) in &some {
            // A sealing locks the job first too, and may have replaced the listing.
            let lock = sqlx::query("UPDATE jobs SET agent = agent WHERE profile_id = $1");
            lock.bind(id).execute(&mut *transaction).await?;
            let sql = "UPDATE listings SET duration_ms = 0 WHERE landing = $1 AND duration_ms = -1";
            let taken = sqlx::query(sql).bind(landing).execute(&mut *transaction);
            if taken.await?.rows_affected() > 0 {
                index_stored(&mut transaction, id, Some(*landing)).await?;
            }
        }
        transaction.commit().await?;
        Ok(!some.is_empty())
    }

    /// One whose jobs have no times reaches from its head's first recorded job to its last change.
    async fn date_reviews(&self) -> Result<(), StoreError> {
        let sql = "UPDATE reviews SET ended_ms = updated_ms, duration_ms = COALESCE((
                SELECT MAX(reviews.updated_ms - l.ended_ms + l.duration_ms) FROM confirmations c
                JOIN listings l ON l.profile_id = c.profile_id
                WHERE c.github_host = reviews.github_host AND c.head_sha = reviews.head_sha
                    AND c.repository_id = reviews.repository_id
                    AND l.ended_ms - l.duration_ms < reviews.updated_ms), 0)
            WHERE unrecorded > 0 AND duration_ms = -1";
        sqlx::query(sql).execute(&self.pool).await?;
        Ok(())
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
    let sql = "SELECT id FROM profiles WHERE indexed_revision <> revision
        ORDER BY sealed_ms LIMIT 50";
    let ids: Vec<String> = sqlx::query_scalar(sql).fetch_all(&mut *connection).await?;
    for id in &ids {
        index_stored(connection, id, None).await?;
    }
    Ok(!ids.is_empty())
}

async fn index_stored(
    connection: &mut AnyConnection,
    id: &str,
    earlier_landing: Option<i64>,
) -> Result<(), StoreError> {
    let sql = "SELECT revision, sealed_ms, profile, run
        FROM profiles JOIN jobs ON jobs.profile_id = profiles.id WHERE id = $1";
    let Some(row) = sqlx::query(sql)
        .bind(id)
        .fetch_optional(&mut *connection)
        .await?
    else {
        return Ok(());
    };
    let run = Run::decode(row.try_get::<&[u8], _>("run")?).unwrap_or_default();
    let query = sqlx::query("UPDATE jobs SET repository_name = $2 WHERE profile_id = $1");
    let query = query.bind(id).bind(text_key(&run.repository));
    query.execute(&mut *connection).await?;
    // One that cannot be read is listed as incomplete, so that it holds up no other.
    let profile = Profile::decode(row.try_get::<&[u8], _>("profile")?).unwrap_or(Profile {
        run: Some(run),
        ..Profile::default()
    });
    let (revision, sealed_ms) = (revision(&row)?, row.try_get("sealed_ms")?);
    index::write(
        connection,
        id.parse()?,
        &profile,
        revision,
        sealed_ms,
        earlier_landing,
    )
    .await?;
    let query = sqlx::query("UPDATE profiles SET indexed_revision = revision WHERE id = $1");
    query.bind(id).execute(connection).await?;
    Ok(())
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
        .bind(narrow(unrecorded_jobs(&review).count()))
        .execute(&mut *connection)
        .await?;
    }
    Ok(!rows.is_empty())
}
