//! Reads JSON that the runner's secret masking may have broken.
//!
//! Masking is plain replacement, of each secret and of each of its lines. The secret `4242`
//! turns 1424299.0 into `1***99.0`, and one key file turns every brace into `***`. The
//! runner writes one value to a line, so indentation still shows the structure.

use std::iter::Peekable;

use serde_json::{Map, Value};

const MAX_DEPTH: usize = 100;

/// What masking made unreadable is null.
pub fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_else(|_| {
        let lines = json.split(|byte| *byte == b'\n').filter_map(Line::new);
        members(&mut lines.skip(1).peekable(), 0)
    })
}

struct Line<'a> {
    indentation: usize,
    key: Option<String>,
    value: &'a [u8],
}

impl<'a> Line<'a> {
    fn new(line: &'a [u8]) -> Option<Self> {
        let content = line.trim_ascii();
        let mut strings = serde_json::Deserializer::from_slice(content).into_iter::<String>();
        let key = strings.next()?.ok();
        let after_key = key
            .as_ref()
            .and_then(|_| content[strings.byte_offset()..].strip_prefix(b":"));
        let value = after_key.unwrap_or(content);
        Some(Self {
            indentation: line.len() - line.trim_ascii_start().len(),
            key: key.filter(|_| after_key.is_some()),
            value: value.strip_suffix(b",").unwrap_or(value),
        })
    }
}

/// The object or array whose first member is the next line.
fn members<'a>(lines: &mut Peekable<impl Iterator<Item = Line<'a>>>, depth: usize) -> Value {
    let indentation = lines.peek().map_or(0, |line| line.indentation);
    let (mut object, mut array) = (Map::new(), Vec::new());
    while let Some(line) = lines.next_if(|line| line.indentation == indentation) {
        let opens = depth < MAX_DEPTH
            && lines
                .peek()
                .is_some_and(|next| next.indentation > indentation);
        let value = if opens {
            let inner = members(lines, depth + 1);
            // Its closing bracket.
            lines.next_if(|line| line.indentation == indentation);
            inner
        } else {
            serde_json::from_slice(line.value).unwrap_or_default()
        };
        match line.key {
            Some(key) => drop(object.insert(key, value)),
            None => array.push(value),
        }
    }
    if object.is_empty() {
        array.into()
    } else {
        object.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn masked_punctuation_costs_nothing_and_a_masked_number_only_itself() {
        let message = |id: Value| json!({ "a": [{ "k": "x\": y", "v": id }, "text", [true]], "b": { "c": 2 } });
        let mut logged = format!("{:#}", message(1_424_299.into()));
        for secret in ["4242", "},", "{", "}", "[", "]"] {
            logged = logged.replace(secret, "***");
        }
        assert_eq!(parse(logged.as_bytes()), message(Value::Null));
    }
}
