//! The schema's keywords, and how a document spells a proof.

use std::{collections::HashMap, fmt::Write};

use crate::model::{Attention, Code, Layout, Level, Test, proof::Kind};

/// A value that a document spells as one of a few words.
pub trait Keyword: Copy + PartialEq + 'static {
    const WORDS: &[(&str, Self)];

    fn word(self) -> &'static str {
        let known = Self::WORDS.iter().find(|(_, value)| *value == self);
        known.map_or("unknown", |(word, _)| word)
    }
}

impl Keyword for Level {
    const WORDS: &[(&str, Self)] = &[
        ("low", Self::Low),
        ("medium", Self::Medium),
        ("high", Self::High),
    ];
}

impl Keyword for Attention {
    const WORDS: &[(&str, Self)] = &[
        ("skim", Self::Skim),
        ("review", Self::Review),
        ("scrutinize", Self::Scrutinize),
    ];
}

impl Keyword for Layout {
    const WORDS: &[(&str, Self)] = &[
        ("top-down", Self::TopDown),
        ("bottom-up", Self::BottomUp),
        ("sandwich", Self::Sandwich),
    ];
}

/// What keywords are compared by: `criticalPath` is `critical_path`, and `Top Down` is `top-down`.
pub(crate) fn folded(word: &str) -> String {
    let letters = word.chars().filter(|c| !matches!(c, '-' | '_' | ' '));
    let word: String = letters.flat_map(char::to_lowercase).collect();
    word.replace("scrutinise", "scrutinize")
}

/// The proof's field in a document.
pub fn proof_word(kind: &Kind) -> &'static str {
    match kind {
        Kind::Test(_) => "test",
        Kind::Command(_) => "command",
        Kind::Attachment(_) => "attachment",
        Kind::Code(_) => "code",
        Kind::Link(_) => "link",
        Kind::Note(_) => "note",
        Kind::Runtime(_) => "runtime",
    }
}

/// An id made from any text. It stays the same as long as the text does.
pub(crate) fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let mut slug = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if slug.len() + word.len() > 40 {
            break;
        }
        slug.extend((!slug.is_empty()).then_some('-'));
        slug.push_str(&word.to_ascii_lowercase());
    }
    if slug.is_empty() {
        return format!("block-{:.6}", crate::Key::of([text]).as_str());
    }
    slug
}

/// The ids that are taken, each with the last number that was put after it.
#[derive(Default)]
pub(crate) struct Ids(HashMap<String, usize>);

impl Ids {
    pub fn has(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The first of `id`, `id-2`, `id-3`… that is not taken, which it then is.
    pub fn take_like(&mut self, id: &str) -> String {
        let mut candidate = id.to_owned();
        while self.has(&candidate) {
            let number = self.0.entry(id.to_owned()).or_default();
            *number += 1;
            candidate = format!("{id}-{number}");
        }
        self.0.insert(candidate.clone(), 1);
        candidate
    }
}

impl FromIterator<String> for Ids {
    fn from_iter<I: IntoIterator<Item = String>>(ids: I) -> Self {
        Self(ids.into_iter().map(|id| (id, 1)).collect())
    }
}

/// What a proof points at. For all but an attachment and a citation, as a document spells it.
pub fn proof_label(kind: &Kind) -> String {
    match kind {
        Kind::Test(Test { path, name, .. }) if path.is_empty() => name.clone(),
        Kind::Test(Test { path, name, .. }) => format!("{path}::{name}"),
        Kind::Code(Code {
            path,
            first_line,
            last_line,
            ..
        }) => match (*first_line, *last_line) {
            (0, _) => path.clone(),
            (first, last) if first == last => format!("{path}:{first}"),
            (first, last) => format!("{path}:{first}-{last}"),
        },
        Kind::Attachment(attachment) => attachment.name.clone(),
        Kind::Command(text) | Kind::Link(text) | Kind::Note(text) => text.clone(),
        Kind::Runtime(citation) => {
            let names = citation.chain.iter().chain([&citation.destination]);
            let mut label = names.map(String::as_str).collect::<Vec<_>>().join(" → ");
            if citation.port != 0 {
                let _ = write!(label, " port {}", citation.port);
            }
            let narrowed = [&*citation.package, &*citation.job];
            let narrowed: Vec<_> = narrowed.into_iter().filter(|it| !it.is_empty()).collect();
            if !narrowed.is_empty() {
                let _ = write!(label, " ({})", narrowed.join("; "));
            }
            label
        }
    }
}
