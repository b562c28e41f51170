//! What one reviewer has read. It is a set of keys, so it knows nothing of blocks or revisions.

use std::collections::HashSet;

use crate::Key;

#[derive(Debug, Clone, Default)]
pub struct Seen(HashSet<Key>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reviewed {
    Fully,
    Partly,
    Not,
}

impl Reviewed {
    pub fn word(self) -> &'static str {
        match self {
            Self::Fully => "reviewed",
            Self::Partly => "partial",
            Self::Not => "unreviewed",
        }
    }
}

impl Seen {
    pub fn has(&self, key: &Key) -> bool {
        self.0.contains(key)
    }

    /// The state of a block or a file with these keys.
    pub fn state<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> Reviewed {
        let (read, unread): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| self.has(key));
        match (read.is_empty(), unread.is_empty()) {
            (true, _) => Reviewed::Not,
            (false, true) => Reviewed::Fully,
            (false, false) => Reviewed::Partly,
        }
    }
}

impl FromIterator<Key> for Seen {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        Self(keys.into_iter().collect())
    }
}
