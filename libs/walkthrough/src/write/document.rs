//! Writes YAML with comments, which no YAML library does. Whatever it writes reads back the same.

use std::fmt::Write;

use runprint_model::text::visible;

use crate::{
    CodeDiff, Keyword, Walkthrough, attachment,
    model::{Attention, Block, Citation, Cover, Layout, Level, Proof, proof::Kind},
    words::proof_word,
};

/// The document as it can be applied again.
pub fn document(walkthrough: &Walkthrough) -> String {
    let mut yaml = Yaml::new(&Silent);
    yaml.header(walkthrough);
    yaml.blocks(0, "blocks", &walkthrough.blocks);
    yaml.text
}

/// What a scaffold says beside the content.
pub(super) trait Remarks {
    fn on_block(&self, _: &Block) -> Vec<String> {
        Vec::new()
    }

    fn on_cover(&self, _: &Cover) -> Vec<String> {
        Vec::new()
    }
}

struct Silent;

impl Remarks for Silent {}

pub(super) struct Yaml<'a> {
    pub text: String,
    /// Whether empty fields are written too, each with what it takes.
    pub prompts: bool,
    remarks: &'a dyn Remarks,
}

impl<'a> Yaml<'a> {
    pub fn new(remarks: &'a dyn Remarks) -> Self {
        let (text, prompts) = (String::new(), false);
        Self {
            text,
            prompts,
            remarks,
        }
    }

    pub fn line(&mut self, indent: usize, line: &str) {
        let _ = writeln!(self.text, "{:indent$}{line}", "");
    }

    /// Any text stays one comment.
    pub fn comment(&mut self, indent: usize, remark: &str) {
        self.line(indent, format!("# {}", visible(remark)).trim_end());
    }

    /// `lead` is a key with its colon, or a dash, or both.
    fn value(&mut self, indent: usize, lead: &str, value: &str) {
        let mut lines = value.split('\n');
        let is_literal = value.contains('\n')
            && !value.starts_with(char::is_whitespace)
            && !value.ends_with(char::is_whitespace)
            && lines.all(|line| visible(line) == line && line == line.trim_end());
        if !is_literal {
            return self.line(indent, &format!("{lead} {}", scalar(value)));
        }
        self.line(indent, &format!("{lead} |-"));
        let deeper = indent + if lead.starts_with("- ") { 4 } else { 2 };
        for line in value.split('\n') {
            self.line(if line.is_empty() { 0 } else { deeper }, line);
        }
    }

    fn field(&mut self, indent: usize, name: &str, value: &str, prompt: &str) {
        if !value.is_empty() {
            self.value(indent, &format!("{name}:"), value);
        } else if self.prompts && !prompt.is_empty() {
            self.line(indent, &format!("{name}: \"\"  # {prompt}"));
        }
    }

    fn keyword<K: Keyword>(&mut self, indent: usize, name: &str, value: K) {
        let words: Vec<_> = K::WORDS.iter().map(|(word, _)| *word).collect();
        let word = Some(value.word()).filter(|word| words.contains(word));
        let mut line = format!("{name}: {}", word.unwrap_or("\"\""));
        if self.prompts {
            let _ = write!(line, "  # {}", words.join(" | "));
        }
        self.line(indent, &line);
    }

    fn list(&mut self, indent: usize, name: &str, is_empty: bool, prompt: &str) {
        if !is_empty {
            self.line(indent, &format!("{name}:"));
        } else if self.prompts && !prompt.is_empty() {
            self.line(indent, &format!("{name}:  # {prompt}"));
        }
    }

    pub fn header(&mut self, walkthrough: &Walkthrough) {
        self.line(0, &format!("head: \"{}\"", walkthrough.head_sha));
        self.field(
            0,
            "summary",
            &walkthrough.summary,
            "what the change does, and why; Markdown",
        );
        self.keyword::<Level>(0, "confidence", walkthrough.confidence());
        self.keyword::<Layout>(0, "layout", walkthrough.layout());
        self.field(
            0,
            "synthesis",
            &walkthrough.synthesis,
            "only for sandwich, which closes with it",
        );
        let path = &walkthrough.critical_path;
        self.list(
            0,
            "critical_path",
            path.is_empty(),
            "the ids of two or three blocks to read first",
        );
        for id in path {
            self.value(2, "-", id);
        }
    }

    pub fn blocks(&mut self, indent: usize, name: &str, blocks: &[Block]) {
        self.list(indent, name, blocks.is_empty(), "");
        for (index, block) in blocks.iter().enumerate() {
            if index > 0 {
                self.line(0, "");
            }
            self.block(indent + 2, block);
        }
    }

    pub fn block(&mut self, indent: usize, block: &Block) {
        for remark in self.remarks.on_block(block) {
            self.comment(indent, &remark);
        }
        self.value(indent, "- id:", &block.id);
        let indent = indent + 2;
        if block.claim.is_empty() && !self.prompts {
            self.value(indent, "claim:", "");
        }
        self.field(
            indent,
            "claim",
            &block.claim,
            "one sentence: what is now true",
        );
        self.field(indent, "detail", &block.detail, "");
        self.keyword::<Attention>(indent, "attention", block.attention());
        self.keyword::<Level>(indent, "risk", block.risk());
        self.list(indent, "covers", block.covers.is_empty(), "");
        for cover in &block.covers {
            self.value(indent + 2, "-", &cover_name(cover));
            for remark in self.remarks.on_cover(cover) {
                self.comment(indent + 2, &remark);
            }
        }
        self.list(
            indent,
            "proofs",
            block.proofs.is_empty(),
            "such as \"- test: path::name\"",
        );
        for proof in &block.proofs {
            self.proof(indent + 2, proof);
        }
        self.list(
            indent,
            "unproven",
            block.unproven.is_empty(),
            "what you did not verify",
        );
        for gap in &block.unproven {
            self.value(indent + 2, "-", gap);
        }
        self.blocks(indent, "children", &block.children);
    }

    fn proof(&mut self, indent: usize, proof: &Proof) {
        let Some(kind) = &proof.kind else {
            return;
        };
        let lead = format!("- {}:", proof_word(kind));
        match kind {
            Kind::Runtime(cited) => self.line(indent, &format!("{lead} {}", citation(cited))),
            Kind::Attachment(stored) => self.value(indent, &lead, &attachment::reference(stored)),
            other => self.value(indent, &lead, &super::proof_label(other)),
        }
        self.field(indent + 2, "caption", &proof.caption, "");
    }
}

pub(super) fn cover_name(cover: &Cover) -> String {
    let numbers: Vec<_> = cover.hunks.iter().map(u32::to_string).collect();
    match numbers.join(",").as_str() {
        "" => cover.path.clone(),
        numbers => format!("{}#{numbers}", cover.path),
    }
}

/// Each hunk's name, and a line by which to know it.
pub(super) fn describe_hunks(diff: &CodeDiff, cover: &Cover) -> Vec<String> {
    let ids = diff.covered(std::slice::from_ref(cover)).into_iter();
    ids.map(|id| format!("  #{} {}", id.hunk + 1, diff.hunk(id).describe()))
        .collect()
}

/// On one line, so that it can be pasted at any depth.
pub(super) fn citation(citation: &Citation) -> String {
    let in_flow = |text: &str| match scalar(text) {
        plain if plain.contains([',', '[', ']', '{', '}']) => quoted(text),
        written => written,
    };
    let mut parts = vec![format!("destination: {}", in_flow(&citation.destination))];
    if citation.port != 0 {
        parts.push(format!("port: {}", citation.port));
    }
    for (name, value) in [("package", &citation.package), ("job", &citation.job)] {
        parts.extend((!value.is_empty()).then(|| format!("{name}: {}", in_flow(value))));
    }
    let chain: Vec<_> = citation.chain.iter().map(|name| in_flow(name)).collect();
    parts.extend((!chain.is_empty()).then(|| format!("chain: [{}]", chain.join(", "))));
    format!("{{{}}}", parts.join(", "))
}

pub(super) fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphabetic())
        && !text.ends_with(|c: char| c == ':' || c.is_whitespace())
        && !text.contains(": ")
        && !text.contains(" #")
        && visible(text) == text
        && !["null", "true", "false", "yes", "no", "on", "off"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word));
    if is_plain {
        text.to_owned()
    } else {
        quoted(text)
    }
}

fn quoted(text: &str) -> String {
    let mut written = String::from('"');
    for character in text.chars() {
        let alone = character.encode_utf8(&mut [0; 4]).to_owned();
        let _ = match character {
            '"' | '\\' => write!(written, "\\{character}"),
            '\n' => write!(written, "\\n"),
            '\t' => write!(written, "\\t"),
            _ if visible(&alone) != alone => write!(written, "\\U{:08x}", u32::from(character)),
            _ => write!(written, "{character}"),
        };
    }
    written + "\""
}
