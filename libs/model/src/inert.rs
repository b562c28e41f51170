//! A job's names as trees and findings show them, and so as rules and citations spell them.

use std::borrow::Cow;

use crate::text::visible;

pub const MAX_NAME_CHARS: usize = 64;
pub const CUT: char = '…';

/// Words that a gate may search the whole comment for, split at the character that is escaped.
const GUARDED: [(&str, char, &str); 5] = [
    ("garnet", ':', ""),
    ("garnet", '-', "control"),
    ("runprint", ':', ""),
    ("no", ' ', "change"),
    ("recording", ' ', "for jobs"),
];

/// Cuts a long name in the middle.
pub fn cut(name: &str) -> Cow<'_, str> {
    let length = name.chars().count();
    if length <= MAX_NAME_CHARS {
        return name.into();
    }
    let head = name.chars().take(MAX_NAME_CHARS / 2 - 1);
    let tail = name.chars().skip(length - MAX_NAME_CHARS / 2);
    head.chain([CUT]).chain(tail).collect()
}

/// Cut if it is long, and fit for a line of a tree or of a terminal.
pub fn shown_name(name: &str) -> String {
    in_tree(&cut(name))
}

/// For a line of a tree. A fence has no entities, so what could end it, open a tag or pass
/// for a branch is spelled as `\u{..}`.
pub fn in_tree(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    let text = visible(text);
    let mut shown = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let at_edge = character == ' ' && (at == 0 || at + 1 == text.len());
        if at_edge || matches!(character, '<' | '`') || is_structure(&text, at, character) {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// True of most programs' names, which need nothing escaped in a tree or in HTML.
pub fn is_plain(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'))
}

/// Whether a reader could take the character at `at` for the comment's own.
pub fn is_structure(text: &str, at: usize, character: char) -> bool {
    if character.is_ascii() {
        return GUARDED.iter().any(|&(before, guarded, after)| {
            guarded == character
                && text[..at].ends_with(before)
                && text[at + 1..].starts_with(after)
        });
    }
    character.is_whitespace()
        || matches!(
            character,
            // Dots and the minus, then arrows, box drawing, more arrows, and blank letters.
            '·' | '\u{2027}' | '\u{2212}' | '\u{2219}' | '\u{22c5}'
                | '\u{2190}'..='\u{21ff}'
                | '\u{2500}'..='\u{259f}'
                | '\u{2794}'..='\u{27bf}'
                | '\u{27f0}'..='\u{27ff}'
                | '\u{2900}'..='\u{297f}'
                | '\u{2b00}'..='\u{2b11}'
                | '\u{2b60}'..='\u{2bb8}'
                | '\u{ffe8}'..='\u{ffec}'
                | '\u{1f800}'..='\u{1f8ff}'
                | '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}'
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_is_cut_in_the_middle() {
        assert_eq!(cut(&"é".repeat(64)), "é".repeat(64));
        let long = format!("{}{}", "a".repeat(40), "é".repeat(40));
        assert_eq!(cut(&long), format!("{}…{}", "a".repeat(31), "é".repeat(32)));
    }

    #[test]
    fn a_tree_shows_no_fence_marker_or_branch_of_a_jobs() {
        assert_eq!(in_tree("npm run build:web"), "npm run build:web");
        assert_eq!(
            in_tree(" └ → `<!-- garnet:commit\n"),
            "\\u{20}\\u{2514} \\u{2192} \\u{60}\\u{3c}!-- garnet\\u{3a}commit\\n"
        );
    }
}
