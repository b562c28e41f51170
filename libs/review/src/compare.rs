//! Marks the workload chains that stand on one side only.

use std::{borrow::Cow, cmp::Ordering};

use crate::{
    Aliases, FastMap, FastSet,
    chain::{self, Chain, Mark, Start},
    destination::{Destination, Tag},
    record::Contact,
};

/// The head's chains and the removed ones, marked and in a tree's order.
pub fn compare<'a>(
    mut head: Vec<Chain<'a>>,
    mut baseline: Vec<Contact<'a>>,
    aliases: &Aliases,
) -> Vec<Chain<'a>> {
    let unsettled = unsettled_hosts(&head, &baseline, aliases);
    if unsettled.is_empty() {
        return head;
    }
    let unsettled: FastSet<_> = unsettled.iter().map(Option::as_deref).collect();
    let is_unsettled = |destination: &Destination| unsettled.contains(&host(destination, aliases));
    baseline.retain(|contact| is_unsettled(&contact.destination));
    let doubtful = head
        .extract_if(.., |chain| is_unsettled(&chain.destination))
        .collect();
    head.extend(mark(
        doubtful,
        chain::chains(baseline, Start::JobRoot),
        aliases,
    ));
    head.sort_by(Chain::order);
    head
}

/// Chains with like keys have like hosts. All addresses count as one.
fn host<'c>(destination: &'c Destination, aliases: &'c Aliases) -> Option<&'c str> {
    match destination {
        Destination::Host(host) => Some(aliases.resolve(host)),
        _ => None,
    }
}

/// The hosts that the two sides do not reach alike, to the letter. Most often there is none.
fn unsettled_hosts(head: &[Chain], baseline: &[Contact], aliases: &Aliases) -> Vec<Option<String>> {
    let leaves = head
        .iter()
        .map(|chain| (&chain.path[..], &chain.destination, chain.is_metadata()));
    let mut has_twin: FastMap<_, _> = leaves.map(|leaf| (leaf, false)).collect();
    let mut lone = Vec::new();
    for contact in baseline {
        let is_metadata = contact.tag == Some(Tag::InstanceMetadata);
        let path = &contact.actor.ancestry.shown_path[..];
        match has_twin.get_mut(&(path, &contact.destination, is_metadata)) {
            Some(has_twin) => *has_twin = true,
            None => lone.push(&contact.destination),
        }
    }
    let without = has_twin.iter().filter(|(_, has_twin)| !**has_twin);
    lone.extend(without.map(|((_, destination, _), _)| destination));
    let hosts = lone
        .into_iter()
        .map(|destination| host(destination, aliases));
    hosts.map(|host| host.map(str::to_owned)).collect()
}

/// The head's chains and then the removed ones.
fn mark<'a>(
    mut head: Vec<Chain<'a>>,
    mut baseline: Vec<Chain<'a>>,
    aliases: &Aliases,
) -> Vec<Chain<'a>> {
    let (added, removed) = without_twins(&head, &baseline);
    let added = unmatched(added, &head, &baseline, aliases);
    let removed = unmatched(removed, &baseline, &head, aliases);
    for index in added {
        head[index].mark = Mark::Added;
    }
    for index in removed {
        baseline[index].mark = Mark::Removed;
    }
    head.extend(baseline.into_iter().filter(|c| c.mark == Mark::Removed));
    head
}

/// The positions, on each side, of chains that the other lacks to the letter. Both lists are
/// in a tree's order.
fn without_twins<'a>(left: &[Chain<'a>], right: &[Chain<'a>]) -> (Vec<usize>, Vec<usize>) {
    let (mut only_left, mut only_right, mut at_left, mut at_right) = (Vec::new(), Vec::new(), 0, 0);
    while let (Some(one), Some(other)) = (left.get(at_left), right.get(at_right)) {
        let order = one.order(other);
        let are_twins = order == Ordering::Equal && one.is_metadata() == other.is_metadata();
        if order.is_le() {
            only_left.extend((!are_twins).then_some(at_left));
            at_left += 1;
        }
        if order.is_ge() {
            only_right.extend((!are_twins).then_some(at_right));
            at_right += 1;
        }
    }
    only_left.extend(at_left..left.len());
    only_right.extend(at_right..right.len());
    (only_left, only_right)
}

/// Those of `indices` in `side` whose key no chain of `other` has.
fn unmatched<'c>(
    mut indices: Vec<usize>,
    side: &'c [Chain],
    other: &'c [Chain],
    aliases: &'c Aliases,
) -> Vec<usize> {
    let known: FastSet<_> = other.iter().map(|chain| key(chain, aliases)).collect();
    indices.retain(|&index| !known.contains(&key(&side[index], aliases)));
    indices
}

/// A known name that now leads to instance metadata is news, so that is part of the key.
pub fn key<'c>(chain: &'c Chain, aliases: &Aliases) -> (&'c [Cow<'c, str>], Destination, bool) {
    let destination = chain.destination.aliased(aliases);
    (&chain.path_key, destination, chain.is_metadata())
}
