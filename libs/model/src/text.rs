//! Turns a job's bytes into text, and makes that text safe to print.

use std::{fmt::Write, net::IpAddr};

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

/// The same JSON with those characters escaped too. A serialiser leaves most as they are,
/// among them the one-byte start of an escape sequence.
pub fn visible_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        if is_hidden(character) && character != '\n' {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The number and its noun, such as `1 job` or `2 processes`.
pub fn counted(count: usize, noun: &str) -> String {
    counted_with(count, " ", noun)
}

/// The same, joined by `space`.
pub fn counted_with(count: usize, space: &str, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count}{space}{noun}{ending}")
}

/// The address that the text spells, with or without brackets, a zone or a final dot.
/// An IPv4-mapped address comes out as IPv4.
pub fn ip_literal(text: &str) -> Option<IpAddr> {
    let text = text.strip_suffix('.').unwrap_or(text);
    let bracketed = text.strip_prefix('[').and_then(|t| t.strip_suffix(']'));
    let text = bracketed.unwrap_or(text);
    let zone = |zone: &str| zone.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let text = match text.split_once('%') {
        Some((address, name)) if address.contains(':') && zone(name) => address,
        _ => text,
    };
    text.parse().ok().map(|ip: IpAddr| ip.to_canonical())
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
    fn json_keeps_its_value_and_loses_what_is_hidden() {
        let value = serde_json::json!(["é\x1b\u{9b}\x7f\n\\\u{e0041}"]);
        let shown = visible_json(&format!("{value:#}"));
        let escaped = r#""é\u001b\u009b\u007f\n\\\udb40\udc41""#;
        assert_eq!(shown, format!("[\n  {escaped}\n]"));
        assert_eq!(shown.parse::<serde_json::Value>().unwrap(), value);
    }

    #[test]
    fn escapes_newlines_and_overrides_are_spelled_out() {
        assert_eq!(visible("é\x1b[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
    }
}
