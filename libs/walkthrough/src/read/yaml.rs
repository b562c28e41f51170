//! YAML text to a tree whose nodes know their lines, within the limits.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use saphyr_parser::{Event, Parser, ScalarStyle, Span};

use super::Problem;
use crate::limits;

/// An alias shares its anchor's node, so a problem in it is reported once, where it is written.
pub struct Node {
    pub line: usize,
    pub value: Value,
    /// Its bytes and its depth, with every alias written out.
    weight: usize,
    depth: usize,
}

pub enum Value {
    Null,
    /// Numbers and booleans too: `head: 1234567` is a commit, and `claim: no` a word.
    Text(String),
    List(Vec<Rc<Node>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Node>>),
}

pub struct Parsed {
    pub root: Option<Rc<Node>>,
    pub problems: Vec<Problem>,
    /// False if reading stopped early. The tree then has what came before that.
    pub is_whole: bool,
}

struct Open {
    line: usize,
    anchor: usize,
    is_map: bool,
    items: Vec<Rc<Node>>,
}

#[derive(Default)]
struct Builder<'a> {
    lines: Vec<&'a str>,
    open: Vec<Open>,
    anchors: HashMap<usize, Rc<Node>>,
    /// The lines of the anchors that no alias has named so far.
    unused_anchors: BTreeMap<usize, usize>,
    aliases: usize,
    aliased_bytes: usize,
    root: Option<Rc<Node>>,
    problems: Vec<Problem>,
}

pub fn parse(text: &str) -> Parsed {
    let mut builder = Builder {
        lines: text.lines().collect(),
        ..Builder::default()
    };
    let stopped = builder.take_all(text).err();
    while !builder.open.is_empty() {
        builder.close();
    }
    let is_whole = stopped.is_none();
    builder.problems.extend(stopped);
    for line in builder.unused_anchors.into_values().filter(|_| is_whole) {
        builder
            .problems
            .push(Problem::new(line, &would_be_dropped("&", "an anchor")));
    }
    Parsed {
        root: builder.root,
        problems: builder.problems,
        is_whole,
    }
}

/// To YAML, `! grep a` is `grep a`, and `&str is used` is `is used`.
fn would_be_dropped(sign: &str, meaning: &str) -> String {
    format!(
        "text that starts with {sign} is {meaning} to YAML, and would lose its first word; put it in quotes"
    )
}

impl Builder<'_> {
    fn take_all(&mut self, text: &str) -> Result<(), Problem> {
        // The parser takes one for the end of the text.
        if let Some(line) = self.lines.iter().position(|line| line.contains('\0')) {
            return Err(Problem::new(line + 1, "it has a NUL; save it as UTF-8"));
        }
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| {
                let (at, cause) = (error.marker(), error.info());
                let cure = if cause.contains("mapping values") {
                    "; put quotes around text that has \": \" in it"
                } else {
                    ""
                };
                let message = format!("not YAML, at column {}: {cause}{cure}", at.col() + 1);
                Problem::new(at.line().min(self.lines.len()), &message)
            })?;
            self.take(event, span)
                .map_err(|cause| Problem::new(span.start.line(), &cause))?;
        }
        Ok(())
    }

    fn take(&mut self, event: Event, span: Span) -> Result<(), String> {
        let line = span.start.line();
        let too_deep = || format!("it nests deeper than {} levels", limits::YAML_DEPTH);
        if let Event::Scalar(_, _, anchor, tag)
        | Event::SequenceStart(anchor, tag)
        | Event::MappingStart(anchor, tag) = &event
        {
            self.unused_anchors
                .extend((*anchor != 0).then_some((*anchor, line)));
            let tagged = tag
                .as_ref()
                .map(|_| Problem::new(line, &would_be_dropped("!", "a tag")));
            self.problems.extend(tagged);
        }
        match event {
            Event::Scalar(text, style, anchor, _) => {
                let is_plain = style == ScalarStyle::Plain;
                let is_null = is_plain && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                if is_null && self.open.is_empty() {
                    return Ok(());
                }
                if is_plain {
                    self.check_for_lost_text(span);
                }
                self.refuse_second_document()?;
                let weight = text.len() + 1;
                let value = if is_null {
                    Value::Null
                } else {
                    Value::Text(text.into_owned())
                };
                self.add(
                    Rc::new(Node {
                        line,
                        value,
                        weight,
                        depth: 0,
                    }),
                    anchor,
                );
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                self.refuse_second_document()?;
                if self.open.len() >= limits::YAML_DEPTH {
                    return Err(too_deep());
                }
                let (is_map, items) = (matches!(event, Event::MappingStart(..)), Vec::new());
                self.open.push(Open {
                    line,
                    anchor,
                    is_map,
                    items,
                });
            }
            Event::SequenceEnd | Event::MappingEnd => self.close(),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let node = node.ok_or("an alias stands inside its own anchor")?;
                self.unused_anchors.remove(&anchor);
                self.aliases += 1;
                self.aliased_bytes += node.weight;
                if self.aliases > limits::ALIASES {
                    return Err(format!("it has more than {} aliases", limits::ALIASES));
                }
                if self.aliased_bytes > limits::ALIASED_BYTES {
                    let limit = limits::ALIASED_BYTES >> 20;
                    return Err(format!("its aliases stand for more than {limit} MiB"));
                }
                if self.open.len() + node.depth > limits::YAML_DEPTH {
                    return Err(too_deep());
                }
                self.add(node, 0);
            }
            _ => {}
        }
        Ok(())
    }

    fn refuse_second_document(&self) -> Result<(), String> {
        match self.root {
            Some(_) => Err("a second document starts here; a walkthrough is one".to_owned()),
            None => Ok(()),
        }
    }

    /// To YAML, `Fixes #12` is `Fixes`, and `a.rs #2` the whole of `a.rs`.
    fn check_for_lost_text(&mut self, span: Span) {
        let line = self.lines.get(span.end.line().wrapping_sub(1));
        // Short lines only: one long line may hold a great many scalars.
        let Some(line) = line.filter(|line| line.len() < 4096 && !span.is_empty()) else {
            return;
        };
        let rest: Vec<_> = line.chars().skip(span.end.col()).take(3).collect();
        if matches!(rest[..], [' ', '#', '0'..='9']) {
            let message = "\" #\" starts a comment, which would cut this short; \
                           put the text in quotes, or name a hunk with no space";
            self.problems.push(Problem::new(span.end.line(), message));
        }
    }

    fn close(&mut self) {
        let Some(Open {
            line,
            anchor,
            is_map,
            items,
        }) = self.open.pop()
        else {
            return;
        };
        let weight = 1 + items.iter().map(|item| item.weight).sum::<usize>();
        let depth = 1 + items.iter().map(|item| item.depth).max().unwrap_or(0);
        let value = if is_map {
            Value::Map(items)
        } else {
            Value::List(items)
        };
        self.add(
            Rc::new(Node {
                line,
                value,
                weight,
                depth,
            }),
            anchor,
        );
    }

    fn add(&mut self, node: Rc<Node>, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, Rc::clone(&node));
        }
        match self.open.last_mut() {
            Some(parent) => parent.items.push(node),
            None => self.root = Some(node),
        }
    }
}
