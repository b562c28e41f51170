//! Names for content.

use sha2::{Digest, Sha256};

/// A digest of something that a reviewer can read. Keys are stored, so how they are made
/// must not change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
pub struct Key(String);

impl Key {
    /// In full: whoever finds two contents with one key can swap them after the review.
    pub(crate) fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hex::encode(hasher.finalize()))
    }

    /// One key for many. A form carries it, so that a mark is for what its page showed.
    pub fn of_all<'a>(keys: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut keys: Vec<_> = keys.into_iter().map(Self::as_str).collect();
        keys.sort_unstable();
        Self::of(keys)
    }

    /// Among a reviewer's marks, it says that they have seen the comment with this id.
    pub fn of_comment(id: i64) -> Self {
        Self::of(["comment", &id.to_string()])
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Key {
    fn from(stored: String) -> Self {
        Self(stored)
    }
}
