//! Chains: the distinct (path, name) pairs of a record, each one leaf of a tree.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeSet, rc::Rc};

use smallvec::SmallVec;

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
    pub path: Rc<[&'a str]>,
    pub destination: Destination,
    pub tag: Option<Tag>,
    pub mark: Mark,
    /// The path without what differs from run to run.
    pub path_key: Rc<[Cow<'a, str>]>,
    /// How many names of the path, from the end, are bold.
    pub attributed: usize,
    /// The named steps behind it, sorted and distinct. Most have one.
    pub steps: SmallVec<[Cow<'a, str>; 1]>,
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
        let path = match start {
            Start::JobRoot => actor.ancestry.shown_path.clone(),
            Start::FirstAncestor => actor.ancestry.iter().copied().map(names::process).collect(),
        };
        let mut also = BTreeSet::new();
        if !contact.claimed && contact.association.remote_names.len() > 1 {
            also.extend(record::hosts(contact.association));
            also.remove(&contact.destination);
        }
        Self {
            path,
            destination: contact.destination,
            tag: contact.tag,
            mark: Mark::Plain,
            path_key: actor.ancestry.path_key.clone(),
            attributed: actor.attributed,
            steps: actor.step.map_or_else(SmallVec::new, |step| [step].into()),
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
        for step in other.steps.drain(..) {
            if let Err(place) = self.steps.binary_search(&step) {
                self.steps.insert(place, step);
            }
        }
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
    let mut unsorted: Vec<_> = contacts
        .map(|contact| Some(Chain::new(contact, start)))
        .collect();
    // A chain is large, so each moves only once.
    let mut places: Vec<_> = unsorted.iter().flatten().zip(0_usize..).collect();
    places.sort_unstable_by(|(a, _), (b, _)| a.order(b));
    let places: Vec<_> = places.into_iter().map(|(_, place)| place).collect();
    let mut chains = Vec::with_capacity(places.len());
    chains.extend(
        places
            .into_iter()
            .filter_map(|place| unsorted[place].take()),
    );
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
