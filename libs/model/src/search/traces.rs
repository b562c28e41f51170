//! Reads a profile as the activities that it is found by.

use std::collections::{BTreeSet, HashSet};

use super::keys;
use crate::{
    activity::activities,
    actor::Actors,
    inventory::is_action,
    names,
    v1::{Activity, ActivityKind, Package, Profile},
};

/// With more, an activity matches a search on any port.
const MAX_PORTS: usize = 8;

/// An activity with its keys, which are empty where it has no such part.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Trace {
    pub activity: Activity,
    /// Empty where they are unknown, or picked anew in every run.
    pub ports: Vec<u32>,
    pub kind: ActivityKind,
    pub destination: String,
    pub program: String,
    pub package: String,
    pub ecosystem: String,
    pub version: String,
    /// It repeats another trace under an address or a path, so only a search by that wants it.
    pub is_by_address: bool,
}

impl Trace {
    fn new(activity: Activity, destination: String, ports: &[u32]) -> Self {
        let none = Package::default();
        let package = activity.package.as_ref().unwrap_or(&none);
        Self {
            ports: ports.to_vec(),
            kind: activity.kind(),
            destination,
            program: keys::text(&activity.program),
            package: keys::package(&package.name),
            ecosystem: keys::text(&package.ecosystem),
            version: keys::text(&if is_action(package) {
                format!("{}@{}", package.version, activity.commit_sha)
            } else {
                package.version.clone()
            }),
            is_by_address: !activity.address.is_empty(),
            activity,
        }
    }
}

/// Each once, in no order.
pub fn traces(profile: &Profile) -> HashSet<Trace> {
    let mut traces = HashSet::new();
    let all = activities(profile);
    for activity in &all {
        let (message, own) = (activity.to_message(), activity.destination());
        let is_told = activity.ports().len() <= MAX_PORTS && !activity.is_on_loopback();
        let ports = if is_told { activity.ports() } else { &[] };
        for address in activity.addresses() {
            if own.is_none_or(|own| own.address() != Some(address)) {
                let mut by_address = message.clone();
                by_address.address = address.to_string();
                traces.insert(Trace::new(by_address, keys::address(address), ports));
            }
        }
        for name in activity.other_names() {
            let mut by_name = message.clone();
            by_name.destination = name.to_string();
            traces.insert(Trace::new(by_name, keys::destination(&name), ports));
        }
        let kind = activity.kind();
        if kind.has_paths {
            let by_path = Trace::new(message.clone(), keys::access(kind.id, activity.path()), &[]);
            traces.insert(Trace {
                is_by_address: true,
                ..by_path
            });
        }
        let key = match own {
            None if kind.is_access() => keys::access(kind.id, activity.name()),
            own => own.map(keys::destination).unwrap_or_default(),
        };
        traces.insert(Trace::new(message, key, ports));
    }

    let of_steps = profile.steps.iter().flat_map(|step| &step.programs);
    let mut programs: BTreeSet<_> = of_steps.map(String::as_str).collect();
    let mut actors = Actors::new(profile);
    let survivors = profile.survivors.iter().map(|it| actors.of(Some(it)));
    for actor in all.into_iter().map(|it| it.actor).chain(survivors) {
        programs.extend(&actor.recorded_path()[usize::from(actor.job_root().is_some())..]);
    }
    programs.remove(names::UNKNOWN_PROCESS);
    traces.extend(programs.into_iter().map(executed));
    traces
}

/// The profile's packages, which [`traces`] leaves out. There are thousands, and they seldom change.
pub fn installed(profile: &Profile) -> impl Iterator<Item = Trace> {
    profile.packages.iter().map(|package| {
        let activity = Activity {
            kind: ActivityKind::Installed.into(),
            package: Some(package.clone()),
            ..Activity::default()
        };
        Trace::new(activity, String::new(), &[])
    })
}

fn executed(program: &str) -> Trace {
    let activity = Activity {
        kind: ActivityKind::Executed.into(),
        program: program.to_owned(),
        ..Activity::default()
    };
    Trace::new(activity, String::new(), &[])
}
