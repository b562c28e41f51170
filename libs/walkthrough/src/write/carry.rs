//! Moves an earlier revision's blocks onto the present diff, in which hunks have other numbers.

use std::collections::{HashMap, HashSet};

use super::document::cover_name;
use crate::{
    CodeDiff, Hunk, HunkId, LineKind,
    model::{Block, Cover, proof::Kind},
};

pub(super) struct Carrier<'a> {
    before: &'a CodeDiff<'a>,
    now: &'a CodeDiff<'a>,
    /// What the author should look at again, by block id.
    pub remarks: HashMap<String, Vec<String>>,
}

impl<'a> Carrier<'a> {
    pub fn new(before: &'a CodeDiff<'a>, now: &'a CodeDiff<'a>) -> Self {
        let remarks = HashMap::new();
        Self {
            before,
            now,
            remarks,
        }
    }

    pub fn carry(&mut self, blocks: &mut [Block]) {
        for block in blocks {
            let mut remarks = Vec::new();
            let covers = block.covers.iter();
            block.covers = covers
                .filter_map(|it| self.cover(it, &mut remarks))
                .collect();
            for proof in &block.proofs {
                if let Some(Kind::Code(code)) = &proof.kind
                    && code.first_line != 0
                    && blob(self.before, &code.path) != blob(self.now, &code.path)
                {
                    remarks.push(format!("CHANGED: {}; check the proof's lines", code.path));
                }
            }
            self.remarks.insert(block.id.clone(), remarks);
            self.carry(&mut block.children);
        }
    }

    fn cover(&self, cover: &Cover, remarks: &mut Vec<String>) -> Option<Cover> {
        let old_file = &self.before.files[self.before.position(&cover.path)?];
        let origin = |file: &crate::ChangedFile| match file.entry.previous_path.as_str() {
            "" => file.entry.path.clone(),
            previous => previous.to_owned(),
        };
        let renamed = || {
            self.now
                .files
                .iter()
                .position(|it| origin(it) == origin(old_file))
        };
        let Some(file) = self.now.position(&cover.path).or_else(renamed) else {
            remarks.push(format!("GONE from the diff: {}", cover_name(cover)));
            return None;
        };
        let old = self.before.covered(std::slice::from_ref(cover));
        let old: Vec<_> = old.into_iter().map(|id| self.before.hunk(id)).collect();
        let old_keys: HashSet<_> = old.iter().map(|it| it.key.as_str()).collect();
        let all_old: HashSet<_> = old_file.hunks.iter().map(|it| it.key.as_str()).collect();
        let mut ids: Vec<HunkId> = Vec::new();
        for id in self.now.ids_of(file) {
            let hunk = self.now.hunk(id);
            let is_same = old_keys.contains(hunk.key.as_str());
            let is_edit =
                || !all_old.contains(hunk.key.as_str()) && old.iter().any(|it| resembles(it, hunk));
            if is_same || cover.hunks.is_empty() || is_edit() {
                ids.push(id);
                remarks.extend((!is_same).then(|| format!("CHANGED: {}", self.now.name(id))));
            }
        }
        if ids.len() < old.len() {
            remarks.push(format!(
                "GONE from the diff: all or part of {}",
                cover_name(cover)
            ));
        }
        let numbers = ids.iter().filter_map(|id| u32::try_from(id.hunk + 1).ok());
        (!ids.is_empty()).then(|| Cover {
            path: self.now.files[file].entry.path.clone(),
            hunks: numbers.filter(|_| !cover.hunks.is_empty()).collect(),
        })
    }
}

fn blob<'a>(diff: &CodeDiff<'a>, path: &str) -> Option<&'a str> {
    diff.position(path)
        .map(|file| diff.files[file].entry.blob_sha.as_str())
}

/// Whether the two have most of their place in the base in common.
fn resembles(one: &Hunk, other: &Hunk) -> bool {
    fn base<'a>(hunk: &Hunk<'a>) -> HashSet<&'a str> {
        let lines = hunk
            .lines
            .iter()
            .filter(|line| line.kind != LineKind::Added);
        lines.map(|line| line.text).collect()
    }
    let (one, other) = (base(one), base(other));
    2 * one.intersection(&other).count() >= one.len().min(other.len())
}
