//! The commented document that an author starts from.

use std::collections::HashMap;

use runprint_model::text::counted;

use super::{
    carry::Carrier,
    document::{Remarks, Yaml, citation, describe_hunks, scalar},
};
use crate::{
    Account, CodeDiff, HeadChains, Walkthrough, chain_label,
    chains::citation_of,
    model::{Block, Cover, File, Layout},
    words::{Ids, slug},
};

/// So that the scaffold of the largest pull request is still a document that can be applied.
const MAX_CHAINS: usize = 200;
const MAX_DESCRIBED_HUNKS: usize = 2000;
const MAX_PROMPTED_FILES: usize = 500;

const GUIDE: &str = "\
Split a block whose hunks do different things, merge trivial ones, and nest blocks under
`children:` so that each claim stands on those below it. Their order is the reading order.
Leave out what needs no explaining: reviewers see it under \"Unaccounted for\".

covers:  path, or path#2 for one hunk, or path#1-3,5
proofs:  each is one of these, with an optional caption
  - test: tests/journal.rs::append_is_durable
  - command: cargo test -p journal
  - attachment: screenshot.png
  - code: src/journal.rs:10-20
  - link: https://ci.example.org/runs/7
  - note: Tried on a full disk.
  - runtime: {destination: api.example.org}
`runprint docs walkthrough` prints the whole schema.";

/// The revision to explain.
pub struct Subject<'a> {
    pub repository: &'a str,
    pub number: u64,
    pub title: &'a str,
    pub head: &'a str,
    pub files: &'a [File],
    pub unlisted_files: u32,
    pub record: &'a HeadChains,
}

struct Notes<'a> {
    diff: &'a CodeDiff<'a>,
    by_block: HashMap<String, Vec<String>>,
}

impl Remarks for Notes<'_> {
    fn on_block(&self, block: &Block) -> Vec<String> {
        self.by_block.get(&block.id).cloned().unwrap_or_default()
    }

    fn on_cover(&self, cover: &Cover) -> Vec<String> {
        if self.diff.ids().nth(MAX_DESCRIBED_HUNKS).is_some() {
            return Vec::new();
        }
        describe_hunks(self.diff, cover)
    }
}

/// One block for each changed file, or the `previous` walkthrough moved onto this diff.
pub fn scaffold(subject: &Subject, previous: Option<&Walkthrough>) -> String {
    let diff = CodeDiff::new(subject.files);
    let (mut draft, by_block) = match previous {
        Some(previous) => carried(previous, &diff),
        None => fresh(&diff),
    };
    subject.head.clone_into(&mut draft.head_sha);
    draft.files = subject.files.to_vec();
    let notes = Notes {
        diff: &diff,
        by_block,
    };
    let mut yaml = Yaml::new(&notes);
    let Subject {
        repository,
        number,
        title,
        ..
    } = subject;
    yaml.comment(0, &format!("Walkthrough of {repository}#{number}: {title}"));
    let apply = format!("runprint pr explain apply {number} --repo {repository} -f FILE");
    yaml.comment(0, &format!("Fill it in, then: {apply}"));
    if let Some(previous) = previous {
        let head = &previous.head_sha;
        yaml.comment(
            0,
            &format!("It starts from the walkthrough of {head:.7}; --fresh starts anew."),
        );
    }
    for line in [""].into_iter().chain(GUIDE.lines()) {
        yaml.comment(0, line);
    }
    yaml.line(0, "");
    yaml.prompts = previous.is_none();
    yaml.header(&draft);
    yaml.line(0, "");
    let account = Account::new(&draft, subject.record);
    list_chains(&mut yaml, &account);
    yaml.line(0, "");
    yaml.prompts &= diff.files.len() <= MAX_PROMPTED_FILES;
    yaml.blocks(0, "blocks", &draft.blocks);
    list_uncovered(&mut yaml, &account, subject.unlisted_files);
    yaml.text
}

type Draft = (Walkthrough, HashMap<String, Vec<String>>);

fn fresh(diff: &CodeDiff) -> Draft {
    let (mut ids, mut remarks) = (Ids::default(), HashMap::new());
    let blocks = diff.files.iter().map(|file| {
        let File {
            path,
            previous_path,
            status,
            additions,
            deletions,
            ..
        } = file.entry;
        let id = ids.take_like(&slug(path.rsplit('/').next().unwrap_or(path)));
        let from = if previous_path.is_empty() {
            ""
        } else {
            " from "
        };
        let remark = format!("{status}{from}{previous_path}, +{additions} -{deletions}");
        remarks.insert(id.clone(), vec![remark]);
        let (path, hunks) = (path.clone(), Vec::new());
        Block {
            id,
            covers: vec![Cover { path, hunks }],
            ..Block::default()
        }
    });
    let draft = Walkthrough {
        layout: Layout::TopDown.into(),
        blocks: blocks.collect(),
        ..Walkthrough::default()
    };
    (draft, remarks)
}

fn carried(previous: &Walkthrough, diff: &CodeDiff) -> Draft {
    let before = CodeDiff::new(&previous.files);
    let mut carrier = Carrier::new(&before, diff);
    let mut draft = previous.clone();
    carrier.carry(&mut draft.blocks);
    (draft, carrier.remarks)
}

/// Left as comments: only the author can say which block answers for a chain.
fn list_chains(yaml: &mut Yaml, account: &Account) {
    let record = account.record;
    match (record.added.len(), record.caveat()) {
        (0, None) => yaml.comment(
            0,
            "In CI, this pull request adds no chain to the base branch's.",
        ),
        (0, Some(_)) => yaml.comment(0, "No added chain is on record."),
        (count, _) => {
            let chains = counted(count, "chain");
            yaml.comment(
                0,
                &format!("In CI, this pull request adds {chains} to the base branch's."),
            );
            yaml.comment(
                0,
                "Put each runtime proof among the proofs of the block that explains it:",
            );
        }
    }
    for chain in record.added.iter().take(MAX_CHAINS) {
        yaml.comment(0, "");
        if account.unexplained.contains(&chain) {
            yaml.comment(0, &chain_label(chain));
            yaml.comment(
                0,
                &format!("  - runtime: {}", citation(&citation_of(chain))),
            );
        } else {
            yaml.comment(0, &format!("explained below: {}", chain_label(chain)));
        }
    }
    if let Some(more @ 1..) = record.added.len().checked_sub(MAX_CHAINS) {
        yaml.comment(0, &format!("and {more} more"));
    }
    if let Some(caveat) = record.caveat() {
        yaml.comment(0, &format!("Note: {caveat}."));
    }
}

fn list_uncovered(yaml: &mut Yaml, account: &Account, unlisted_files: u32) {
    if !account.uncovered.is_empty() {
        yaml.line(0, "");
        yaml.comment(0, "No block covers these:");
    }
    for id in account.uncovered.iter().take(MAX_DESCRIBED_HUNKS) {
        let (name, hunk) = (scalar(&account.diff.name(*id)), account.diff.hunk(*id));
        yaml.comment(0, &format!("  - {name}  # {}", hunk.describe()));
    }
    if let Some(more @ 1..) = account.uncovered.len().checked_sub(MAX_DESCRIBED_HUNKS) {
        yaml.comment(0, &format!("and {more} more"));
    }
    if unlisted_files > 0 {
        let files = counted(unlisted_files as usize, "more changed file");
        yaml.line(0, "");
        yaml.comment(
            0,
            &format!("GitHub leaves {files} out of its list, so no block can cover them."),
        );
    }
}
