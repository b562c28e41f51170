//! Nodes as the schema's types. Each function reports what is wrong and carries on.

use super::{
    Reader, quoted, suggestion,
    yaml::{Node, Value},
};
use crate::{Keyword, limits, words::folded};

/// A mapping's known keys.
pub struct Fields<'n> {
    pub line: usize,
    /// Such as `a block`.
    owner: &'static str,
    /// False for what was no mapping, which has been reported.
    is_map: bool,
    pub entries: Vec<Field<'n>>,
}

#[derive(Clone, Copy)]
pub struct Field<'n> {
    pub name: &'static str,
    pub line: usize,
    pub node: &'n Node,
}

impl<'n> Fields<'n> {
    /// A key with nothing after it counts as left out.
    pub fn get(&self, name: &str) -> Option<Field<'n>> {
        let field = self.entries.iter().find(|field| field.name == name);
        field.copied().filter(|field| !field.is_blank())
    }
}

impl<'n> Field<'n> {
    pub fn is_blank(self) -> bool {
        match &self.node.value {
            Value::Null => true,
            Value::Text(text) => text.trim().is_empty(),
            Value::List(items) | Value::Map(items) => items.is_empty(),
        }
    }

    /// A list's items, or a single value as a list of one.
    pub fn items(self) -> Vec<Self> {
        let Value::List(items) = &self.node.value else {
            return vec![self];
        };
        let item = |node: &'n Node| Self {
            line: node.line,
            node,
            ..self
        };
        let items = items.iter().map(|node| item(node));
        items.filter(|item| !item.is_blank()).collect()
    }
}

impl Reader<'_> {
    pub(super) fn fields<'n>(
        &mut self,
        node: &'n Node,
        owner: &'static str,
        known: &[&'static str],
    ) -> Fields<'n> {
        let mut fields = Fields {
            line: node.line,
            owner,
            is_map: matches!(node.value, Value::Map(_)),
            entries: Vec::new(),
        };
        let Value::Map(items) = &node.value else {
            let message = format!("{owner} must be a mapping with {}", known.join(", "));
            self.lacks(node.line, &message);
            return fields;
        };
        for [key, node] in items.as_chunks().0 {
            let Value::Text(written) = &key.value else {
                self.problem(key.line, "a field's name must be a word");
                continue;
            };
            let Some(&name) = known.iter().find(|name| folded(name) == folded(written)) else {
                let hint = match suggestion(written, known.iter().copied()) {
                    hint if hint.is_empty() => format!("; it takes {}", known.join(", ")),
                    hint => hint,
                };
                self.problem(
                    key.line,
                    &format!("{owner} has no field {}{hint}", quoted(written)),
                );
                continue;
            };
            let line = key.line;
            match fields.entries.iter().find(|field| field.name == name) {
                Some(first) => {
                    self.problem(
                        line,
                        &format!("{name} is given twice, first on line {}", first.line),
                    );
                }
                None => fields.entries.push(Field { name, line, node }),
            }
        }
        fields
    }

    /// `hint` says what to write.
    pub(super) fn required<'n>(
        &mut self,
        fields: &Fields<'n>,
        name: &str,
        hint: &str,
    ) -> Option<Field<'n>> {
        let field = fields.get(name);
        if field.is_none() && fields.is_map {
            match fields.entries.iter().find(|field| field.name == name) {
                Some(blank) => self.lacks(blank.line, &format!("{name} is empty: {hint}")),
                None => self.lacks(
                    fields.line,
                    &format!("{} lacks {name}: {hint}", fields.owner),
                ),
            }
        }
        field
    }

    pub(super) fn text(&mut self, field: Field) -> Option<String> {
        let Field { name, line, node } = field;
        match &node.value {
            Value::Text(text) if text.chars().count() > limits::TEXT_CHARS => {
                let limit = limits::TEXT_CHARS;
                self.problem(line, &format!("{name} is longer than {limit} characters"));
            }
            Value::Text(text) => return Some(text.trim_start_matches('\n').trim_end().to_owned()),
            Value::Map(_) => {
                let cure = "put quotes around text that has \": \" in it";
                self.problem(line, &format!("{name} must be text, not a mapping; {cure}"));
            }
            _ => self.problem(line, &format!("{name} must be text, not a list")),
        }
        None
    }

    pub(super) fn optional_text(&mut self, fields: &Fields, name: &str) -> String {
        fields
            .get(name)
            .and_then(|field| self.text(field))
            .unwrap_or_default()
    }

    /// Text that is shown on one line, however it was wrapped.
    pub(super) fn phrase(&mut self, field: Field) -> Option<String> {
        let text = self.text(field)?;
        let phrase = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if phrase.chars().count() > limits::CLAIM_CHARS {
            let (name, limit) = (field.name, limits::CLAIM_CHARS);
            self.problem(
                field.line,
                &format!("{name} is longer than {limit} characters"),
            );
        }
        Some(phrase)
    }

    pub(super) fn keyword<K: Keyword>(&mut self, field: Field) -> Option<K> {
        let written = self.text(field)?;
        let found = K::WORDS
            .iter()
            .find(|(word, _)| folded(word) == folded(&written));
        if found.is_none() {
            let (name, written) = (field.name, quoted(&written));
            self.problem(
                field.line,
                &format!("{name} is {written}; write {}", choices::<K>()),
            );
        }
        found.map(|(_, value)| *value)
    }

    pub(super) fn required_keyword<K: Keyword>(
        &mut self,
        fields: &Fields,
        name: &str,
    ) -> Option<K> {
        let field = self.required(fields, name, &format!("write {}", choices::<K>()))?;
        self.keyword(field)
    }
}

fn choices<K: Keyword>() -> String {
    let words: Vec<_> = K::WORDS.iter().map(|(word, _)| *word).collect();
    let (last, others) = words.split_last().expect("a keyword has words");
    format!("{} or {last}", others.join(", "))
}
