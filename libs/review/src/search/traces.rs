//! Reads a profile as the activities that it is found by.

use std::collections::{BTreeSet, HashSet};

use runprint_model::{
    text::ip_literal,
    v1::{Activity, ActivityKind, Identity, Package, Profile, ProfileSummary, Scope},
};

use super::keys;
use crate::{
    destination::Destination,
    is_complete, names,
    record::{self, Actor, Record},
};

const MAX_CHAIN: usize = 32;

/// An activity with its keys, which are empty where it has no such part.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Trace {
    pub activity: Activity,
    pub kind: ActivityKind,
    pub destination: String,
    pub program: String,
    pub package: String,
    pub ecosystem: String,
    pub version: String,
    /// It repeats another trace under an address, so only a search by address wants it.
    pub is_by_address: bool,
}

impl Trace {
    fn new(activity: Activity, destination: String) -> Self {
        let none = Package::default();
        let package = activity.package.as_ref().unwrap_or(&none);
        Self {
            kind: activity.kind(),
            destination,
            program: keys::text(&activity.program),
            package: keys::package(&package.name),
            ecosystem: keys::text(&package.ecosystem),
            version: keys::text(&package.version),
            is_by_address: !activity.address.is_empty(),
            activity,
        }
    }
}

pub fn activity(kind: ActivityKind, actor: &Actor, destination: &Destination) -> Activity {
    let path = actor.path();
    let chain = path[path.len().saturating_sub(MAX_CHAIN)..].iter();
    Activity {
        kind: kind.into(),
        destination: match destination {
            Destination::Unknown => String::new(),
            known => known.to_string(),
        },
        program: path.last().copied().unwrap_or_default().to_owned(),
        chain: chain
            .map(|name| names::process_pattern(name).into())
            .collect(),
        package: actor.package.cloned(),
        ..Activity::default()
    }
}

/// Each once, in no order.
pub fn traces(profile: &Profile) -> HashSet<Trace> {
    let record = Record::new(profile);
    let mut traces = HashSet::new();
    let mut programs: BTreeSet<&str> = BTreeSet::new();
    let mut add = |kind, actor: &Actor, name: &Destination, scope, addresses: &[_]| {
        let activity = Activity {
            substrate: scope == Scope::Substrate,
            ..activity(kind, actor, name)
        };
        for &address in addresses {
            if *name != Destination::Address(address) {
                let by_address = Activity {
                    address: address.to_string(),
                    ..activity.clone()
                };
                traces.insert(Trace::new(by_address, keys::address(address)));
            }
        }
        traces.insert(Trace::new(activity, keys::destination(name)));
    };
    let mut actor = |lineage| {
        let actor = record.actor(lineage);
        let below_root = names::job_root(&actor.ancestry).map_or(0, |root| root + 1);
        programs.extend(&actor.ancestry[below_root..]);
        actor
    };

    for association in &profile.associations {
        let (actor, scope) = (actor(association.lineage.as_ref()), association.scope());
        // They differ behind a proxy.
        let addresses = [
            ip_literal(&association.remote_address),
            record::target(association),
        ];
        let mut addresses: Vec<_> = addresses.into_iter().flatten().collect();
        addresses.dedup();
        let name = record::destination(association);
        add(ActivityKind::Contacted, &actor, &name, scope, &addresses);
        for other in record::hosts(association).skip(1) {
            add(ActivityKind::Contacted, &actor, &other, scope, &[]);
        }
        for claim in record::claims(association) {
            add(ActivityKind::Claimed, &actor, &claim, scope, &[]);
        }
    }
    for lookup in &profile.lookups {
        let (actor, name) = (
            actor(lookup.lineage.as_ref()),
            Destination::new(&lookup.name),
        );
        let answers: Vec<_> = lookup
            .addresses
            .iter()
            .filter_map(|a| ip_literal(a))
            .collect();
        add(
            ActivityKind::LookedUp,
            &actor,
            &name,
            lookup.scope(),
            &answers,
        );
    }
    for script in &profile.install_scripts {
        let (actor, nowhere) = (actor(script.lineage.as_ref()), Destination::Unknown);
        add(
            ActivityKind::InstallScript,
            &actor,
            &nowhere,
            Scope::Workload,
            &[],
        );
    }
    for survivor in &profile.survivors {
        actor(Some(survivor));
    }
    let of_steps = profile.steps.iter().flat_map(|step| &step.programs);
    programs.extend(of_steps.map(String::as_str));
    programs.remove(names::UNKNOWN_PROCESS);
    traces.extend(programs.into_iter().map(executed));
    traces
}

fn executed(program: &str) -> Trace {
    let activity = Activity {
        kind: ActivityKind::Executed.into(),
        program: program.to_owned(),
        ..Activity::default()
    };
    Trace::new(activity, String::new())
}

/// On the agent's word alone.
pub fn summarize(profile: &Profile) -> ProfileSummary {
    let gaps = profile.capture.iter().flat_map(|capture| &capture.gaps);
    let gaps: BTreeSet<_> = gaps.map(|gap| gap.kind).collect();
    let workload = profile.associations.iter();
    let workload = workload.filter(|association| association.scope() != Scope::Substrate);
    let reached = workload.flat_map(|it| record::claims(it).chain([record::destination(it)]));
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
        destinations: u32::try_from(reached.collect::<HashSet<_>>().len()).unwrap_or(u32::MAX),
    }
}
