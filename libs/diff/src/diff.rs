//! The one comparison.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashMapExt};
use runprint_model::{
    activity::{Activity, activities},
    capture::sensors,
    kind::KINDS,
    v1::{Profile, Sensor},
};

use crate::{
    baseline::Baseline,
    key::{Key, KeySpec},
};

/// All that a job did, and all that it no longer does.
#[derive(Debug, Default)]
pub struct Diff<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Sensors that the head had and no run of the baseline did.
    pub new_sensors: BTreeSet<Sensor>,
    /// Sensors that a run of the baseline had and some profile of the head did not.
    pub lost_sensors: BTreeSet<Sensor>,
}

#[derive(Debug, Clone)]
pub struct Entry<'a> {
    pub activity: Activity<'a>,
    /// Where ports are compared, an activity is one entry for each of its own.
    pub port: Option<u32>,
    pub status: Status,
    /// The head's, or for what is gone, the baseline's.
    pub profile: &'a Profile,
    /// Of an action whose ref has moved: the commit that it led to before.
    pub moved_from: Option<&'a str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    New,
    /// The baseline did it too, and an alert about that is open.
    Unaccepted,
    /// In `runs` of the `of` runs that could have seen it.
    Known {
        runs: usize,
        of: usize,
    },
    /// It is not compared, or no run of the baseline could have seen it.
    Unknown,
    /// The baseline's newest commit did it, and the head did not.
    Gone,
}

#[derive(Default)]
struct Seen {
    runs: usize,
    last_run: Option<usize>,
    in_head: bool,
    is_unaccepted: bool,
}

impl<'a> Diff<'a> {
    /// `head` is every profile that is to be judged, such as all attempts of one job.
    pub fn new(
        baseline: &'a Baseline,
        head: impl IntoIterator<Item = &'a Profile>,
        spec: KeySpec,
    ) -> Self {
        let mut diff = Self::by_keys(baseline, head, spec);
        let entries = diff
            .entries
            .iter_mut()
            .filter(|it| ![Status::Gone, Status::Unaccepted].contains(&it.status));
        for entry in entries.filter(|it| it.activity.is_always_news()) {
            if spec.covers_kind(entry.activity.kind()) {
                entry.status = Status::New;
            }
        }
        diff
    }

    /// In which nothing is new that the baseline did.
    pub(crate) fn by_keys(
        baseline: &'a Baseline,
        head: impl IntoIterator<Item = &'a Profile>,
        spec: KeySpec,
    ) -> Self {
        let head: Vec<_> = head.into_iter().collect();
        let spec = spec.among(head.iter().copied().chain(baseline.profiles()));
        let read = |profile| entries(profile, |activity| spec.ports(activity));
        let mut own: Vec<_> = head.iter().copied().flat_map(read).collect();
        let earlier: Vec<_> = baseline.profiles().map(read).collect();
        let unaccepted: Vec<_> = baseline.unaccepted.iter().flat_map(|it| read(it)).collect();
        let watched_now: Vec<_> = head.into_iter().map(sensors).collect();
        let watched_before: Vec<_> = baseline.profiles().map(sensors).collect();
        let watching =
            |side: &[Vec<_>], sensor| side.iter().filter(|it| it.contains(&sensor)).count();

        let mut diff = Self::default();
        for kind in KINDS.iter().filter(|kind| spec.covers_kind(kind)) {
            let (now, before) = (
                watching(&watched_now, kind.sensor),
                watching(&watched_before, kind.sensor),
            );
            if now > 0 && before == 0 && !earlier.is_empty() {
                diff.new_sensors.insert(kind.sensor);
            } else if now < watched_now.len() && before > 0 {
                diff.lost_sensors.insert(kind.sensor);
            }
        }

        let mut seen = HashMap::<Key, Seen>::with_capacity(own.len());
        for (run, entries) in earlier.iter().enumerate() {
            for (key, _) in entries.iter().flat_map(|entry| entry.makes_known(spec)) {
                let seen = seen.entry(key).or_default();
                seen.runs += usize::from(seen.last_run.replace(run) != Some(run));
            }
        }
        for (key, _) in unaccepted.iter().flat_map(|entry| entry.makes_known(spec)) {
            seen.entry(key).or_default().is_unaccepted = true;
        }
        let mut status = |entry| {
            let (mut runs, mut is_unaccepted) = (0, false);
            for (key, is_own) in Entry::makes_known(entry, spec) {
                if let Some(seen) = seen.get_mut(&key) {
                    seen.in_head = true;
                    is_unaccepted |= is_own && seen.is_unaccepted;
                    runs = runs.max(if is_own { seen.runs } else { 0 });
                }
            }
            let Entry { activity, port, .. } = entry;
            let of = watching(&watched_before, activity.kind().sensor).max(runs);
            match runs {
                1.. => Status::Known { runs, of },
                0 if spec.key(activity, *port).is_none() => Status::Unknown,
                0 if is_unaccepted && !activity.is_substrate() => Status::Unaccepted,
                // Every job has a substrate, so it is no news of a job that is new itself.
                0 if of == 0 && (activity.is_substrate() || !earlier.is_empty()) => Status::Unknown,
                0 => Status::New,
            }
        };
        let statuses: Vec<_> = own.iter().map(&mut status).collect();

        let newest = baseline.newest().map(|run| &run.commit);
        let runs = baseline.runs.iter().zip(&earlier);
        let newest = runs.filter(|(run, _)| Some(&run.commit) == newest);
        let gone = newest.flat_map(|(_, entries)| entries).filter(|entry| {
            let own = entry.makes_known(spec).filter(|(_, is_own)| *is_own);
            own.map(|(key, _)| seen[&key].in_head).max() == Some(false)
                && !entry.activity.is_substrate()
                && !entry.activity.kind().is_action()
                && !diff.lost_sensors.contains(&entry.activity.kind().sensor)
        });
        let gone: Vec<_> = gone.map(|entry| entry.clone().with(Status::Gone)).collect();

        drop(seen);
        for (entry, status) in own.iter_mut().zip(statuses) {
            entry.status = status;
            if status <= Status::Unaccepted {
                entry.note_move(baseline);
            }
        }
        own.extend(gone);
        diff.entries = own;
        diff
    }

    /// What these profiles did, compared with nothing.
    pub fn alone(profiles: impl IntoIterator<Item = &'a Profile>) -> Self {
        let read = |profile| entries(profile, |_| &[]);
        Self {
            entries: profiles.into_iter().flat_map(read).collect(),
            ..Self::default()
        }
    }

    /// Those that only one side had.
    pub fn uncompared_sensors(&self) -> impl Iterator<Item = Sensor> {
        self.new_sensors.union(&self.lost_sensors).copied()
    }

    pub fn with_status(&self, status: Status) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |it| it.status == status)
    }
}

fn entries<'a>(profile: &'a Profile, ports: impl Fn(&Activity<'a>) -> &'a [u32]) -> Vec<Entry<'a>> {
    let all = activities(profile);
    let mut entries = Vec::with_capacity(all.len());
    for activity in all {
        let ports = ports(&activity);
        let entry = |activity, port: Option<&u32>| Entry {
            activity,
            port: port.copied(),
            status: Status::Unknown,
            profile,
            moved_from: None,
        };
        entries.extend(
            ports
                .iter()
                .skip(1)
                .map(|it| entry(activity.clone(), Some(it))),
        );
        entries.push(entry(activity, ports.first()));
    }
    entries
}

impl<'a> Entry<'a> {
    /// An action or a ref that is new is in the workflow's diff, and so is no news.
    fn note_move(&mut self, baseline: &'a Baseline) {
        let action = self.activity.actor.package();
        if let Some(action) = action.filter(|_| self.activity.kind().is_action()) {
            self.moved_from = baseline.commit_of(action);
            if self.moved_from.is_none() && self.status == Status::New {
                self.status = Status::Unknown;
            }
        }
    }

    /// Those of the activity's that it stands for.
    pub fn ports(&self) -> &[u32] {
        self.port
            .as_ref()
            .map_or(self.activity.ports(), std::slice::from_ref)
    }

    pub(crate) fn with(self, status: Status) -> Self {
        Self { status, ..self }
    }

    /// The keys that it makes known, each with whether it is known by that key itself.
    fn makes_known<'k>(&'k self, spec: KeySpec<'k>) -> impl Iterator<Item = (Key<'k>, bool)> {
        let own = spec.key(&self.activity, self.port).into_iter();
        let own = own
            .chain(spec.second_key(&self.activity))
            .map(|key| (key, true));
        own.chain(spec.name_key(&self.activity).map(|key| (key, false)))
    }
}
