//! Profiles from files. Nobody vouches for one, so it is kept from all that GitHub confirms:
//! it gets an id of its own, no notice, and no place among its run's jobs.

use prost::Message;
use runprint_model::{ProfileId, import::mark_imported, search::text_key, v1::Profile};

use crate::{Store, StoreError, jobs, rows::now_ms};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Imported {
    pub id: ProfileId,
    /// False if the same profile was imported before.
    pub is_new: bool,
}

impl Store {
    /// An import replaces nothing, nor undoes a purge.
    pub async fn import(&self, mut profile: Profile) -> Result<Imported, StoreError> {
        let id = mark_imported(&mut profile);
        if self.is_purged(id).await? {
            return Ok(Imported { id, is_new: false });
        }
        let run = profile.run.clone().unwrap_or_default();
        let mut transaction = self.begin().await?;
        let added = sqlx::query(
            "INSERT INTO jobs (profile_id, agent, github_host, repository_id, run_id,
                run_attempt, commit_sha, pull_request, run, first_seen_ms, repository_name)
             VALUES ($1, $2, '', 0, 0, 0, '', 0, $3, $4, $5) ON CONFLICT DO NOTHING",
        )
        .bind(id.to_string())
        .bind(profile.recorder.clone().unwrap_or_default().agent)
        .bind(run.encode_to_vec())
        .bind(now_ms())
        .bind(text_key(&run.repository))
        .execute(&mut *transaction)
        .await?;
        let is_new = added.rows_affected() > 0;
        if is_new {
            jobs::write_profile(&mut transaction, id, &profile).await?;
        }
        transaction.commit().await?;
        Ok(Imported { id, is_new })
    }
}
