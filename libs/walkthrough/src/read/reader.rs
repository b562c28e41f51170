//! What a document is read against, and what is known of it so far.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::problem::Problem;
use crate::{
    CodeDiff,
    model::{Attachment, Citation},
};

/// What a document is read against.
pub struct Revision<'a> {
    pub head: &'a str,
    pub diff: &'a CodeDiff<'a>,
    /// The head's version of each of [`Wanted::files`] that exists.
    pub sources: HashMap<String, Source>,
    /// Each of [`Wanted::uploads`] that came, or why it cannot be used.
    pub uploads: HashMap<String, Result<Attachment, String>>,
    /// What the pull request's walkthroughs already have.
    pub stored: Vec<Attachment>,
    /// May rewrite a runtime proof, or refuse it with a cause.
    pub admit: &'a dyn Fn(&mut Citation) -> Result<(), String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Text(String),
    /// It exists, and is binary, too large, or no plain file.
    Opaque,
}

/// What a document needs beside the diff.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// Paths in the repository.
    pub files: BTreeSet<String>,
    /// Paths on the author's machine.
    pub uploads: BTreeSet<String>,
}

impl<'a> Revision<'a> {
    pub fn new(head: &'a str, diff: &'a CodeDiff<'a>) -> Self {
        Self {
            head,
            diff,
            sources: HashMap::new(),
            uploads: HashMap::new(),
            stored: Vec::new(),
            admit: &|_| Ok(()),
        }
    }
}

pub struct Reader<'a> {
    pub revision: &'a Revision<'a>,
    pub problems: BTreeSet<Problem>,
    pub wanted: Wanted,
    /// After a YAML error, whatever seems to be lacking may only be unread.
    pub is_whole: bool,
    /// The line of each id that the author gave.
    pub ids: BTreeMap<String, usize>,
    /// By digest.
    pub attached: BTreeMap<String, u64>,
    pub blocks: usize,
    pub proofs: usize,
    pub covered_hunks: usize,
}

impl Reader<'_> {
    pub fn problem(&mut self, line: usize, message: &str) {
        self.problems.insert(Problem::new(line, message));
    }

    pub fn lacks(&mut self, line: usize, message: &str) {
        if self.is_whole {
            self.problem(line, message);
        }
    }
}
