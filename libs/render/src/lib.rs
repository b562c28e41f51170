//! Views of a [`runprint_diff::Diff`] and of a verdict: the comment, the step summary, a report's
//! rows and the terminal. It also reads a comment back. Nothing here compares, judges or does I/O.
//!
//! The comment's format is Garnet's.

pub mod alert;
mod attestation;
mod comment;
mod drift;
mod escape;
mod masks;
mod public;
pub mod report;
mod scanner;
pub mod stated;
mod summary;
pub mod terminal;
mod tree;
mod verdict;

pub use attestation::{Subject, attestation};
pub use comment::{Layout, MARKER, Options, render};
pub use drift::Drift;
pub use masks::{Masks, Rules};
pub use public::{Mask, Public, mask_all};
pub use summary::{MAX_SUMMARY_BYTES, execution_summary};
