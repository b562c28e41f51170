//! How much code one page may draw.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// Past this, a hunk is a link to its file's own page.
const LINES_OF_A_PAGE: usize = 20_000;

/// After this, code has no colours.
const HIGHLIGHTING: Duration = Duration::from_secs(2);

/// What one page may still spend.
pub struct Budget {
    lines: Cell<usize>,
    pub until: Instant,
    pub has_withheld: Cell<bool>,
}

impl Budget {
    pub fn new() -> Self {
        super::highlight::load();
        Self {
            lines: Cell::new(LINES_OF_A_PAGE),
            until: Instant::now() + HIGHLIGHTING,
            has_withheld: Cell::new(false),
        }
    }

    /// Whether an unread hunk has been left out since the last call.
    pub fn take_withheld(&self) -> bool {
        self.has_withheld.take()
    }

    pub fn spend(&self, lines: usize) -> bool {
        let left = self.lines.get().checked_sub(lines);
        left.inspect(|left| self.lines.set(*left)).is_some()
    }
}
