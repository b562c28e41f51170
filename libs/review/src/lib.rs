//! Profiles to comments, comments to facts, and the gate. Nothing here does I/O or reads a clock.
//!
//! The comment's format is Garnet's.

mod ancestry;
mod chain;
mod comment;
mod compare;
mod destination;
mod difference;
mod escape;
mod evidence;
pub mod facts;
mod files;
mod gaps;
pub mod gate;
mod head;
mod masks;
mod names;
mod options;
mod pattern;
mod record;
pub mod report;
pub mod search;
mod summary;
mod terminal;
mod tree;

/// For the sets and maps that are built for every job of a comment.
type FastSet<T> = std::collections::HashSet<T, foldhash::fast::RandomState>;
type FastMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

pub use comment::{MARKER, render};
pub use difference::compare_profiles;
pub use evidence::Evidence;
pub use files::{Files, FilesError, Overrides, Source};
pub use head::{Baseline, Head, Job, JobKey, JobName, can_be_baseline, is_complete, is_purged};
pub use masks::Masks;
pub use options::{BaseUrl, InvalidOption, Layout, Options};
pub use pattern::{Aliases, PatternError};
pub use record::package_label;
pub use summary::execution_summary;
pub use terminal::{terminal_changes, terminal_name, terminal_tree};
