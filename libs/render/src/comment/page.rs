//! A head's jobs, compared and sorted, ready to be written in either layout.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashSet},
};

use runprint_diff::{BaselineRun, Diff, Head, HeadJob, KeySpec, Status};
use runprint_model::{CommitSha, job::JobKey, v1::JobState};

use super::{
    chain::{self, Chain, Start},
    options::{Layout, Options},
};

pub struct Page<'a> {
    pub head: &'a Head,
    pub options: &'a Options,
    pub rows: Vec<JobRow<'a>>,
    /// The newest baseline, in a comparison.
    pub previous: Option<&'a CommitSha>,
    /// Something was added or removed, a whole job's workload included.
    pub changed: bool,
    pub chains: usize,
    pub destinations: usize,
    /// Leaves of this rank and above are cut.
    pub room: usize,
}

pub struct JobRow<'a> {
    pub job: &'a HeadJob,
    pub body: Body<'a>,
    /// Set when it is only counted, for lack of room.
    pub hidden: Option<Hidden>,
}

pub enum Body<'a> {
    Fold(Fold<'a>),
    /// A job with no record: the words that follow its name.
    Notice(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hidden {
    Unchanged,
    Overflow,
}

pub struct Fold<'a> {
    pub job: &'a HeadJob,
    /// The workload with its removed chains; in the lineage layout, every chain.
    pub main: Vec<Chain<'a>>,
    pub substrate: Vec<Chain<'a>>,
    pub baseline: Option<&'a CommitSha>,
    pub added: usize,
    pub removed: usize,
    pub open: bool,
    /// Its summary line, which is the same in every draft of the comment.
    pub summary: OnceCell<String>,
}

impl<'a> JobRow<'a> {
    pub fn fold(&self) -> Option<&Fold<'a>> {
        match &self.body {
            Body::Fold(fold) => Some(fold),
            Body::Notice(_) => None,
        }
    }

    /// Names need not be unique, and no tie may be left to the order of the input.
    fn sort_key(&self) -> impl Ord + use<'a> {
        let job = self.job;
        let profile = (job.latest().next()).map(|it| (JobKey::of_profile(it), &it.id));
        let run = (job.run_id, job.run_attempt);
        (
            &job.name.workflow,
            job.name.label(),
            run,
            job.state,
            profile,
        )
    }
}

impl<'a> Fold<'a> {
    fn new(job: &'a HeadJob, is_compared: bool, options: &Options) -> Self {
        let mut diff = if is_compared {
            // With no baseline of its own, all that the job did is new.
            Diff::new(
                &job.previous,
                job.latest(),
                KeySpec::contract(&options.aliases),
            )
        } else {
            Diff::alone(job.latest())
        };
        diff.entries.retain(|it| it.activity.kind().is_contact());
        let (main, substrate) = if options.layout == Layout::Lineage {
            (
                chain::chains(diff.entries, Start::FirstAncestor),
                Vec::new(),
            )
        } else {
            let substrate = diff.entries.extract_if(.., |it| it.activity.is_substrate());
            let substrate = chain::chains(substrate.collect(), Start::JobRoot);
            (chain::chains(diff.entries, Start::JobRoot), substrate)
        };
        let count = |status| main.iter().filter(|it| it.status() == status).count();
        Self {
            job,
            baseline: job
                .previous
                .newest()
                .filter(|_| is_compared)
                .map(|it| &it.commit),
            added: count(Status::New),
            removed: count(Status::Gone),
            open: false,
            summary: OnceCell::new(),
            main,
            substrate,
        }
    }

    pub fn is_changed(&self) -> bool {
        self.added + self.removed > 0
    }

    /// Only a whole record that was compared can say so.
    pub fn is_unchanged(&self) -> bool {
        self.baseline.is_some() && !self.is_changed() && !self.job.is_incomplete(false)
    }

    /// The leaves of the head's record, in both trees.
    pub fn leaves(&self) -> impl Iterator<Item = &Chain<'a>> {
        chain::present(&self.main).chain(&self.substrate)
    }
}

impl<'a> Page<'a> {
    pub fn new(head: &'a Head, options: &'a Options) -> Self {
        let compares = options.layout == Layout::Contract;
        let is_shown = |job: &&HeadJob| match job.state {
            JobState::NoLongerRun => compares && !head.pending,
            state => state == JobState::Recorded || job.absence(head.pending).is_some(),
        };
        let jobs = head.jobs.iter().filter(is_shown);
        let baselines = jobs.clone().filter_map(|job| job.previous.newest());
        let newest =
            baselines
                .filter(|_| compares)
                .max_by_key(|BaselineRun { commit, profile }| {
                    (
                        profile.ended_at.map(|time| (time.seconds, time.nanos)),
                        commit,
                    )
                });

        let mut changed = false;
        let mut row = |job: &'a HeadJob| {
            let fold = Fold::new(job, newest.is_some(), options);
            changed |= fold.is_changed();
            let body = job
                .absence(head.pending)
                .map_or(Body::Fold(fold), Body::Notice);
            let hidden = None;
            JobRow { job, body, hidden }
        };
        let mut rows: Vec<_> = jobs.map(&mut row).collect();
        rows.sort_by_cached_key(JobRow::sort_key);
        open_first_of_each_delta(&mut rows, options);

        let leaves = || rows.iter().filter_map(JobRow::fold).flat_map(Fold::leaves);
        Self {
            head,
            options,
            previous: newest.map(|baseline| &baseline.commit),
            changed,
            chains: leaves().count(),
            destinations: chain::count_destinations(leaves()),
            room: usize::MAX,
            rows,
        }
    }

    pub fn recorded_jobs(&self) -> usize {
        self.rows.iter().filter_map(JobRow::fold).count()
    }
}

/// A dependency bump changes every leg of a matrix alike; one open fold says it.
fn open_first_of_each_delta(rows: &mut [JobRow], options: &Options) {
    let mut seen = HashSet::new();
    for row in rows {
        let Body::Fold(fold) = &mut row.body else {
            continue;
        };
        let change = |chain: &Chain| {
            let alias = chain.destination().and_then(|it| options.aliases.of(it));
            let name = alias.map_or_else(|| chain.object(), str::to_owned);
            (chain.status(), chain.actor.path_key().to_owned(), name)
        };
        let marked = fold.main.iter().filter(|chain| chain.is_marked());
        let delta: BTreeSet<_> = marked.map(change).collect();
        fold.open = !delta.is_empty() && seen.insert(delta);
    }
}
