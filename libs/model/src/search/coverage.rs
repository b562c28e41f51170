//! Why a search may have missed a job. Every reader shows this one list.

use super::Criteria;
use crate::{
    Timestamp,
    text::counted,
    time::to_minute,
    v1::{BlindSpot, Coverage, blind_spot::Kind},
};

/// What the store knows of the events that have not reached it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Unstored {
    /// How many batches wait. `None` if profilers have lately vouched that they keep up with
    /// every partition.
    pub backlog: Option<u64>,
    /// Each one's start, if that is known, and its end.
    pub lost_periods: Vec<(Option<Timestamp>, Timestamp)>,
}

pub fn blind_spots(
    coverage: &Coverage,
    unstored: &Unstored,
    criteria: &Criteria,
) -> Vec<BlindSpot> {
    let spot = |kind: Kind, count, since, until| BlindSpot {
        kind: kind.into(),
        count,
        since,
        until,
        description: String::new(),
    };
    let jobs = [
        (Kind::IncompleteJobs, coverage.incomplete_jobs),
        (Kind::UnrecordedJobs, coverage.unrecorded_jobs),
        (Kind::RunningJobs, coverage.running_jobs),
        (Kind::ImportedJobs, coverage.imported_jobs),
    ];
    let jobs = jobs.into_iter().filter(|(_, count)| *count > 0);
    let mut spots: Vec<_> = jobs
        .map(|(kind, count)| spot(kind, count, None, None))
        .collect();
    if let Some(batches) = unstored.backlog {
        spots.push(spot(Kind::Backlog, batches, coverage.folded_until, None));
    }
    for (since, until) in &unstored.lost_periods {
        spots.push(spot(Kind::LostPeriod, 0, *since, Some(*until)));
    }
    if coverage.expired_before.is_some() {
        spots.push(spot(Kind::Expired, 0, None, coverage.expired_before));
    }
    if coverage.unwatched_until.is_some() {
        spots.push(spot(Kind::NotWatched, 0, None, coverage.unwatched_until));
    }
    if criteria.asks_who_had_package() {
        spots.push(spot(Kind::PackageWithoutScript, 0, None, None));
    }
    for spot in &mut spots {
        spot.description = describe(spot);
    }
    spots
}

fn describe(spot: &BlindSpot) -> String {
    let count = usize::try_from(spot.count).unwrap_or(usize::MAX);
    let (since, until) = (to_minute(spot.since), to_minute(spot.until));
    let (since, until) = (since.as_deref(), until.unwrap_or_default());
    match spot.kind() {
        Kind::IncompleteJobs | Kind::Unspecified => {
            format!("{} may have done more.", counted(count, "incomplete job"))
        }
        Kind::UnrecordedJobs => format!("{} ran with no record.", counted(count, "job")),
        Kind::RunningJobs => format!(
            "{} could not be searched yet.",
            counted(count, "running job")
        ),
        Kind::ImportedJobs => format!(
            "{} may lack lookups, programs and packages, which Garnet's files do not have.",
            counted(count, "imported job")
        ),
        Kind::NotWatched => format!(
            "The agents of some jobs did not watch what this search is for. The last of those jobs ended at {until}."
        ),
        Kind::Expired => format!("Jobs from before {until} have expired."),
        Kind::Backlog => {
            let cause = match count {
                0 => "no profiler says that it is keeping up".to_owned(),
                _ => format!(
                    "the event log has a backlog of {}",
                    counted(count, "record")
                ),
            };
            let when = since
                .map(|since| format!(" after {since}"))
                .unwrap_or_default();
            format!("What agents delivered{when} may not be stored yet: {cause}.")
        }
        Kind::LostPeriod => format!(
            "What agents delivered from {} to {until} may be lost: it left the event log before \
             it was stored.",
            since.unwrap_or("the beginning")
        ),
        Kind::PackageWithoutScript => {
            "A package that a job did not install itself, such as one in its runner's image or in \
             an archive of Yarn's Plug'n'Play, is recorded only if it ran an install script."
                .to_owned()
        }
    }
}
