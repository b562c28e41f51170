//! A profile's summary, with GitHub's word on its job.

use prost::Message;
use runprint_model::{
    ProfileId,
    v1::{Confirmation, GapKind, Identity, JobResult, Profile, ProfileSummary, Run, Standing},
};
use runprint_review::search::summarize;
use sqlx::{Row, any::AnyRow};

use super::import::is_imported;
use crate::{Store, StoreError, jobs};

/// What [`from_row`] reads, of the listings `l`. A changed claim voids a confirmation.
pub(super) const SELECT: &str = "SELECT l.landing, l.ended_ms, l.profile_id, l.run, l.summary,
    (SELECT confirmation FROM confirmations c
        WHERE c.profile_id = l.profile_id AND c.claimed = l.run) AS confirmation";

pub(super) fn from_row(row: &AnyRow) -> Result<ProfileSummary, StoreError> {
    let mut summary = ProfileSummary::decode(row.try_get::<&[u8], _>("summary")?)?;
    vouch(&mut summary, row)?;
    if summary.run.is_none() {
        summary.run = Some(Run::decode(row.try_get::<&[u8], _>("run")?)?);
    }
    Ok(summary)
}

fn vouch(summary: &mut ProfileSummary, row: &AnyRow) -> Result<(), StoreError> {
    if is_imported(&summary.agent) {
        summary.set_identity(Identity::Imported);
        return Ok(());
    }
    let Some(bytes) = row.try_get::<Option<&[u8]>, _>("confirmation")? else {
        return Ok(());
    };
    let confirmation = Confirmation::decode(bytes)?;
    summary.set_identity(match confirmation.standing() {
        Standing::Confirmed => Identity::Confirmed,
        Standing::Refuted => Identity::Refuted,
        Standing::Conflicting => Identity::Conflicting,
        Standing::Unconfirmed | Standing::Unspecified => Identity::Unconfirmed,
    });
    if summary.identity() == Identity::Conflicting {
        summary.complete = false;
        if !summary.gaps().any(|gap| gap == GapKind::ConflictingClaims) {
            summary.push_gaps(GapKind::ConflictingClaims);
        }
    }
    if confirmation.cancelled {
        summary.set_result(JobResult::Cancelled);
    }
    summary.run = confirmation.run.or(summary.run.take());
    Ok(())
}

impl Store {
    /// As [`Self::profile`]. It needs no index, so it answers during a backlog too.
    pub async fn summarized_profile(
        &self,
        id: ProfileId,
    ) -> Result<Option<(Profile, ProfileSummary)>, StoreError> {
        let sql = "SELECT revision, profile, (SELECT confirmation FROM confirmations c
                JOIN jobs ON jobs.profile_id = c.profile_id AND jobs.run = c.claimed
                WHERE c.profile_id = $1) AS confirmation
            FROM profiles WHERE id = $1";
        let query = sqlx::query(sql).bind(id.to_string());
        let Some(row) = query.fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        let profile = Profile {
            revision: jobs::revision(&row)?,
            ..Profile::decode(row.try_get::<&[u8], _>("profile")?)?
        };
        let mut summary = summarize(&profile);
        vouch(&mut summary, &row)?;
        Ok(Some((profile, summary)))
    }

    pub async fn summary(&self, id: ProfileId) -> Result<Option<ProfileSummary>, StoreError> {
        Ok(self.summarized_profile(id).await?.map(|(_, it)| it))
    }
}
