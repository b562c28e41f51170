//! Text files as editors and shells save them.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { limit: usize },
    #[error("line {line}: it is not {encoding} text; save it as UTF-8")]
    Encoding { line: usize, encoding: &'static str },
}

/// The text with `\n` line ends. It is UTF-8, unless a byte order mark says UTF-16, as Windows
/// PowerShell's `>` writes it. `limit` is a whole number of MiB, in bytes.
pub fn decode(bytes: &[u8], limit: usize) -> Result<String, DecodeError> {
    if bytes.len() > limit {
        return Err(DecodeError::TooLarge { limit });
    }
    let (text, encoding, is_broken) = encoding_rs::UTF_8.decode(bytes);
    if is_broken {
        let before = text.split(char::REPLACEMENT_CHARACTER).next();
        return Err(DecodeError::Encoding {
            line: before.unwrap_or_default().split('\n').count(),
            encoding: encoding.name(),
        });
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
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
            "line 1: it is not UTF-16LE text; save it as UTF-8"
        );
        assert_eq!(
            refusal(&vec![b' '; LIMIT + 1]),
            "it is larger than the limit of 1 MiB"
        );
    }
}
