//! A walkthrough's schema, what it accounts for, and what a reviewer has read. Nothing here
//! does I/O or reads a clock.
//!
//! The format follows garden's proof-carrying review; the `runtime` proof is Runprint's own.

mod account;
pub mod attachment;
mod chains;
mod diff;
mod excerpt;
mod key;
pub mod limits;
mod mask;
mod read;
mod reviewed;
mod tree;
mod words;
pub mod write;

pub use account::{Account, Section, explain, has_base};
pub use chains::{Extent, HeadChains, Standing, chain_label, chain_remark, cites};
pub use diff::{ChangedFile, CodeDiff, Hunk, HunkId, Line, LineKind, Omission};
pub use key::Key;
pub use mask::{admit, mask_walkthrough};
pub use read::yaml;
pub use read::{Problem, Revision, Source, Wanted, attachment_paths, read, wanted};
pub use reviewed::{Reviewed, Seen};
pub use runprint_model::v1::{Walkthrough, walkthrough as model};
pub use tree::{Placed, outline, reading_order};
pub use words::Keyword;

/// The schema as a commented document, which `runprint docs walkthrough` prints.
pub const SCHEMA: &str = include_str!("schema.yaml");

/// Where a pull request's walkthrough is, below the pages' public address.
pub fn page_route(repository: &str, number: u64) -> String {
    format!("/repos/{repository}/pulls/{number}/walkthrough")
}
