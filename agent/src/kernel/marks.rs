//! The names for which the probes report a path. See `probes/paths.h`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::abi::MARK_SLOTS;

const KEY_BYTES: usize = 7;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// By slot. Names that share one select each other's paths, which costs a record and no more.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Marks(BTreeMap<u16, u16>);

impl Marks {
    /// All of a name that the probes look at.
    pub fn key(name: &[u8]) -> &[u8] {
        match name {
            [b'.', _, _, _, b'.', ..] => &name[..4],
            _ => &name[..name.len().min(KEY_BYTES)],
        }
    }

    pub fn add(&mut self, name: impl AsRef<[u8]>, marks: u16) {
        let (key, mut word) = (Self::key(name.as_ref()), [0; 8]);
        word[..key.len()].copy_from_slice(key);
        let slot = u64::from_le_bytes(word).wrapping_mul(GOLDEN_RATIO) >> 48;
        *self.0.entry(slot as u16).or_default() |= marks;
    }

    pub(super) fn table<'a>(all: impl IntoIterator<Item = &'a Self>) -> Box<[u16; MARK_SLOTS]> {
        let mut table: Box<[u16; MARK_SLOTS]> = vec![0; MARK_SLOTS].try_into().expect("its length");
        for (slot, marks) in all.into_iter().flat_map(|it| &it.0) {
            table[usize::from(*slot)] |= marks;
        }
        table
    }
}
