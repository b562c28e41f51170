//! A profile and its summary, with what GitHub said of the job.

use std::collections::{BTreeSet, HashSet};

use crate::{
    activity::{Activity, activities},
    capture::is_complete,
    import::is_imported,
    step_names,
    v1::{Confirmation, Gap, GapKind, Identity, JobResult, Profile, ProfileSummary, Standing},
};

/// The profile as a review shows it: with GitHub's facts and final step names, and with a gap if
/// another claims its job. It stays as it is unless GitHub has such a job.
pub fn reviewed(mut profile: Profile, confirmation: Option<&Confirmation>) -> Profile {
    let Some(confirmation) = confirmation.filter(|it| it.run.is_some()) else {
        return profile;
    };
    step_names::correct(&mut profile.steps, &confirmation.step_names);
    if confirmation.cancelled {
        profile.set_result(JobResult::Cancelled);
    }
    if confirmation.standing() != Standing::Confirmed {
        let capture = profile.capture.get_or_insert_default();
        capture.complete = false;
        capture.gaps.push(Gap {
            kind: GapKind::ConflictingClaims.into(),
            count: 1,
            detail: String::new(),
        });
    }
    profile.run.clone_from(&confirmation.run);
    profile
}

/// On the agent's word alone.
pub fn summarize(profile: &Profile) -> ProfileSummary {
    let gaps = profile.capture.iter().flat_map(|capture| &capture.gaps);
    let gaps: BTreeSet<_> = gaps.map(|gap| gap.kind).collect();
    let all = activities(profile);
    let reached = (all.iter()).filter(|it| it.kind().is_contact() && !it.is_substrate());
    let reached: HashSet<_> = reached.filter_map(Activity::destination).collect();
    let agent = profile.recorder.as_ref().map(|by| by.agent.clone());
    ProfileSummary {
        id: profile.id.clone(),
        revision: profile.revision,
        run: profile.run.clone(),
        identity: Identity::Unconfirmed.into(),
        agent: agent.unwrap_or_default(),
        started_at: profile.started_at,
        ended_at: profile.ended_at,
        result: profile.result,
        complete: is_complete(profile),
        gaps: gaps.into_iter().collect(),
        destinations: u32::try_from(reached.len()).unwrap_or(u32::MAX),
    }
}

/// The summary with who vouches for its job, and otherwise as [`reviewed`] has the profile.
pub fn vouched(mut summary: ProfileSummary, confirmation: Option<&Confirmation>) -> ProfileSummary {
    if is_imported(&summary.agent) {
        summary.set_identity(Identity::Imported);
        return summary;
    }
    let Some(confirmation) = confirmation else {
        return summary;
    };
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
    summary.run = confirmation.run.clone().or(summary.run);
    summary
}
