//! Tells the job's accesses, each once.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
};

use runprint_model::v1::{AccessKind, AccessWay, Accessed, GapKind, event::Kind};

use crate::{batcher::Batcher, sensors::processes::Process};

const MAX_TOLD: usize = 50_000;
/// Of one name. A formatter may change every file, and then the first thousand say enough.
const MAX_PATHS: usize = 1000;

#[derive(Debug, Clone, Hash)]
pub struct Deed {
    pub kind: AccessKind,
    pub name: String,
    pub path: String,
    pub way: AccessWay,
}

/// A restart forgets it, which costs a repeat.
#[derive(Debug, Default)]
pub struct Deeds {
    hasher: RandomState,
    told: HashSet<u64>,
    /// Of each kind and name.
    paths: HashMap<u64, HashSet<u64>>,
}

impl Deeds {
    /// `context` is all else that sets it apart from a repeat, and `more` has the event's other fields.
    pub fn tell(
        &mut self,
        mut deed: Deed,
        by: &Process,
        context: [u64; 2],
        more: &Accessed,
        out: &mut Batcher,
    ) {
        if self.told.len() >= MAX_TOLD {
            return out.gap(GapKind::LimitReached, "accesses");
        }
        let paths = self
            .paths
            .entry(self.hasher.hash_one((deed.kind, &deed.name)))
            .or_default();
        let path = self.hasher.hash_one(&deed.path);
        if paths.len() < MAX_PATHS {
            paths.insert(path);
        } else if !paths.contains(&path) {
            deed.path.clear();
        }
        let whole = (
            &deed,
            &by.program,
            &by.script,
            by.interpreted,
            context,
            more.reaches_root,
        );
        if self.told.insert(self.hasher.hash_one(whole)) {
            out.push(Kind::Accessed(Accessed {
                process: by.number,
                kind: deed.kind.into(),
                name: deed.name.into(),
                path: shortened(deed.path).into(),
                way: deed.way.into(),
                ..*more
            }));
        }
    }
}

/// Its end, if a profile has no room for all of it.
pub fn shortened(mut path: String) -> String {
    let excess = path
        .len()
        .saturating_sub(runprint_profiler::limits::TEXT_BYTES);
    path.split_off(path.ceil_char_boundary(excess))
}
