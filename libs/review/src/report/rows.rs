//! The leaves of the full tree. Unlike chains, they keep what stands behind them.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeSet};

use runprint_model::v1::{Association, Lineage, Lookup, Profile, Scope};

use crate::{
    chain::Mark,
    destination::{Destination, Tag, defang},
    escape::cut,
    names,
    record::{self, Actor, Record},
};

/// A node of the tree. Siblings sort with the job's first, and steps as they ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process<'a> {
    is_outside_job: bool,
    /// Set on the first process of a named step.
    step: Result<u32, ()>,
    pub(super) name: &'a str,
}

impl<'a> Process<'a> {
    /// A long name is cut in the middle, as in the comment.
    pub fn shown(&self) -> Cow<'a, str> {
        cut(self.name)
    }

    pub fn begins_step(&self) -> bool {
        self.step.is_ok()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Contact,
    /// A name that only the job vouches for. Its address is a row too.
    Claim,
    /// A name that was looked up and never contacted.
    Lookup,
}

#[derive(Debug, Clone)]
pub struct Row<'a> {
    /// Root first. Never empty.
    pub path: Vec<Process<'a>>,
    job_root: usize,
    /// How many of the path, from its end, are the workload's.
    pub attributed: usize,
    pub(super) name: Destination,
    pub kind: Kind,
    pub mark: Mark,
    tag: Option<Tag>,
    pub substrate: bool,
    pub steps: BTreeSet<Cow<'a, str>>,
    /// Such as `npm:esbuild@0.25.0`.
    pub packages: BTreeSet<String>,
    pub associations: Vec<&'a Association>,
    pub lookups: Vec<&'a Lookup>,
}

pub(super) fn spell(destination: &Destination, host: fn(&str) -> String) -> String {
    match destination {
        Destination::Host(name) => host(name),
        other => other.to_string(),
    }
}

impl<'a> Row<'a> {
    fn new(actor: Actor<'a>, lineage: Option<&Lineage>, name: Destination, kind: Kind) -> Self {
        let root = names::job_root(&actor.ancestry);
        let last = actor.ancestry.len() - 1;
        let step_level = root.map_or(last, |root| last.min(root + 1));
        let step = actor.step.as_ref().and(lineage).map(|lineage| lineage.step);
        let process = |(level, name): (usize, &&'a str)| Process {
            is_outside_job: root.is_none(),
            step: step.filter(|_| level == step_level).ok_or(()),
            name: names::process(name),
        };
        Self {
            path: actor.ancestry.iter().enumerate().map(process).collect(),
            job_root: root.unwrap_or(0),
            attributed: actor.attributed,
            name,
            kind,
            mark: Mark::Plain,
            tag: None,
            substrate: false,
            steps: actor.step.into_iter().collect(),
            packages: actor
                .package
                .map(record::package_label)
                .into_iter()
                .collect(),
            associations: Vec::new(),
            lookups: Vec::new(),
        }
    }

    /// From the job's root down; all of it for a process outside the job.
    pub fn job_path(&self) -> &[Process<'a>] {
        &self.path[self.job_root..]
    }

    /// The host or address in ASCII, as a search takes it.
    pub fn destination(&self) -> String {
        spell(&self.name, str::to_owned)
    }

    pub fn defanged(&self) -> String {
        spell(&self.name, defang)
    }

    pub fn is_known(&self) -> bool {
        self.name != Destination::Unknown
    }

    pub fn is_named(&self) -> bool {
        matches!(self.name, Destination::Host(_))
    }

    /// `dns resolver` or `instance metadata`.
    pub fn tag(&self) -> Option<&'static str> {
        self.tag.map(|tag| tag.text().trim_matches(['(', ')']))
    }

    pub fn is_metadata(&self) -> bool {
        self.tag == Some(Tag::InstanceMetadata)
    }

    pub(super) fn absorb(&mut self, mut other: Self) {
        self.attributed = self.attributed.max(other.attributed);
        self.kind = self.kind.min(other.kind);
        self.tag = self.tag.max(other.tag);
        self.steps.extend(other.steps);
        self.packages.extend(other.packages);
        self.associations.append(&mut other.associations);
        self.lookups.append(&mut other.lookups);
    }

    /// Under a node, processes come before leaves.
    fn order(&self, other: &Self) -> Ordering {
        let fork = self.path.iter().zip(&other.path).find(|(a, b)| a != b);
        let by_path = fork.map_or(other.path.len().cmp(&self.path.len()), |(a, b)| a.cmp(b));
        let rank = |row: &Self| (row.substrate, row.kind == Kind::Lookup);
        by_path
            .then_with(|| rank(self).cmp(&rank(other)))
            .then_with(|| self.name.cmp(&other.name))
            .then_with(|| (self.kind, self.tag).cmp(&(other.kind, other.tag)))
            .then_with(|| self.packages.cmp(&other.packages))
    }
}

pub(super) fn of(profile: &Profile) -> Vec<Row<'_>> {
    let record = Record::new(profile);
    let contacts = record.contacts().into_iter().map(|contact| {
        let kind = if contact.claimed {
            Kind::Claim
        } else {
            Kind::Contact
        };
        let lineage = contact.association.lineage.as_ref();
        Row {
            tag: contact.tag,
            substrate: contact.substrate,
            associations: vec![contact.association],
            ..Row::new(contact.actor, lineage, contact.destination, kind)
        }
    });
    let lookups = profile.lookups.iter().map(|lookup| {
        let (lineage, name) = (lookup.lineage.as_ref(), Destination::new(&lookup.name));
        Row {
            substrate: lookup.scope() == Scope::Substrate,
            lookups: vec![lookup],
            ..Row::new(record.actor(lineage), lineage, name, Kind::Lookup)
        }
    });
    let mut all: Vec<_> = contacts.chain(lookups).collect();
    all.sort_by(Row::order);
    let mut rows: Vec<Row> = Vec::with_capacity(all.len());
    for row in all {
        match rows.last_mut() {
            Some(last) if last.order(&row).is_eq() => last.absorb(row),
            _ => rows.push(row),
        }
    }
    rows
}
