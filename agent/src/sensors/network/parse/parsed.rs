//! What the parsers have in common.

use runprint_model::text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Parsed<T> {
    Found(T),
    NotThisProtocol,
    NeedMore,
}

impl<T> Parsed<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Parsed<U> {
        match self {
            Self::Found(found) => Parsed::Found(convert(found)),
            Self::NotThisProtocol => Parsed::NotThisProtocol,
            Self::NeedMore => Parsed::NeedMore,
        }
    }
}

const MAX_NAME_BYTES: usize = 255;

/// A host name as we compare it: lower case, with no final dot, and no longer than DNS allows.
pub fn host_name(bytes: &[u8]) -> String {
    let bytes = bytes.strip_suffix(b".").unwrap_or(bytes);
    text::from_job(&bytes[..bytes.len().min(MAX_NAME_BYTES)]).to_ascii_lowercase()
}
