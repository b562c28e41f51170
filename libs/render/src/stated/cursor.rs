//! A comment's lines, and the small phrases that several of them share.

use runprint_model::text::visible;

use super::statement::{Delta, ParseError};

/// Walks the lines that are not blank.
pub struct Cursor<'a> {
    lines: Vec<(usize, &'a str)>,
    next: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let numbered = (1..).zip(text.lines().map(|line| line.trim_end_matches([' ', '\t'])));
        let lines = numbered.filter(|(_, line)| !line.is_empty()).collect();
        Self { lines, next: 0 }
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.next).map(|(_, line)| *line)
    }

    /// The number of the next line, or of the last one at the end.
    pub fn line(&self) -> usize {
        let line = self.lines.get(self.next).or(self.lines.last());
        line.map_or(1, |(number, _)| *number)
    }

    /// Takes the next line if `read` understands it.
    pub fn take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let value = read(self.peek()?)?;
        self.next += 1;
        Some(value)
    }

    pub fn skip(&mut self, exact: &str) -> bool {
        self.take(|line| (line == exact).then_some(())).is_some()
    }

    pub fn require<T>(
        &mut self,
        what: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, ParseError> {
        self.take(read).ok_or_else(|| self.expected(what))
    }

    pub fn require_exact(&mut self, exact: &str) -> Result<(), ParseError> {
        self.require(exact, |line| (line == exact).then_some(()))
    }

    pub fn expected(&self, what: &str) -> ParseError {
        let found = self.peek().map_or_else(
            || "the end of the comment".to_owned(),
            |line| {
                format!(
                    "\"{}\"",
                    visible(&line.chars().take(60).collect::<String>())
                )
            },
        );
        invalid(self.line(), format!("expected {what}, found {found}"))
    }
}

pub fn invalid(line: usize, cause: String) -> ParseError {
    ParseError::Invalid { line, cause }
}

pub fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// Small enough that sums of them cannot overflow.
pub fn number(digits: &str) -> Option<usize> {
    let plain = digits.len() < 10 && digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| plain)
}

/// A number, any of the three spaces, and the noun in either number.
pub fn count(phrase: &str, noun: &str) -> Option<usize> {
    let ending = ["", "s", "es"].into_iter();
    let start = ending.filter_map(|ending| phrase.strip_suffix(ending)?.strip_suffix(noun));
    start
        .into_iter()
        .find_map(|start| number(without_space(start)?))
}

fn without_space(text: &str) -> Option<&str> {
    let spaces = ["&nbsp;", "\u{a0}", " "];
    spaces
        .into_iter()
        .find_map(|space| text.strip_suffix(space))
}

/// `+A −R`.
pub fn delta(phrase: &str) -> Option<Delta> {
    let (added, removed) = phrase.strip_prefix('+')?.split_once('−')?;
    Some(Delta {
        added: number(without_space(added)?)?,
        removed: number(removed)?,
    })
}

/// Seven hex digits, in lower case.
pub fn short_commit(digits: &str) -> Option<String> {
    let valid = digits.len() == 7 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    valid.then(|| digits.to_ascii_lowercase())
}

/// A short commit in a code span, linked or not.
pub fn commit_reference(text: &str) -> Option<String> {
    let span = match between(text, "[", ")") {
        Some(link) => link.split_once("](")?.0,
        None => text,
    };
    short_commit(between(span, "`", "`")?)
}
