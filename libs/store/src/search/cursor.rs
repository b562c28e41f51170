//! A place in a list or a search.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use prost::Message;

#[derive(Debug, thiserror::Error)]
#[error("it is no place in a list")]
pub struct InvalidCursor;

/// The sort key of a page's last item. It grants nothing, so a forged one does no harm.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Cursor {
    #[prost(int64, tag = "1")]
    pub(super) ended_ms: i64,
    /// A profile's id, or the key that a search matched.
    #[prost(string, tag = "2")]
    pub(super) key: String,
    #[prost(string, tag = "3")]
    pub(super) repository: String,
    #[prost(bytes, tag = "4")]
    pub(super) trail: Vec<u8>,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(self.encode_to_vec()))
    }
}

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text);
        let cursor = bytes.ok().and_then(|bytes| Self::decode(&*bytes).ok());
        let is_sound = |it: &Self| !it.key.contains('\0') && !it.repository.contains('\0');
        cursor.filter(is_sound).ok_or(InvalidCursor)
    }
}
