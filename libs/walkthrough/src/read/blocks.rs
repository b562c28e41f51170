//! The document and its tree of blocks.

use std::collections::HashSet;

use super::{
    Reader,
    fields::{Field, Fields},
    quoted, suggestion,
    yaml::Node,
};
use crate::{
    Walkthrough, limits,
    model::{Attention, Block, Layout, Level},
    words::{Ids, slug},
};

const DOCUMENT: [&str; 7] = [
    "head",
    "summary",
    "confidence",
    "layout",
    "critical_path",
    "synthesis",
    "blocks",
];
const BLOCK: [&str; 9] = [
    "id",
    "claim",
    "detail",
    "attention",
    "risk",
    "covers",
    "proofs",
    "unproven",
    "children",
];

impl Reader<'_> {
    pub(super) fn document(&mut self, root: &Node) -> Walkthrough {
        let fields = self.fields(root, "the document", &DOCUMENT);
        self.check_head(&fields);
        let summary = self.required(&fields, "summary", "say what the change does, and why");
        let confidence: Option<Level> = self.required_keyword(&fields, "confidence");
        let layout = fields
            .get("layout")
            .map_or(Some(Layout::TopDown), |it| self.keyword(it));
        match (layout, fields.get("synthesis")) {
            (Some(Layout::Sandwich), _) => {
                self.required(&fields, "synthesis", "the sandwich layout closes with it");
            }
            (Some(_), Some(synthesis)) => {
                self.problem(synthesis.line, "only the sandwich layout shows a synthesis");
            }
            _ => {}
        }
        let blocks = self.required(&fields, "blocks", "write at least one");
        let mut blocks = self.blocks(blocks, 1);
        if blocks.is_empty() && fields.get("blocks").is_some() {
            self.lacks(fields.line, "blocks is empty: write at least one");
        }
        let mut ids = self.ids.keys().cloned().collect();
        name_the_rest(&mut blocks, &mut ids);
        Walkthrough {
            head_sha: self.revision.head.to_owned(),
            summary: summary.and_then(|it| self.text(it)).unwrap_or_default(),
            confidence: confidence.unwrap_or_default().into(),
            layout: layout.unwrap_or_default().into(),
            critical_path: self.critical_path(&fields, &ids),
            synthesis: self.optional_text(&fields, "synthesis"),
            blocks,
            ..Walkthrough::default()
        }
    }

    fn check_head(&mut self, fields: &Fields) {
        let head = self.revision.head;
        let hint = format!("name the commit that it explains; the head is {head}");
        let Some(field) = self.required(fields, "head", &hint) else {
            return;
        };
        let Some(given) = self
            .text(field)
            .map(|text| text.trim().to_ascii_lowercase())
        else {
            return;
        };
        if given.len() < 7 || !given.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let message = format!("head is {}, which is no commit id: {hint}", quoted(&given));
            self.problem(field.line, &message);
        } else if !head.starts_with(&given) {
            let message = format!(
                "the head has moved: this explains {given:.64}, and the pull request is at {head}; \
                 check the hunks against `runprint pr explain`, then change this line"
            );
            self.problem(field.line, &message);
        }
    }

    fn critical_path(&mut self, fields: &Fields, ids: &Ids) -> Vec<String> {
        let (mut path, mut listed) = (Vec::new(), HashSet::new());
        for item in fields
            .get("critical_path")
            .into_iter()
            .flat_map(Field::items)
        {
            let Some(id) = self.text(item).map(|id| id.trim().to_ascii_lowercase()) else {
                continue;
            };
            if !ids.has(&id) {
                let hint = self.suggest(&id, ids.all());
                self.lacks(
                    item.line,
                    &format!("no block has the id {}{hint}", quoted(&id)),
                );
            } else if listed.insert(id.clone()) {
                path.push(id);
            }
        }
        path
    }

    /// Comparing with thousands of names is worth it for the first few problems only.
    pub(super) fn suggest<'k>(&self, given: &str, known: impl Iterator<Item = &'k str>) -> String {
        if self.problems.len() > 50 || given.len() > 200 || !self.is_whole {
            return String::new();
        }
        suggestion(given, known)
    }

    fn blocks(&mut self, list: Option<Field>, depth: usize) -> Vec<Block> {
        let mut blocks = Vec::new();
        for item in list.into_iter().flat_map(Field::items) {
            self.blocks += 1;
            if depth > limits::BLOCK_DEPTH {
                let limit = limits::BLOCK_DEPTH;
                self.problem(
                    item.line,
                    &format!("blocks nest deeper than {limit} levels"),
                );
            } else if self.blocks <= limits::BLOCKS {
                blocks.push(self.block(item.node, depth));
            } else if self.blocks == limits::BLOCKS + 1 {
                self.problem(
                    item.line,
                    &format!("there are more than {} blocks", limits::BLOCKS),
                );
            }
        }
        blocks
    }

    fn block(&mut self, node: &Node, depth: usize) -> Block {
        let fields = self.fields(node, "a block", &BLOCK);
        let claim = self.required(&fields, "claim", "say in a sentence what is now true");
        let attention: Option<Attention> = self.required_keyword(&fields, "attention");
        let risk: Option<Level> = self.required_keyword(&fields, "risk");
        let items = |name| fields.get(name).into_iter().flat_map(Field::items);
        Block {
            id: fields
                .get("id")
                .and_then(|it| self.id(it))
                .unwrap_or_default(),
            claim: claim.and_then(|it| self.phrase(it)).unwrap_or_default(),
            detail: self.optional_text(&fields, "detail"),
            attention: attention.unwrap_or_default().into(),
            risk: risk.unwrap_or_default().into(),
            covers: items("covers").filter_map(|it| self.cover(it)).collect(),
            proofs: items("proofs").filter_map(|it| self.proof(it)).collect(),
            unproven: items("unproven").filter_map(|it| self.text(it)).collect(),
            children: self.blocks(fields.get("children"), depth + 1),
        }
    }

    fn id(&mut self, field: Field) -> Option<String> {
        let id = self.text(field)?.trim().to_ascii_lowercase();
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if id.len() > 64 || !id.bytes().all(allowed) {
            let rule = "an id is at most 64 letters, digits, - and _";
            self.problem(field.line, &format!("id is {}; {rule}", quoted(&id)));
        } else if let Some(first) = self.ids.get(&id) {
            let message = format!("the id {} is taken, on line {first}", quoted(&id));
            self.problem(field.line, &message);
        }
        self.ids.entry(id.clone()).or_insert(field.line);
        Some(id)
    }
}

fn name_the_rest(blocks: &mut [Block], taken: &mut Ids) {
    for block in blocks {
        if block.id.is_empty() {
            block.id = taken.take_like(&slug(&block.claim));
        }
        name_the_rest(&mut block.children, taken);
    }
}
