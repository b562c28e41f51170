//! A walkthrough for a terminal. Every line passes through one function, which makes it inert.

use std::fmt::Write;

use runprint_model::text::{counted, visible};

use super::{Status, document::cover_name};
use crate::{
    Account, Keyword, Section, Standing, chain_label,
    model::{Proof, proof::Kind},
    words::{proof_label, proof_word},
};

#[derive(Default)]
struct Text(String);

impl Text {
    fn add(&mut self, indent: usize, text: &str) {
        for line in text.split('\n') {
            let line = visible(&line.replace('\t', "    "));
            let _ = writeln!(self.0, "{}", format!("{:indent$}{line}", "").trim_end());
        }
    }

    /// For what must not pass for more than one line.
    fn line(&mut self, indent: usize, text: &str) {
        self.add(indent, &visible(text));
    }

    fn labelled(&mut self, label: &str, text: &str) {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        self.add(2, &format!("{:12}{first}", format!("{label}:")));
        if !rest.is_empty() {
            self.add(14, rest);
        }
    }
}

pub fn text(account: &Account, status: &Status) -> String {
    let (walkthrough, mut text) = (account.walkthrough, Text::default());
    text.line(
        0,
        &format!("{}: {}", status.pull_request, walkthrough.title),
    );
    let author = walkthrough.applied_by.as_ref().map_or("", |it| &it.login);
    let (head, confidence) = (&walkthrough.head_sha, walkthrough.confidence().word());
    let frozen = if status.is_frozen {
        "; frozen at merge"
    } else {
        ""
    };
    text.line(
        0,
        &format!("Revision {head:.7}, by {author}; confidence {confidence}{frozen}"),
    );
    if let Some(head) = &status.newer_head {
        text.line(0, &format!("The pull request has moved on, to {head:.7}."));
    }
    if status.is_retargeted {
        text.line(
            0,
            "The base branch has changed: this is the diff against the earlier one.",
        );
    }
    if status.revisions.len() > 1 {
        let heads: Vec<_> = status
            .revisions
            .iter()
            .map(|head| format!("{head:.7}"))
            .collect();
        text.line(0, &format!("Revisions: {}", heads.join(", ")));
    }
    if let Some(url) = &status.url {
        text.line(0, url);
    }
    text.add(0, &format!("\n{}", walkthrough.summary));
    if !walkthrough.critical_path.is_empty() {
        text.add(
            0,
            &format!("\nCritical path: {}", walkthrough.critical_path.join(", ")),
        );
    }
    for section in &account.sections {
        add_section(&mut text, account, section);
    }
    if !walkthrough.synthesis.is_empty() {
        text.add(0, "\nSynthesis");
        text.add(2, &walkthrough.synthesis);
    }
    text.add(0, "");
    add_unaccounted(&mut text, account);
    for thread in &status.threads {
        let state = if thread.is_resolved {
            "resolved"
        } else {
            "unresolved"
        };
        text.add(0, "");
        text.line(0, &format!("Thread on {} ({state})", thread.place));
        for (author, body) in &thread.comments {
            text.line(2, &format!("{}:", author.login));
            text.add(4, body);
        }
    }
    text.0
}

fn add_section(text: &mut Text, account: &Account, section: &Section) {
    let block = section.placed.block;
    text.add(0, "");
    text.line(0, &format!("{} {}", section.placed.number(), block.claim));
    let is_critical = account.walkthrough.critical_path.contains(&block.id);
    let critical = if is_critical { ", critical path" } else { "" };
    let (attention, risk) = (block.attention().word(), block.risk().word());
    text.line(
        2,
        &format!("[{}] {attention}, risk {risk}{critical}", block.id),
    );
    if !block.detail.is_empty() {
        text.add(2, &block.detail);
    }
    for cover in &block.covers {
        text.labelled("covers", &visible(&cover_name(cover)));
    }
    for Proof { caption, kind } in &block.proofs {
        let Some(kind) = kind else { continue };
        let mut label = proof_label(kind);
        if let Kind::Runtime(citation) = kind {
            label = format!(
                "[{}] {}",
                account.record.standing(citation).text(),
                visible(&label)
            );
        }
        if !caption.is_empty() {
            let _ = write!(label, "\n{caption}");
        }
        text.labelled(proof_word(kind), &label);
    }
    for gap in &block.unproven {
        text.labelled("unproven", gap);
    }
}

fn add_unaccounted(text: &mut Text, account: &Account) {
    let hunks = counted(account.uncovered.len(), "hunk");
    let chains = counted(account.unexplained.len(), "added chain");
    text.line(0, &format!("Unaccounted for: {hunks}, {chains}"));
    for id in &account.uncovered {
        let (name, hunk) = (account.diff.name(*id), account.diff.hunk(*id));
        text.line(2, &format!("{name}  {}", hunk.describe()));
    }
    for chain in &account.unexplained {
        text.line(2, &chain_label(chain));
    }
    if let unlisted @ 1.. = account.walkthrough.unlisted_files {
        let files = counted(unlisted as usize, "more changed file");
        text.line(2, &format!("{files} that GitHub does not list"));
    }
    if let Some(caveat) = account.record.caveat() {
        text.line(0, &format!("note: {caveat}"));
    }
}

/// What an author may want to mend after applying.
pub fn brief(account: &Account) -> String {
    let mut notes = Text::default();
    add_unaccounted(&mut notes, account);
    for block in account.sections.iter().map(|section| section.placed.block) {
        for kind in block.proofs.iter().filter_map(|proof| proof.kind.as_ref()) {
            let trouble = match kind {
                Kind::Runtime(citation) => match account.record.standing(citation) {
                    Standing::Recorded => continue,
                    standing => standing.text(),
                },
                Kind::Test(test) if test.excerpt.is_some() => continue,
                Kind::Test(test) if test.path.is_empty() => {
                    "not defined in the diff; write path::name to show its code"
                }
                Kind::Test(_) => "not found in that file, so no code is shown",
                _ => continue,
            };
            let (word, label) = (proof_word(kind), proof_label(kind));
            notes.line(
                0,
                &format!("note: block {}: {word} {label} is {trouble}", block.id),
            );
        }
    }
    notes.0
}
