//! One profile in full, marked as its review compares it: what a report page draws.

mod rows;

use std::borrow::Cow;

use runprint_model::v1::{JobState, Profile, ProfileRef, Review, ReviewState, ReviewedJob};

pub use self::rows::{Kind, Process, Row};
use crate::{
    Aliases,
    chain::{self, Chain, Start},
    compare::compare,
    destination::{Destination, defang},
    gaps, names,
    record::workload,
    tree,
};
pub use crate::{chain::Mark, record::package_label};

pub struct Report<'a> {
    /// Every contact and lookup under its whole ancestry, in a tree's order.
    pub rows: Vec<Row<'a>>,
    /// One for each chain that the comment counts as added, from the job's root down.
    pub added: Vec<Row<'a>>,
    /// Likewise, with the baseline's details.
    pub removed: Vec<Row<'a>>,
}

impl<'a> Report<'a> {
    /// For a [`Basis::NewJob`], the baseline is an empty profile.
    pub fn new(profile: &'a Profile, baseline: Option<&'a Profile>, aliases: &Aliases) -> Self {
        let mut rows = rows::of(profile);
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        if let Some(baseline) = baseline {
            let head = chain::chains(workload(profile), Start::JobRoot);
            let chains = compare(head, workload(baseline), aliases);
            let marked = |mark| chains.iter().filter(|c| c.mark == mark).collect::<Vec<_>>();
            added = mark_rows(&mut rows, &marked(Mark::Added));
            let gone = marked(Mark::Removed);
            if !gone.is_empty() {
                removed = mark_rows(&mut rows::of(baseline), &gone);
            }
        }
        Self {
            rows,
            added,
            removed,
        }
    }
}

/// Marks the rows behind `chains`, and returns each chain's rows as one.
fn mark_rows<'a>(rows: &mut [Row<'a>], chains: &[&Chain]) -> Vec<Row<'a>> {
    let mut merged: Vec<Option<Row>> = vec![None; chains.len()];
    for row in rows {
        if row.substrate || row.kind == Kind::Lookup {
            continue;
        }
        let path: Vec<_> = row.job_path().iter().map(|process| process.name).collect();
        let found = chains.binary_search_by(|chain| {
            tree::order(&chain.path, &path).then_with(|| chain.destination.cmp(&row.name))
        });
        if let Ok(index) = found {
            row.mark = chains[index].mark;
            match &mut merged[index] {
                Some(first) => first.absorb(row.clone()),
                none => *none = Some(row.clone()),
            }
        }
    }
    merged.into_iter().flatten().collect()
}

/// What a review compares one of its profiles with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis<'a> {
    Baseline(&'a ProfileRef),
    /// Other jobs have a baseline and this one has none, so all that it did is new.
    NewJob,
    /// No job has a baseline.
    FirstRecord,
    /// A later attempt or run stands in its place.
    Replaced,
}

impl<'a> Basis<'a> {
    pub fn of(review: &'a Review, profile_id: &str) -> Self {
        let is_own = |job: &&ReviewedJob| job.profile.as_ref().is_some_and(|p| p.id == profile_id);
        let is_compared = |job: &ReviewedJob| match job.state() {
            JobState::Recorded => job.baseline.is_some(),
            JobState::NoLongerRun => review.state() != ReviewState::Pending,
            _ => false,
        };
        match review.jobs.iter().find(is_own).map(|job| &job.baseline) {
            None => Self::Replaced,
            Some(Some(baseline)) => Self::Baseline(baseline),
            Some(None) if review.jobs.iter().any(is_compared) => Self::NewJob,
            Some(None) => Self::FirstRecord,
        }
    }
}

/// Why the capture is incomplete, in plain words that may quote the job. Empty only if it is complete.
pub fn gaps(profile: &Profile) -> Vec<String> {
    let causes = gaps::causes(profile).into_iter();
    causes.map(|cause| cause.text(str::to_owned)).collect()
}

/// A recorded host or address in ASCII and defanged, as in the comment, but never cut.
pub fn defanged(recorded: &str) -> String {
    rows::spell(&Destination::new(recorded), defang)
}

/// A step's name as it is shown, if it has one.
pub fn step_name(recorded: &str) -> Option<Cow<'_, str>> {
    names::step(recorded)
}
