//! What is wrong with a document, and the words to say so.

use runprint_model::text::visible;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("line {line}: {message}")]
pub struct Problem {
    /// From 1.
    pub line: usize,
    /// One line, safe for a terminal.
    pub message: String,
}

impl Problem {
    pub fn new(line: usize, message: &str) -> Self {
        let (line, message) = (line.max(1), visible(message));
        Self { line, message }
    }
}

/// An author's text, short enough to quote.
pub fn quoted(text: &str) -> String {
    let more = if text.chars().count() > 120 {
        "…"
    } else {
        ""
    };
    format!("\"{text:.120}{more}\"")
}

/// Such as `; did you mean "risk"?`, or nothing.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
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
