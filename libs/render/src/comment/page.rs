//! A head's jobs, compared and sorted, ready to be written in any layout.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashSet},
};

use runprint_diff::{BaselineRun, Diff, Entry, Head, HeadJob, KeySpec, Status};
use runprint_model::{CommitSha, job::JobKey, v1::JobState};
use runprint_policy::{Evidence, Finding};

use super::{
    chain::{self, Chain, Start},
    marker,
    news::News,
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
    pub is_incomplete: bool,
    /// The JSON of the fourth marker, which the contract lacks.
    pub summary: Option<String>,
    /// In the review layout.
    pub news: Option<News>,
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
    /// The workload did something new, whether or not a tree shows that.
    has_news: bool,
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
    fn new(job: &'a HeadJob, mut diff: Diff<'a>, is_compared: bool, layout: Layout) -> Self {
        let is_news = |it: &Entry| it.status == Status::New && !it.activity.is_substrate();
        let has_news = is_compared && diff.entries.iter().any(is_news);
        let is_review = layout == Layout::Review;
        diff.entries.retain(
            |Entry {
                 activity, status, ..
             }| {
                let is_workloads_name =
                    activity.destination().is_some() && !activity.is_substrate();
                let is_new_access = activity.kind().is_access() && *status == Status::New;
                activity.kind().is_contact() || (is_review && (is_workloads_name || is_new_access))
            },
        );
        if is_review {
            // What was not reached this time is of interest only beside what is new.
            let has_additions = diff.entries.iter().any(is_news);
            diff.entries
                .retain(|it| it.status != Status::Gone || has_additions);
            let entries = diff.entries.iter_mut();
            for entry in entries.filter(|it| !is_compared || it.activity.is_substrate()) {
                entry.status = Status::Unknown;
            }
        }
        let (main, substrate) = if layout == Layout::Lineage {
            (
                chain::chains(diff.entries, Start::FirstAncestor),
                Vec::new(),
            )
        } else {
            let substrate = diff.entries.extract_if(.., |it| it.activity.is_substrate());
            let substrate = chain::chains(substrate.collect(), Start::JobRoot);
            let main = chain::chains(diff.entries, Start::JobRoot);
            (
                if is_review {
                    chain::bundled(main)
                } else {
                    main
                },
                substrate,
            )
        };
        let count = |status| main.iter().filter(|it| it.status() == status).count();
        Self {
            job,
            baseline: baseline(job, layout).map(|it| &it.commit),
            has_news,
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
        self.baseline.is_some()
            && !self.is_changed()
            && !self.has_news
            && !self.job.is_incomplete(false)
    }

    /// The leaves of the head's record, in both trees.
    pub fn leaves(&self) -> impl Iterator<Item = &Chain<'a>> {
        chain::present(&self.main).chain(&self.substrate)
    }
}

impl<'a> Page<'a> {
    pub fn new(head: &'a Head, options: &'a Options) -> Self {
        let (layout, aliases) = (options.layout, &options.aliases);
        let is_shown = |job: &HeadJob| match job.state {
            JobState::NoLongerRun => layout != Layout::Lineage && !head.pending,
            state => state == JobState::Recorded || job.absence(head.pending).is_some(),
        };
        let shown = head.jobs.iter().filter(|job| is_shown(job));
        // A job that no longer runs is no news, and so gives a review nothing to compare.
        let compared = shown.filter(|job| layout != Layout::Review || !job.latest.is_empty());
        let baselines = compared.filter_map(|job| baseline(job, layout));
        let newest = baselines.max_by_key(|BaselineRun { commit, profile }| {
            (
                profile.ended_at.map(|time| (time.seconds, time.nanos)),
                commit,
            )
        });

        let diff = |job: &'a HeadJob| match layout {
            Layout::Review => job.diff(aliases),
            // With no baseline of its own, all that the job did is new.
            Layout::Contract if newest.is_some() => {
                Diff::new(&job.previous, job.latest(), KeySpec::contract(aliases))
            }
            Layout::Contract | Layout::Lineage => Diff::alone(job.latest()),
        };
        let diffs: Vec<_> = head.jobs.iter().map(diff).collect();
        let evidence = match layout {
            Layout::Review => Some(Evidence::of_diffs(head, &diffs, aliases)),
            Layout::Lineage => Some(Evidence::of(head, aliases)),
            Layout::Contract => None,
        };
        let findings = evidence.as_ref().map(|it| Finding::bundled(&it.findings));
        let told = evidence.as_ref().zip(findings.as_ref());

        let uncompared = diffs.iter().flat_map(Diff::uncompared_sensors).collect();
        let mut changed = false;
        let row = |(job, diff): (&'a HeadJob, _)| {
            let fold = Fold::new(job, diff, newest.is_some(), layout);
            changed |= fold.is_changed() || fold.has_news;
            let body = job
                .absence(head.pending)
                .map_or(Body::Fold(fold), Body::Notice);
            let hidden = None;
            JobRow { job, body, hidden }
        };
        let jobs = head.jobs.iter().zip(diffs);
        let mut rows: Vec<_> = jobs.filter(|(job, _)| is_shown(job)).map(row).collect();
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
            is_incomplete: told.map_or(head.is_incomplete(), |(it, _)| !it.lacks.is_empty()),
            summary: told.map(|(evidence, findings)| marker::write(evidence, findings)),
            news: (told.filter(|_| layout == Layout::Review))
                .map(|(evidence, findings)| News::new(head, evidence, findings, uncompared)),
            room: usize::MAX,
            rows,
        }
    }

    pub fn recorded_jobs(&self) -> usize {
        self.rows.iter().filter_map(JobRow::fold).count()
    }
}

/// The newest record that the layout compares the job with.
fn baseline(job: &HeadJob, layout: Layout) -> Option<&BaselineRun> {
    match layout {
        Layout::Review => job.base.newest(),
        Layout::Contract => job.previous.newest(),
        Layout::Lineage => None,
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
            let pattern = chain
                .bundle
                .as_ref()
                .map(|(pattern, _)| pattern.to_string());
            let path = match options.layout {
                Layout::Review => chain.actor.programs_key(),
                Layout::Contract | Layout::Lineage => chain.actor.path_key(),
            };
            (chain.status(), path.to_owned(), pattern.unwrap_or(name))
        };
        let marked = fold.main.iter().filter(|chain| chain.is_marked());
        let delta: BTreeSet<_> = marked.map(change).collect();
        fold.open = !delta.is_empty() && seen.insert(delta);
    }
}
