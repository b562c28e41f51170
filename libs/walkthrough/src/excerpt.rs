//! Finds the code that a proof points at. It goes by words and indentation, and so works,
//! roughly, for any language.

use crate::{limits, model::Excerpt};

/// Words that stand before the name where a test is defined.
const DEFINERS: [&str; 16] = [
    "fn",
    "func",
    "def",
    "function",
    "it",
    "test",
    "describe",
    "void",
    "fun",
    "class",
    "sub",
    "Run",
    "TEST",
    "TEST_F",
    "TEST_CASE",
    "Scenario",
];

/// Lines `first` to `last`, counted from 1.
pub(crate) fn lines(path: &str, text: &str, first: usize, last: usize) -> Excerpt {
    let mut wanted = text.lines().take(last).skip(first - 1);
    let mut kept = String::new();
    for line in wanted.by_ref().take(limits::EXCERPT_LINES) {
        kept.extend([line, "\n"]);
    }
    let cut = wanted.next().is_some() || kept.len() > limits::EXCERPT_BYTES;
    kept.truncate(kept.floor_char_boundary(limits::EXCERPT_BYTES));
    Excerpt {
        path: path.to_owned(),
        first_line: first.try_into().unwrap_or(u32::MAX),
        text: kept,
        cut,
    }
}

/// The names to look for, best first: `Suite::case[x]` is also `case[x]` and `case`, and
/// Go's `TestA/b` is also `TestA`.
fn spellings(name: &str) -> impl Iterator<Item = &str> {
    let last = name.rsplit("::").next().unwrap_or(name);
    let bare = last.split(['[', '/']).next().unwrap_or(last);
    let member = bare.rsplit(['.', '#']).next().unwrap_or(bare);
    [name, last, bare, member]
        .into_iter()
        .filter(|it| !it.is_empty())
}

/// What every spelling has in it.
pub(crate) fn stem(name: &str) -> &str {
    spellings(name).last().unwrap_or(name)
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The text before the name, if the line has it as a whole word.
fn before<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let mut places = line.match_indices(name).map(|(at, _)| line.split_at(at));
    let whole = |(before, rest): &(&str, &str)| {
        !before.ends_with(is_word) && !rest[name.len()..].starts_with(is_word)
    };
    places.find(whole).map(|(before, _)| before)
}

fn defines_exactly(line: &str, name: &str) -> bool {
    let words = before(line, name).map(|before| before.split(|c| !is_word(c)));
    words.is_some_and(|mut words| words.any(|word| DEFINERS.contains(&word)))
}

pub(crate) fn defines(line: &str, name: &str) -> bool {
    spellings(name).any(|name| defines_exactly(line, name))
}

/// The test's definition, with the attributes above it.
pub(crate) fn test(path: &str, text: &str, name: &str) -> Option<Excerpt> {
    let all: Vec<_> = text.lines().collect();
    let find = |is_it: fn(&str, &str) -> bool| {
        spellings(name).find_map(|name| all.iter().position(|line| is_it(line, name)))
    };
    let start =
        find(defines_exactly).or_else(|| find(|line, name| before(line, name).is_some()))?;
    let is_attribute = |line: &&&str| {
        let line = line.trim_start();
        ["#[", "@", "///", "[Test", "[Fact"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let attributes = all[..start].iter().rev().take_while(is_attribute).count();
    Some(lines(
        path,
        text,
        start - attributes + 1,
        end_of(&all, start) + 1,
    ))
}

fn end_of(all: &[&str], start: usize) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut end = start;
    for (at, line) in all.iter().enumerate().skip(start + 1) {
        let word = line.trim();
        if word.is_empty() {
            continue;
        }
        let closes = word.starts_with([')', '}', ']']) || word == "end";
        let opens = word == "{" || (closes && word.ends_with(['{', ':', '(']));
        if indent(line) > indent(all[start]) || opens {
            end = at;
            continue;
        }
        return if closes && indent(line) == indent(all[start]) {
            at
        } else {
            end
        };
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_found_whole_in_each_style() {
        for (name, above, body, below) in [
            (
                "tests::b",
                "both!(b);\nfn ab() {}\n",
                "#[test]\nfn b(\n    x: u8,\n) {\n\n    y();\n}\n",
                "fn c() {}\n",
            ),
            (
                "A::test_b[1]",
                "class A:\n",
                "  @each(1)\n  def test_b(x):\n    assert x\n",
                "\n  def c(): pass\n",
            ),
            (
                "TestB/empty",
                "// TestB is.\n",
                "func TestB(t *T) {\n\tt.Fail()\n}\n",
                "\n",
            ),
            (
                "adds up",
                "describe('x', () => {\n",
                "  it('adds up', () => {\n    f();\n  });\n",
                "});\n",
            ),
            (
                "A.B",
                "class A\n{\n",
                "  [Fact]\n  void B()\n  {\n    F();\n  }\n",
                "}\n",
            ),
            ("b", "mod m {\n", "  fn b() {}\n", "}\n"),
        ] {
            let found = test("f", &[above, body, below].concat(), name).unwrap();
            let first = above.lines().count() + 1;
            assert_eq!((&*found.text, found.first_line as usize), (body, first));
        }
        assert_eq!(test("f", "fn abc() {}", "b"), None);
    }

    #[test]
    fn a_long_excerpt_says_that_it_is_cut() {
        let long = "é\n".repeat(300);
        assert!(!lines("f", &long, 2, 201).cut);
        assert!(lines("f", &long, 2, 202).cut);
        let wide = lines("f", &"→".repeat(9000), 1, 1);
        assert!(wide.cut && wide.text.len() <= limits::EXCERPT_BYTES);
    }
}
