//! Marks the workload chains that stand on one side only.

use std::{borrow::Cow, cmp::Ordering};

use crate::{
    Aliases, FastSet,
    chain::{Chain, Mark},
    destination::Destination,
};

/// The head's chains and the removed ones, marked and in a tree's order.
pub fn compare<'a>(
    mut head: Vec<Chain<'a>>,
    mut baseline: Vec<Chain<'a>>,
    aliases: &Aliases,
) -> Vec<Chain<'a>> {
    let (added, removed) = without_twins(&head, &baseline);
    let added = unmatched(added, &head, &baseline, aliases);
    let removed = unmatched(removed, &baseline, &head, aliases);
    if added.is_empty() && removed.is_empty() {
        return head;
    }
    for index in added {
        head[index].mark = Mark::Added;
    }
    for index in removed {
        baseline[index].mark = Mark::Removed;
    }
    head.extend(baseline.into_iter().filter(|c| c.mark == Mark::Removed));
    head.sort_by(Chain::order);
    head
}

/// The positions, on each side, of chains that the other lacks to the letter. Both lists are
/// in a tree's order.
fn without_twins(left: &[Chain], right: &[Chain]) -> (Vec<usize>, Vec<usize>) {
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
    if indices.is_empty() {
        return indices;
    }
    // Chains with like keys have like hosts, so few need a key made.
    let host = |destination: &'c Destination| match destination {
        Destination::Host(host) => Some(aliases.resolve(host)),
        _ => None,
    };
    let hosts: FastSet<_> = indices
        .iter()
        .map(|&index| host(&side[index].destination))
        .collect();
    let alike = other
        .iter()
        .filter(|chain| hosts.contains(&host(&chain.destination)));
    let known: FastSet<_> = alike.map(|chain| key(chain, aliases)).collect();
    indices.retain(|&index| !known.contains(&key(&side[index], aliases)));
    indices
}

/// A known name that now leads to instance metadata is news, so that is part of the key.
pub fn key<'c>(chain: &'c Chain, aliases: &Aliases) -> (&'c [Cow<'c, str>], Destination, bool) {
    let destination = chain.destination.aliased(aliases);
    (&chain.path_key, destination, chain.is_metadata())
}
