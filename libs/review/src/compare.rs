//! Marks the workload chains that stand on one side only.

use std::{borrow::Cow, collections::HashSet};

use crate::{
    Aliases,
    chain::{Chain, Mark},
    destination::Destination,
};

/// The head's chains and the removed ones, marked and in a tree's order.
pub fn compare<'a>(
    mut head: Vec<Chain<'a>>,
    mut baseline: Vec<Chain<'a>>,
    aliases: &Aliases,
) -> Vec<Chain<'a>> {
    let added = unmatched(&head, &baseline, aliases);
    let removed = unmatched(&baseline, &head, aliases);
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

/// Both lists are in a tree's order.
fn unmatched(side: &[Chain], other: &[Chain], aliases: &Aliases) -> Vec<usize> {
    let mut indices: Vec<_> = (0..side.len()).collect();
    indices.retain(|&index| {
        let twin = other.binary_search_by(|chain| chain.order(&side[index]));
        !twin.is_ok_and(|twin| other[twin].is_metadata() == side[index].is_metadata())
    });
    if !indices.is_empty() {
        let known: HashSet<_> = other.iter().map(|chain| key(chain, aliases)).collect();
        indices.retain(|&index| !known.contains(&key(&side[index], aliases)));
    }
    indices
}

/// A known name that now leads to instance metadata is news, so that is part of the key.
pub fn key<'c>(chain: &'c Chain, aliases: &Aliases) -> (&'c [Cow<'c, str>], Destination, bool) {
    let destination = chain.destination.aliased(aliases);
    (&chain.path_key, destination, chain.is_metadata())
}
