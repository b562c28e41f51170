//! Turns a job's bytes into text, and makes that text safe to print.

use std::fmt::Write;

/// The bytes as text, with those that are not UTF-8 as `\xNN`.
pub fn from_job(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// The text with every control, bidirectional and invisible character spelled out, so
/// that it stays on one line and cannot drive a terminal or reorder its neighbours.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{ad}'
                | '\u{61c}'
                | '\u{180e}'
                | '\u{200b}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}'
                | '\u{feff}'
                | '\u{fff9}'..='\u{fffb}'
                | '\u{e0000}'..='\u{e007f}'
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_not_utf8_stay_distinct() {
        assert_eq!(from_job(b"caf\xc3\xa9\xff\xfe"), "café\\xff\\xfe");
    }

    #[test]
    fn escapes_newlines_and_overrides_are_spelled_out() {
        assert_eq!(visible("é\x1b[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
    }
}
