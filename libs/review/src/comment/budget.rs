//! Fits a comment into GitHub's size limit, cutting what matters least first.

use super::{
    page::{Body, Entry, Hidden, Page},
    wording,
};
use crate::{
    chain::{Chain, Mark},
    is_complete,
};

pub const BUDGET: usize = 60_000;
/// No leaf's line is shorter than ten bytes, so more than this never fit.
const MOST_LEAVES: usize = BUDGET / 10;
/// The indents of a deeper chain alone would take the whole budget.
const DEEPEST: usize = 150;

/// What gets room first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Metadata,
    Added,
    Removed,
    Workload,
    Substrate,
    TooDeep,
}

fn priority(chain: &Chain) -> Priority {
    match chain.mark {
        _ if chain.path.len() > DEEPEST => Priority::TooDeep,
        Mark::Removed => Priority::Removed,
        _ if chain.is_metadata() => Priority::Metadata,
        Mark::Added => Priority::Added,
        Mark::Plain if chain.substrate => Priority::Substrate,
        Mark::Plain => Priority::Workload,
    }
}

pub fn fit(mut page: Page, write: fn(&Page) -> String) -> String {
    let whole = write(&page);
    if whole.len() <= BUDGET {
        return whole;
    }
    let fits = |page: &mut Page, room| {
        page.room = room;
        write(page).len() <= BUDGET
    };

    let essential = rank(&mut page);
    if !fits(&mut page, essential) {
        for entry in page.entries.iter_mut().filter(|entry| is_quiet(entry)) {
            entry.hidden = Some(Hidden::Unchanged);
        }
        rank(&mut page);
    }
    if !fits(&mut page, 0) {
        let mut order: Vec<_> = (0..page.entries.len()).collect();
        order.retain(|&index| page.entries[index].hidden.is_none());
        order.sort_by_cached_key(|&index| urgency(&page.entries[index]));
        let show = |page: &mut Page, count| {
            for (place, &index) in order.iter().enumerate() {
                page.entries[index].hidden = (place >= count).then_some(Hidden::Overflow);
            }
            rank(page)
        };
        let count = largest(1, order.len(), |count| {
            let essential = show(&mut page, count);
            fits(&mut page, essential)
        });
        show(&mut page, count);
    }
    page.room = largest(0, MOST_LEAVES, |room| fits(&mut page, room));
    write(&page)
}

/// Numbers the shown leaves in the order in which they get room, with jobs taking turns so
/// that a noisy one cannot crowd out the rest. Returns how many are additions or metadata.
fn rank(page: &mut Page) -> usize {
    let mut queue = Vec::new();
    for entry in &mut page.entries {
        let (Body::Fold(fold), None) = (&mut entry.body, entry.hidden) else {
            continue;
        };
        let mut chains: Vec<_> = fold.main.iter_mut().chain(&mut fold.substrate).collect();
        chains.sort_by_key(|chain| (priority(chain), chain.path.len() + chain.also.len()));
        let mut last = None;
        for chain in chains {
            let priority = priority(chain);
            let turn = match last {
                Some((same, turn)) if same == priority => turn + 1,
                _ => 0_usize,
            };
            last = Some((priority, turn));
            queue.push(((priority, turn), chain));
        }
    }
    queue.sort_by_key(|(place, _)| *place);
    for (rank, (_, chain)) in queue.iter_mut().enumerate() {
        chain.rank = rank;
    }
    queue.partition_point(|((priority, _), _)| *priority <= Priority::Added)
}

fn is_quiet(entry: &Entry) -> bool {
    let fold = entry.fold();
    fold.is_some_and(|fold| fold.is_unchanged() && !fold.leaves().any(Chain::is_metadata))
}

/// Which rows stay when not all fit: the lowest.
fn urgency(entry: &Entry) -> u8 {
    match &entry.body {
        Body::Fold(fold) if fold.leaves().any(Chain::is_metadata) => 0,
        Body::Fold(fold) if fold.added > 0 && fold.open => 1,
        Body::Fold(fold) if !is_complete(fold.profile) => 2,
        Body::Notice(wording::RECORD_MISSING | wording::OUTSTANDING) => 2,
        Body::Fold(fold) if fold.is_changed() => 3,
        Body::Fold(_) => 4,
        Body::Notice(_) => 5,
    }
}

/// The largest value up to `high` that was seen to fit, or else `low`.
fn largest(mut low: usize, mut high: usize, mut fits: impl FnMut(usize) -> bool) -> usize {
    while low < high {
        let middle = low + (high - low).div_ceil(2);
        if fits(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}
