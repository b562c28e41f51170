//! Every distinct name and address of a job, stored once and passed around as a number.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use runprint_model::{text, wire};

use super::{gaps::Gaps, limits};

/// What the table spends on an entry besides its bytes.
const ENTRY_BYTES: usize = 48;

/// Number 0 is the empty text; the others count from 1.
#[derive(Debug, Clone, Default)]
pub struct Texts {
    entries: IndexSet<Box<[u8]>, RandomState>,
    bytes: usize,
}

impl Texts {
    /// A text that finds no room is empty.
    pub fn intern(&mut self, mut text: &[u8], gaps: &mut Gaps) -> u32 {
        if text.is_empty() {
            return 0;
        }
        if text.len() > limits::TEXT_BYTES {
            gaps.limit("length of a name");
            text = &text[..limits::TEXT_BYTES];
        }
        let index = match self.entries.get_index_of(text) {
            Some(index) => index,
            None if self.bytes < limits::TEXT_TABLE_BYTES => self.push(text.into()),
            None => {
                gaps.limit("names");
                return 0;
            }
        };
        number(index + 1)
    }

    fn push(&mut self, text: Box<[u8]>) -> usize {
        self.bytes += text.len() + ENTRY_BYTES;
        self.entries.insert_full(text).0
    }

    pub fn bytes(&self, id: u32) -> &[u8] {
        let index = (id as usize).checked_sub(1);
        let entry = index.and_then(|index| self.entries.get_index(index));
        entry.map_or(&[], |entry| entry)
    }

    pub fn string(&self, id: u32) -> String {
        text::from_job(self.bytes(id))
    }

    pub fn address(&self, id: u32) -> Option<std::net::IpAddr> {
        wire::address_from_bytes(self.bytes(id))
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes
    }

    pub fn to_vec(&self) -> Vec<Vec<u8>> {
        self.entries.iter().map(|entry| entry.to_vec()).collect()
    }
}

impl From<Vec<Vec<u8>>> for Texts {
    fn from(entries: Vec<Vec<u8>>) -> Self {
        let mut texts = Self::default();
        for entry in entries {
            texts.push(entry.into());
        }
        texts
    }
}

/// A position in one of the fold's tables, all of which are bounded far below `u32::MAX`.
pub fn number(index: usize) -> u32 {
    u32::try_from(index).unwrap_or(u32::MAX)
}
