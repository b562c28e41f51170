//! Reads a document against a revision, and finds all of its problems in one pass.

mod blocks;
mod covers;
mod fields;
mod proofs;
mod yaml;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
};

use runprint_model::{
    saved::{self, DecodeError},
    text::visible,
};

use crate::{
    Diff, Walkthrough, limits,
    model::{Attachment, Citation},
};

/// More than anybody fixes in one go, and enough for an untouched scaffold of 100 files.
const MAX_PROBLEMS: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    /// From 1.
    pub line: usize,
    /// One line, safe for a terminal.
    pub message: String,
}

impl Problem {
    fn new(line: usize, message: &str) -> Self {
        let (line, message) = (line.max(1), visible(message));
        Self { line, message }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

/// What a document is read against.
pub struct Revision<'a> {
    pub head: &'a str,
    pub diff: &'a Diff<'a>,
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
    pub fn new(head: &'a str, diff: &'a Diff<'a>) -> Self {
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

struct Reader<'a> {
    revision: &'a Revision<'a>,
    problems: BTreeSet<Problem>,
    wanted: Wanted,
    /// After a YAML error, whatever seems to be lacking may only be unread.
    is_whole: bool,
    /// The line of each id that the author gave.
    ids: BTreeMap<String, usize>,
    /// By digest.
    attached: BTreeMap<String, u64>,
    blocks: usize,
    proofs: usize,
    covered_hunks: usize,
}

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
pub fn wanted(document: &[u8], diff: &Diff) -> Wanted {
    run(document, &Revision::new("", diff)).1.wanted
}

/// The local files that the document attaches.
pub fn attachment_paths(document: &[u8]) -> BTreeSet<String> {
    wanted(document, &Diff::new(&[])).uploads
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

impl Reader<'_> {
    fn problem(&mut self, line: usize, message: &str) {
        self.problems.insert(Problem::new(line, message));
    }

    fn lacks(&mut self, line: usize, message: &str) {
        if self.is_whole {
            self.problem(line, message);
        }
    }
}

/// An author's text, short enough to quote.
fn quoted(text: &str) -> String {
    let more = if text.chars().count() > 120 {
        "…"
    } else {
        ""
    };
    format!("\"{text:.120}{more}\"")
}

/// Such as `; did you mean "risk"?`, or nothing.
fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    let near = known
        .into_iter()
        .filter(|word| word.len().abs_diff(given.len()) <= 2);
    let scored = near.map(|word| (strsim::osa_distance(&given, &word.to_lowercase()), word));
    let best = scored
        .min()
        .filter(|(distance, _)| *distance <= (given.len() / 3).min(2));
    best.map(|(_, word)| format!("; did you mean {}?", quoted(word)))
        .unwrap_or_default()
}
