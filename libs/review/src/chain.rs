//! Chains: the distinct (path, name) pairs of a record, each one leaf of a tree.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeSet};

use crate::{
    destination::{Destination, Tag},
    names,
    record::{self, Contact},
    tree::{self, Branch},
};

/// How a leaf compares with the baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mark {
    /// On both sides, or not compared.
    Plain,
    Added,
    Removed,
}

pub struct Chain<'a> {
    /// Display names, uncut.
    pub path: Vec<&'a str>,
    pub destination: Destination,
    pub tag: Option<Tag>,
    pub mark: Mark,
    /// The path without what differs from run to run.
    pub path_key: Vec<Cow<'a, str>>,
    /// How many names of the path, from the end, are bold.
    pub attributed: usize,
    /// The named steps behind it.
    pub steps: BTreeSet<Cow<'a, str>>,
    /// The destination's secondary names.
    pub also: BTreeSet<Destination>,
    pub substrate: bool,
    /// Its place in the order in which leaves get room in a comment.
    pub rank: usize,
}

/// Where a chain's path starts.
#[derive(Clone, Copy)]
pub enum Start {
    JobRoot,
    FirstAncestor,
}

impl<'a> Chain<'a> {
    fn new(contact: Contact<'a>, start: Start) -> Self {
        let actor = contact.actor;
        let recorded = match start {
            Start::JobRoot => actor.path(),
            Start::FirstAncestor => &actor.ancestry,
        };
        let mut also = BTreeSet::new();
        if !contact.claimed && contact.association.remote_names.len() > 1 {
            also.extend(record::hosts(contact.association));
            also.remove(&contact.destination);
        }
        Self {
            path: recorded.iter().map(|name| names::process(name)).collect(),
            destination: contact.destination,
            tag: contact.tag,
            mark: Mark::Plain,
            path_key: actor.path_key(),
            attributed: actor.attributed,
            steps: actor.step.into_iter().collect(),
            also,
            substrate: contact.substrate,
            rank: 0,
        }
    }

    /// The order of leaves in a tree.
    pub fn order(&self, other: &Self) -> Ordering {
        tree::order(&self.path, &other.path).then_with(|| self.destination.cmp(&other.destination))
    }

    pub fn is_metadata(&self) -> bool {
        self.tag == Some(Tag::InstanceMetadata)
    }

    /// Gives the same result in either order, so the order of a profile's lists never shows.
    fn absorb(&mut self, other: &mut Self) {
        // A name may have a loopback address beside a real one. A contact with the resolver's
        // port there must not make the workload's contact look like resolver chatter.
        let weight = |c: &Self| (c.is_metadata(), !c.substrate && c.tag.is_none(), c.tag);
        if weight(other) > weight(self) {
            self.tag = other.tag;
        }
        self.attributed = self.attributed.max(other.attributed);
        self.substrate &= other.substrate;
        self.steps.append(&mut other.steps);
        self.also.append(&mut other.also);
        if other.path_key < self.path_key {
            std::mem::swap(&mut self.path_key, &mut other.path_key);
        }
    }
}

impl Branch for Chain<'_> {
    fn path(&self) -> &[&str] {
        &self.path
    }
}

/// The contacts' chains, in a tree's order.
pub fn chains<'a>(contacts: impl IntoIterator<Item = Contact<'a>>, start: Start) -> Vec<Chain<'a>> {
    let contacts = contacts.into_iter();
    let mut chains: Vec<_> = contacts.map(|contact| Chain::new(contact, start)).collect();
    chains.sort_by(Chain::order);
    chains.dedup_by(|next, kept| {
        let same = next.destination == kept.destination && next.path == kept.path;
        if same {
            kept.absorb(next);
        }
        same
    });
    chains
}

/// The chains that the head has, which are the ones that count.
pub fn present<'c, 'a>(chains: &'c [Chain<'a>]) -> impl Iterator<Item = &'c Chain<'a>> {
    chains.iter().filter(|chain| chain.mark != Mark::Removed)
}

pub fn count_destinations<'c, 'a: 'c>(chains: impl Iterator<Item = &'c Chain<'a>>) -> usize {
    let names = chains.map(|chain| &chain.destination);
    names.collect::<crate::FastSet<_>>().len()
}
