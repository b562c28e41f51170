//! Why a search's condition is refused.

use crate::text::visible;

pub(super) const MAX_BYTES: usize = 2048;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidCriterion(pub(super) String);

impl InvalidCriterion {
    pub(super) fn new(field: &str, written: &str, cause: &str) -> Self {
        let shown = visible(&written.chars().take(100).collect::<String>());
        Self(format!("the {field} \"{shown}\" {cause}"))
    }
}
