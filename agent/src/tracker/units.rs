//! The kernel's units that report to one job, and their counts.

use std::collections::{HashMap, HashSet};

use runprint_model::v1::GapKind;
use serde::{Deserialize, Serialize};

use crate::{
    batcher::Batcher,
    kernel::{Tables, abi::Unit},
};

/// A quarter of the kernel's table.
const MAX_UNITS: usize = 1024;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub attempted: u64,
    pub folded: u64,
    pub lost: u64,
    events_lost: u64,
    untracked: u64,
}

impl Counts {
    fn plus(self, unit: Unit) -> Self {
        Self {
            attempted: self.attempted + unit.attempted,
            folded: self.folded + unit.folded,
            lost: self.lost + unit.lost,
            events_lost: self.events_lost + unit.events_lost,
            untracked: self.untracked + unit.untracked,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UnitSet {
    pub root_unit: u64,
    /// Whether each is still open in the kernel.
    units: HashMap<u64, bool>,
    of_closed_units: Counts,
    stated: Counts,
}

impl UnitSet {
    pub fn new(root_unit: u64) -> Self {
        Self {
            root_unit,
            units: HashMap::from([(root_unit, true)]),
            ..Self::default()
        }
    }

    pub fn has(&self, unit: u64) -> bool {
        self.units.contains_key(&unit)
    }

    /// False if the job has too many.
    pub fn add(&mut self, unit: u64) -> bool {
        let has_room = self.units.len() < MAX_UNITS || self.has(unit);
        if has_room {
            self.units.entry(unit).or_insert(true);
        }
        has_room
    }

    pub fn counts(&self, tables: &Tables) -> Counts {
        let open = self.units.iter().filter(|(_, is_open)| **is_open);
        open.filter_map(|(id, _)| tables.unit(*id))
            .fold(self.of_closed_units, Counts::plus)
    }

    /// Stops the kernel's reports on them.
    pub fn close(&mut self, tables: &mut Tables, should_close: impl Fn(u64) -> bool) {
        for (id, is_open) in self.units.iter_mut().filter(|(id, _)| should_close(**id)) {
            if std::mem::take(is_open)
                && let Some(unit) = tables.close_unit(*id)
            {
                self.of_closed_units = self.of_closed_units.plus(unit);
            }
        }
    }

    /// Frees the units of containers that have no process left.
    pub fn close_unused(&mut self, tables: &mut Tables, in_use: &HashSet<u64>) {
        let root = self.root_unit;
        // A round later, so that its last events still find the job.
        self.units.retain(|id, is_open| *is_open || *id == root);
        self.close(tables, |id| id != root && !in_use.contains(&id));
    }

    /// States those that are new.
    pub fn state_losses(&mut self, tables: &Tables, out: &mut Batcher) {
        let now = self.counts(tables);
        let before = std::mem::replace(&mut self.stated, now);
        let events_lost = now.events_lost.saturating_sub(before.events_lost);
        out.counted_gap(GapKind::EventsLost, events_lost, "");
        let untracked = now.untracked.saturating_sub(before.untracked);
        out.counted_gap(GapKind::TrackingFailed, untracked, "");
    }
}
