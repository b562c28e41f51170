//! Text files as editors and shells save them.

use std::borrow::Cow;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { limit: usize },
    #[error("line {line}: it is not {encoding} text; save it as UTF-8")]
    Encoding { line: usize, encoding: &'static str },
}

/// The text with no byte order mark and with `\n` line ends. Takes UTF-8, and the
/// UTF-16 that Windows PowerShell's `>` writes. `limit` is a whole number of MiB, in bytes.
pub fn decode(bytes: &[u8], limit: usize) -> Result<Cow<'_, str>, DecodeError> {
    if bytes.len() > limit {
        return Err(DecodeError::TooLarge { limit });
    }
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?.into(),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => Cow::Borrowed(utf8(rest)?),
    };
    if text.contains('\r') {
        return Ok(text.replace("\r\n", "\n").replace('\r', "\n").into());
    }
    Ok(text)
}

fn utf8(bytes: &[u8]) -> Result<&str, DecodeError> {
    str::from_utf8(bytes).map_err(|error| DecodeError::Encoding {
        line: bytes[..error.valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count(),
        encoding: "UTF-8",
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, DecodeError> {
    let broken = |text: &str| DecodeError::Encoding {
        line: text.split('\n').count(),
        encoding: "UTF-16",
    };
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| broken(&text))?);
    }
    if rest.is_empty() {
        Ok(text)
    } else {
        Err(broken(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 1 << 20;

    #[test]
    fn every_saved_form_gives_the_same_text() {
        let units = || "\u{feff}a→\r\nb".encode_utf16();
        for bytes in [
            "a→\nb".as_bytes().to_vec(),
            "\u{feff}a→\r\nb".as_bytes().to_vec(),
            "a→\rb".as_bytes().to_vec(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(decode(&bytes, LIMIT).unwrap(), "a→\nb");
        }
    }

    #[test]
    fn a_refusal_names_the_line_or_the_limit() {
        let refusal = |bytes: &[u8]| decode(bytes, LIMIT).unwrap_err().to_string();
        assert_eq!(
            refusal(b"a\ncaf\xe9"),
            "line 2: it is not UTF-8 text; save it as UTF-8"
        );
        assert_eq!(
            refusal(b"\xff\xfea\0b"),
            "line 1: it is not UTF-16 text; save it as UTF-8"
        );
        assert_eq!(
            refusal(&vec![b' '; LIMIT + 1]),
            "it is larger than the limit of 1 MiB"
        );
    }
}
