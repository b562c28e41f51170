//! A profile's summary, with GitHub's word on its job.

use runprint_model::{
    ProfileId,
    confirmation::{summarize, vouched},
    v1::{Confirmation, Profile, ProfileSummary},
};
use sqlx::any::AnyRow;

use crate::{
    Store, StoreError,
    rows::{message, optional, revision},
};

/// What [`from_row`] reads, of the listings `l`. A changed claim voids a confirmation.
pub(super) const SELECT: &str = "SELECT l.landing, l.ended_ms, l.profile_id, l.run, l.summary,
    (SELECT confirmation FROM confirmations c
        WHERE c.profile_id = l.profile_id AND c.claimed = l.run) AS confirmation";

pub(super) fn from_row(row: &AnyRow) -> Result<ProfileSummary, StoreError> {
    let summary = ProfileSummary {
        run: Some(message(row, "run")?),
        ..message(row, "summary")?
    };
    Ok(vouched(summary, optional(row, "confirmation")?.as_ref()))
}

impl Store {
    /// The profile as its agent reported it, its summary, and what GitHub said of its job.
    pub async fn summarized_profile(
        &self,
        id: ProfileId,
    ) -> Result<Option<(Profile, ProfileSummary, Option<Confirmation>)>, StoreError> {
        let sql = "SELECT revision, profile, (SELECT confirmation FROM confirmations c
                JOIN jobs ON jobs.profile_id = c.profile_id AND jobs.run = c.claimed
                WHERE c.profile_id = $1) AS confirmation
            FROM profiles WHERE id = $1";
        let query = sqlx::query(sql).bind(id.to_string());
        let Some(row) = query.fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        let profile = Profile {
            revision: revision(&row)?,
            ..message(&row, "profile")?
        };
        let confirmation = optional(&row, "confirmation")?;
        let summary = vouched(summarize(&profile), confirmation.as_ref());
        Ok(Some((profile, summary, confirmation)))
    }

    pub async fn summary(&self, id: ProfileId) -> Result<Option<ProfileSummary>, StoreError> {
        Ok(self.summarized_profile(id).await?.map(|(_, it, _)| it))
    }
}
