//! Chains: the distinct (path, name) pairs of a record, each one leaf of a tree.

use std::ops::Deref;

use foldhash::HashSet;
use runprint_diff::{Entry, Group, Status, group};
use runprint_model::{
    activity::Activity,
    bundle::{Bundle, bundles},
    destination::Destination,
    inert::shown_name,
};

use crate::tree::{self, Branch};

pub struct Chain<'a> {
    group: Group<'a>,
    start: Start,
    /// Where it stands for many names under one domain: their pattern, and how many they are.
    pub bundle: Option<(Destination, usize)>,
    /// Its place in the order in which leaves get room in a comment.
    pub rank: usize,
}

/// Where a chain's path starts.
#[derive(Clone, Copy)]
pub enum Start {
    JobRoot,
    FirstAncestor,
}

impl Start {
    fn path<'s>(self, activity: &'s Activity) -> &'s [&'s str] {
        match self {
            Self::JobRoot => activity.actor.path(),
            Self::FirstAncestor => activity.actor.ancestry(),
        }
    }
}

impl Chain<'_> {
    pub fn is_added(&self) -> bool {
        self.status() == Status::New
    }

    pub fn is_removed(&self) -> bool {
        self.status() == Status::Gone
    }

    pub fn is_marked(&self) -> bool {
        self.is_added() || self.is_removed()
    }

    /// Cut if it is long, and defanged.
    pub fn shown(&self) -> String {
        let pattern = self.bundle.as_ref().map(|(pattern, _)| pattern);
        let destination = pattern.or(self.destination());
        destination.map_or_else(|| shown_name(self.name()), Destination::shown)
    }
}

impl<'a> Deref for Chain<'a> {
    type Target = Group<'a>;

    fn deref(&self) -> &Group<'a> {
        &self.group
    }
}

impl Branch for Chain<'_> {
    fn path(&self) -> &[&str] {
        self.start.path(self)
    }
}

/// In a tree's order.
pub fn chains(contacts: Vec<Entry<'_>>, start: Start) -> Vec<Chain<'_>> {
    let groups = group(contacts, |a, b| {
        tree::order(start.path(a), start.path(b)).then_with(|| {
            (a.kind().class, a.destination(), a.name()).cmp(&(
                b.kind().class,
                b.destination(),
                b.name(),
            ))
        })
    });
    let chain = |group| Chain {
        group,
        start,
        bundle: None,
        rank: 0,
    };
    groups.into_iter().map(chain).collect()
}

/// With one leaf in place of many that differ only in a name under one domain.
pub fn bundled(chains: Vec<Chain<'_>>) -> Vec<Chain<'_>> {
    let found = bundles(chains.iter().map(|it| {
        let rest = (
            it.path(),
            it.kind().class,
            it.is_added(),
            it.is_removed(),
            it.tag(),
        );
        (it.destination(), rest)
    }));
    let mut found = found.into_iter().peekable();
    let first_of_each = chains
        .into_iter()
        .enumerate()
        .filter_map(|(place, mut chain)| {
            let Bundle { members, pattern } = found.next_if(|it| it.members[0] == place)?;
            chain.bundle = pattern.map(|pattern| (pattern, members.len()));
            Some(chain)
        });
    first_of_each.collect()
}

/// The chains that the head has, which are the ones that count.
pub fn present<'c, 'a>(chains: &'c [Chain<'a>]) -> impl Iterator<Item = &'c Chain<'a>> {
    chains.iter().filter(|chain| !chain.is_removed())
}

pub fn count_destinations<'c, 'a: 'c>(chains: impl Iterator<Item = &'c Chain<'a>>) -> usize {
    let names = chains.filter_map(|chain| chain.destination());
    names.collect::<HashSet<_>>().len()
}
