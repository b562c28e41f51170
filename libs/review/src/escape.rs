//! Makes a job's text inert in each place where it is shown.
//!
//! Gates read a comment's source, not its rendering, so the text must be harmless in both.

use std::{borrow::Cow, fmt::Write};

use runprint_model::text::visible;

pub const MAX_NAME_CHARS: usize = 64;
pub const CUT: char = '…';
/// Parts a run of text without showing.
const BREAK: &str = "<wbr>";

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

/// For a block of HTML, where Markdown is not read.
pub fn in_html(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    let text = visible(text);
    let mut shown = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        push_html(&mut shown, &text, at, character);
    }
    shown
}

/// For a paragraph, where Markdown is read even between `<code>` tags.
pub fn in_paragraph(text: &str) -> String {
    let text = visible(text);
    let mut shown = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let in_word =
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        // Autolinks are found after entities are decoded, so only a tag stops them.
        let after_www = character == '.' && before.ends_with(['w', 'W']);
        if matches!(character, '@' | ':') || after_www {
            shown.push_str(BREAK);
        }
        if "*[]\\~$|".contains(character) || (character == '_' && !in_word) {
            push_entity(&mut shown, character);
        } else {
            push_html(&mut shown, &text, at, character);
        }
    }
    shown
}

/// For running text in a block of HTML. GitHub makes mentions, references, emoji and
/// formulas out of any text that is not code.
pub fn in_sentence(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let commit = |word: &str| word.len() >= 7 && word.bytes().all(|b| b.is_ascii_hexdigit());
    let active = lower.contains(['@', '#', ':', '$', '·'])
        || ["www.", "gh-", "no change"]
            .iter()
            .any(|w| lower.contains(w))
        || lower.split(|c: char| !c.is_alphanumeric()).any(commit);
    if active {
        format!("<code>{}</code>", in_html(text))
    } else {
        in_html(text)
    }
}

/// The text that a browser shows for escaped text with no markup but [`BREAK`].
pub fn from_html(html: &str) -> String {
    let html = html.replace(BREAK, "");
    let mut pieces = html.split('&');
    let mut text = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let entity = piece.split_once(';');
        let entity = entity.and_then(|(name, rest)| Some((entity_character(name)?, rest)));
        let (character, rest) = entity.unwrap_or(('&', piece));
        text.push(character);
        text.push_str(rest);
    }
    text
}

fn entity_character(name: &str) -> Option<char> {
    match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "nbsp" => Some('\u{a0}'),
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        }),
    }
}

/// True of most programs' names, which need nothing escaped in a tree or in HTML.
pub fn is_plain(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'))
}

fn push_html(shown: &mut String, text: &str, at: usize, character: char) {
    match character {
        '&' => shown.push_str("&amp;"),
        '<' => shown.push_str("&lt;"),
        '>' => shown.push_str("&gt;"),
        '"' => shown.push_str("&quot;"),
        '`' => push_entity(shown, character),
        _ if is_structure(text, at, character) => push_entity(shown, character),
        _ => shown.push(character),
    }
}

fn push_entity(shown: &mut String, character: char) {
    let _ = write!(shown, "&#{};", u32::from(character));
}

/// Whether a reader could take the character at `at` for the comment's own.
fn is_structure(text: &str, at: usize, character: char) -> bool {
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

    #[test]
    fn a_step_that_github_would_link_is_code() {
        assert_eq!(in_sentence("Build & test (1)"), "Build &amp; test (1)");
        for active in ["ping @all", "fix #1", "GH-1", "at deadbeef", ":x:"] {
            assert_eq!(in_sentence(active), format!("<code>{active}</code>"));
        }
    }

    #[test]
    fn ordinary_names_stay_readable_in_a_paragraph() {
        let name = "unit_test (linux, 20.1)";
        assert_eq!(in_paragraph(name), name);
    }
}
