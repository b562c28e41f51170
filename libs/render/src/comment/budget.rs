//! Fits a comment into GitHub's size limit, cutting what matters least first.

use runprint_diff::Status;

use super::{
    chain::Chain,
    page::{Body, Hidden, JobRow, Page},
    wording::BUDGET,
};
use crate::tree::Branch;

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
    match chain.status() {
        _ if chain.path().len() > DEEPEST => Priority::TooDeep,
        Status::Gone => Priority::Removed,
        _ if chain.is_metadata() => Priority::Metadata,
        Status::New => Priority::Added,
        _ if chain.is_substrate() => Priority::Substrate,
        _ => Priority::Workload,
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
        for row in page.rows.iter_mut().filter(|row| is_quiet(row)) {
            row.hidden = Some(Hidden::Unchanged);
        }
        rank(&mut page);
    }
    if !fits(&mut page, 0) {
        let mut order: Vec<_> = (0..page.rows.len()).collect();
        order.retain(|&index| page.rows[index].hidden.is_none());
        order.sort_by_cached_key(|&index| urgency(&page.rows[index]));
        let show = |page: &mut Page, count| {
            for (place, &index) in order.iter().enumerate() {
                page.rows[index].hidden = (place >= count).then_some(Hidden::Overflow);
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
    for row in &mut page.rows {
        let (Body::Fold(fold), None) = (&mut row.body, row.hidden) else {
            continue;
        };
        let mut chains: Vec<_> = fold.main.iter_mut().chain(&mut fold.substrate).collect();
        chains.sort_by_cached_key(|it| (priority(it), it.path().len() + it.other_names().count()));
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

fn is_quiet(row: &JobRow) -> bool {
    let fold = row.fold();
    fold.is_some_and(|fold| fold.is_unchanged() && !fold.leaves().any(|it| it.is_metadata()))
}

/// Which rows stay when not all fit: the lowest.
fn urgency(row: &JobRow) -> u8 {
    match &row.body {
        Body::Fold(fold) if fold.leaves().any(|it| it.is_metadata()) => 0,
        Body::Fold(fold) if fold.added > 0 && fold.open => 1,
        _ if row.job.is_incomplete(false) => 2,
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
