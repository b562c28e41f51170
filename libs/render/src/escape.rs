//! Makes a job's text inert in each place where it is shown.
//!
//! Gates read a comment's source, not its rendering, so the text must be harmless in both.

use std::fmt::Write;

use runprint_model::{
    inert::{is_plain, is_structure},
    text::visible,
};

/// Parts a run of text without showing.
const BREAK: &str = "<wbr>";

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

#[cfg(test)]
mod tests {
    use super::*;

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
