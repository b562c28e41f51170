//! Reads a document against a revision, and finds all of its problems in one pass.

mod blocks;
mod covers;
mod fields;
mod problem;
mod proofs;
mod reader;
pub mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use runprint_model::saved::{self, DecodeError};

pub use self::{
    problem::Problem,
    reader::{Revision, Source, Wanted},
};
use self::{
    problem::{quoted, suggestion},
    reader::Reader,
};
use crate::{CodeDiff, Walkthrough, limits};

/// More than anybody fixes in one go, and enough for an untouched scaffold of 100 files.
const MAX_PROBLEMS: usize = 500;

/// The document's part of a walkthrough, or every problem in the order of their lines.
pub fn read(document: &[u8], revision: &Revision) -> Result<Walkthrough, Vec<Problem>> {
    let (walkthrough, reader) = run(document, revision);
    let mut problems: Vec<_> = reader.problems.into_iter().collect();
    if let Some(next) = problems.get(MAX_PROBLEMS) {
        let more = problems.len() - MAX_PROBLEMS;
        let last = Problem::new(next.line, &format!("and {more} more from here on"));
        problems.truncate(MAX_PROBLEMS);
        problems.push(last);
    }
    if problems.is_empty() {
        Ok(walkthrough)
    } else {
        Err(problems)
    }
}

/// Within the limits, whatever is wrong with the document.
pub fn wanted(document: &[u8], diff: &CodeDiff) -> Wanted {
    run(document, &Revision::new("", diff)).1.wanted
}

/// The local files that the document attaches.
pub fn attachment_paths(document: &[u8]) -> BTreeSet<String> {
    wanted(document, &CodeDiff::new(&[])).uploads
}

fn run<'a>(document: &[u8], revision: &'a Revision) -> (Walkthrough, Reader<'a>) {
    let mut reader = Reader {
        revision,
        problems: BTreeSet::new(),
        wanted: Wanted::default(),
        is_whole: true,
        ids: BTreeMap::new(),
        attached: BTreeMap::new(),
        blocks: 0,
        proofs: 0,
        covered_hunks: 0,
    };
    let mut walkthrough = Walkthrough::default();
    match saved::decode(document, limits::DOCUMENT_BYTES) {
        Ok(text) => {
            let parsed = yaml::parse(&text);
            reader.problems.extend(parsed.problems);
            reader.is_whole = parsed.is_whole;
            match parsed.root {
                Some(root) => walkthrough = reader.document(&root),
                None => reader.lacks(
                    1,
                    "it is empty; `runprint pr explain N` prints one to fill in",
                ),
            }
        }
        Err(DecodeError::Encoding { line, encoding }) => {
            reader.problem(
                line,
                &format!("it is not {encoding} text; save it as UTF-8"),
            );
        }
        Err(error) => reader.problem(1, &error.to_string()),
    }
    (walkthrough, reader)
}
