//! From a comment back to what it states: its summary marker or, where it has none, its trees.
//!
//! A line that the format does not have is an error, and so is a count that disagrees with
//! what stands beneath it: what cannot be accounted for might hide a chain.

mod counts;
mod cursor;
mod document;
mod evidence;
mod jobs;
mod row;
mod statement;
mod thread;
mod tree;

pub use self::{
    document::parse,
    evidence::evidence,
    statement::{Counts, Delta, Leaf, MAX_BYTES, Mark, ParseError, StatedComment, StatedJob, Tree},
    thread::MAX_COMMENT_FILE_BYTES,
};
