//! A head's jobs, compared and sorted, ready to be written in either layout.

use std::{cell::OnceCell, collections::HashSet};

use runprint_model::{CommitSha, v1::Profile};

use super::wording;
use crate::{
    Baseline, Head, Job, JobKey, JobName, Layout, Options, can_be_baseline,
    chain::{self, Chain, Mark, Start},
    compare, is_complete,
    record::{self, Contact, Record},
};

pub struct Page<'a> {
    pub head: &'a Head<'a>,
    pub options: &'a Options,
    pub entries: Vec<Entry<'a>>,
    /// The newest baseline, in a comparison.
    pub previous: Option<&'a CommitSha>,
    /// Something was added or removed, a whole job's workload included.
    pub changed: bool,
    pub chains: usize,
    pub destinations: usize,
    /// Leaves of this rank and above are cut.
    pub room: usize,
}

pub struct Entry<'a> {
    pub name: JobName,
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
    pub profile: &'a Profile,
    /// The workload with its removed chains; in the lineage layout, every chain.
    pub main: Vec<Chain<'a>>,
    pub substrate: Vec<Chain<'a>>,
    pub baseline: Option<&'a CommitSha>,
    pub added: usize,
    pub removed: usize,
    /// Distinct processes with a contact; counted only for the lineage layout.
    pub processes: usize,
    pub open: bool,
    /// Its summary line, which is the same in every draft of the comment.
    pub row: OnceCell<String>,
}

impl<'a> Entry<'a> {
    pub fn fold(&self) -> Option<&Fold<'a>> {
        match &self.body {
            Body::Fold(fold) => Some(fold),
            Body::Notice(_) => None,
        }
    }

    /// Names need not be unique, and no tie may be left to the order of the input.
    fn sort_key(&self) -> impl Ord + use<> {
        let detail = match &self.body {
            Body::Fold(fold) => Ok((JobKey::of_profile(fold.profile), fold.profile.id.clone())),
            Body::Notice(words) => Err(*words),
        };
        (self.name.clone(), detail)
    }
}

impl<'a> Fold<'a> {
    fn new(
        profile: &'a Profile,
        baseline: Option<&'a Baseline>,
        comparing: bool,
        options: &Options,
    ) -> Self {
        let mut contacts = Record::new(profile).contacts();
        let mut processes = 0;
        let (mut main, substrate) = if options.layout == Layout::Lineage {
            let actors = contacts
                .iter()
                .map(|c| (&c.actor.ancestry[..], c.actor.pid));
            processes = actors.collect::<HashSet<_>>().len();
            (chain::chains(contacts, Start::FirstAncestor), Vec::new())
        } else {
            let substrate: Vec<Contact> = contacts.extract_if(.., |c| c.substrate).collect();
            let chains = |contacts| chain::chains(contacts, Start::JobRoot);
            (chains(contacts), chains(substrate))
        };
        if comparing {
            // With no baseline of its own, all that the job did is new.
            let before =
                baseline.map_or_else(Vec::new, |baseline| record::workload(baseline.profile));
            main = compare::compare(main, before, &options.aliases);
        }
        let marked = |mark| main.iter().filter(|chain| chain.mark == mark).count();
        Self {
            profile,
            baseline: baseline.map(|baseline| &baseline.commit),
            added: marked(Mark::Added),
            removed: marked(Mark::Removed),
            processes,
            open: false,
            row: OnceCell::new(),
            main,
            substrate,
        }
    }

    pub fn is_changed(&self) -> bool {
        self.added + self.removed > 0
    }

    /// Only a whole record that was compared can say so.
    pub fn is_unchanged(&self) -> bool {
        self.baseline.is_some() && !self.is_changed() && is_complete(self.profile)
    }

    /// The leaves of the head's record, in both trees.
    pub fn leaves(&self) -> impl Iterator<Item = &Chain<'a>> {
        chain::present(&self.main).chain(&self.substrate)
    }
}

impl<'a> Page<'a> {
    pub fn new(head: &'a Head<'a>, options: &'a Options) -> Self {
        let baseline_of = |job: &'a Job<'a>| {
            let baseline = match job {
                Job::Recorded { baseline, .. } => baseline.as_ref(),
                Job::NoLongerRun { baseline } if !head.pending => Some(baseline),
                _ => None,
            };
            baseline.filter(|b| options.layout == Layout::Contract && can_be_baseline(b.profile))
        };
        let newest = head.jobs.iter().filter_map(baseline_of).max_by_key(|b| {
            let ended = b.profile.ended_at.map(|time| (time.seconds, time.nanos));
            (ended, &b.commit)
        });

        let mut changed = false;
        let mut entries = Vec::new();
        for job in &head.jobs {
            let (name, body) = match (job, baseline_of(job)) {
                (Job::Recorded { profile, .. }, baseline) => {
                    let fold = Fold::new(profile, baseline, newest.is_some(), options);
                    changed |= fold.is_changed();
                    (JobName::of(profile), Body::Fold(fold))
                }
                (Job::NotRecorded { name, expected }, _) if *expected => {
                    (name.clone(), Body::Notice(wording::RECORD_MISSING))
                }
                (Job::NotRecorded { name, .. }, _) => {
                    (name.clone(), Body::Notice(wording::NOT_RECORDED))
                }
                (Job::Outstanding { name }, _) if !head.pending => {
                    (name.clone(), Body::Notice(wording::OUTSTANDING))
                }
                (Job::NoLongerRun { .. }, Some(Baseline { profile, .. })) => {
                    changed |= !record::workload(profile).is_empty();
                    (JobName::of(profile), Body::Notice(wording::NO_LONGER_RUN))
                }
                _ => continue,
            };
            let hidden = None;
            entries.push(Entry { name, body, hidden });
        }
        entries.sort_by_cached_key(Entry::sort_key);
        open_first_of_each_delta(&mut entries, options);

        let leaves = || {
            entries
                .iter()
                .filter_map(Entry::fold)
                .flat_map(Fold::leaves)
        };
        Self {
            head,
            options,
            previous: newest.map(|baseline| &baseline.commit),
            changed,
            chains: leaves().count(),
            destinations: chain::count_destinations(leaves()),
            room: usize::MAX,
            entries,
        }
    }

    pub fn recorded_jobs(&self) -> usize {
        self.entries.iter().filter_map(Entry::fold).count()
    }
}

/// A dependency bump changes every leg of a matrix alike; one open fold says it.
fn open_first_of_each_delta(entries: &mut [Entry], options: &Options) {
    let mut seen = HashSet::new();
    let is_first = |entry: &'_ Entry| {
        let chains = entry.fold().into_iter().flat_map(|fold| &fold.main);
        let marked = chains.filter(|chain| chain.mark != Mark::Plain);
        let mut delta: Vec<_> = marked
            .map(|chain| {
                let (path, name, _) = compare::key(chain, &options.aliases);
                (chain.mark == Mark::Added, path.join("\0"), name)
            })
            .collect();
        delta.sort();
        !delta.is_empty() && seen.insert(delta)
    };
    let open: Vec<_> = entries.iter().map(is_first).collect();
    for (entry, open) in entries.iter_mut().zip(open) {
        if let Body::Fold(fold) = &mut entry.body {
            fold.open = open;
        }
    }
}
