//! Colours for code, as a few classes, so that the page needs no inline style.

use std::{sync::LazyLock, time::Instant};

use maud::{Markup, html};
use runprint_model::text::visible;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// A longer line is minified or data, and may take a grammar very long.
const MAX_LINE_BYTES: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first that fits a scope counts. No class means the plain colour.
static CLASSES: LazyLock<Vec<(Scope, Option<&str>)>> = LazyLock::new(|| {
    let classes = [
        ("comment", Some("c")),
        ("string", Some("s")),
        ("constant", Some("n")),
        ("keyword.operator", None),
        ("keyword", Some("k")),
        ("storage", Some("k")),
        ("variable.language", Some("k")),
        ("entity.name.function", Some("f")),
        ("variable.function", Some("f")),
        ("support.function", Some("f")),
        ("support.macro", Some("f")),
        ("markup.heading", Some("f")),
        ("markup.raw", Some("s")),
        ("entity", Some("t")),
        ("support", Some("t")),
    ];
    let scope = |name| Scope::new(name).expect("a valid scope");
    classes
        .into_iter()
        .map(|(name, class)| (scope(name), class))
        .collect()
});

/// Unpacks the grammars, so that this is not counted against a page's time.
pub fn load() {
    LazyLock::force(&SYNTAXES);
}

/// The notices that the grammars' licences ask for, as Markdown.
pub fn grammar_notices() -> String {
    two_face::acknowledgement::listing().to_md()
}

/// Takes the lines of one stretch of a file in turn.
pub struct Highlighter {
    /// `None` for an unknown language, and after any trouble.
    state: Option<(ParseState, ScopeStack)>,
    until: Instant,
}

impl Highlighter {
    pub fn new(path: &str, until: Instant) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let extension = name.rsplit('.').next().unwrap_or(name);
        let syntax = [name, extension]
            .into_iter()
            .find_map(|it| SYNTAXES.find_syntax_by_extension(it));
        let state = syntax.map(|syntax| (ParseState::new(syntax), ScopeStack::new()));
        Self { state, until }
    }

    pub fn line(&mut self, line: &str) -> Markup {
        let (text, has_return) = line
            .strip_suffix('\r')
            .map_or((line, false), |text| (text, true));
        let spans = self.spans(text).unwrap_or_else(|| {
            self.state = None;
            vec![(None, text.len())]
        });
        let starts = [0].into_iter().chain(spans.iter().map(|(_, end)| *end));
        html! {
            @for (start, (class, end)) in starts.zip(&spans) {
                @match class {
                    Some(class) => span class=(class) { (inert(&text[start..*end])) },
                    None => (inert(&text[start..*end])),
                }
            }
            @if has_return { span .return title="carriage return" { "␍" } }
        }
    }

    /// Each span's class and end.
    fn spans(&mut self, text: &str) -> Option<Vec<(Option<&'static str>, usize)>> {
        let is_worth_it = text.len() <= MAX_LINE_BYTES && Instant::now() < self.until;
        let (parser, stack) = self.state.as_mut().filter(|_| is_worth_it)?;
        let changes = parser.parse_line(&format!("{text}\n"), &SYNTAXES).ok()?;
        let mut spans: Vec<(Option<&str>, usize)> = Vec::new();
        let mut reach = |stack: &ScopeStack, end: usize| {
            let (class, end) = (class_of(stack), end.min(text.len()));
            match spans.last_mut() {
                Some(last) if end <= last.1 => {}
                Some(last) if last.0 == class => last.1 = end,
                None if end == 0 => {}
                _ => spans.push((class, end)),
            }
        };
        for (at, change) in &changes {
            reach(stack, *at);
            stack.apply(change).ok()?;
        }
        reach(stack, text.len());
        Some(spans)
    }
}

fn class_of(stack: &ScopeStack) -> Option<&'static str> {
    let mut scopes = stack.as_slice().iter().rev();
    let known = scopes.find_map(|scope| {
        CLASSES
            .iter()
            .find(|(prefix, _)| prefix.is_prefix_of(*scope))
    });
    known?.1
}

/// Code must read as it compiles, so whatever is invisible or reorders text is spelled out.
fn inert(text: &str) -> Markup {
    if text
        .bytes()
        .all(|byte| byte == b'\t' || (b' '..=b'~').contains(&byte))
    {
        return html! { (text) };
    }
    html! {
        @for character in text.chars().map(String::from) {
            @let shown = visible(&character);
            @if shown == character || character == "\t" { (character) } @else { span .unseen { (shown) } }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn lines(path: &str, lines: &[&str]) -> Vec<String> {
        let mut highlighter = Highlighter::new(path, Instant::now() + Duration::from_hours(1));
        lines.iter().map(|line| highlighter.line(line).0).collect()
    }

    #[test]
    fn code_is_coloured_across_lines_and_stays_text() {
        assert_eq!(
            lines(
                "src/a.ts",
                &["return \"<b>\"; /*", "\t</script>\u{202e}", "*/ x\r"]
            ),
            [
                r#"<span class="k">return</span> <span class="s">&quot;&lt;b&gt;&quot;</span>; <span class="c">/*</span>"#,
                "<span class=\"c\">\t&lt;/script&gt;<span class=\"unseen\">\\u{202e}</span></span>",
                r#"<span class="c">*/</span> x<span class="return" title="carriage return">␍</span>"#,
            ]
        );
    }

    #[test]
    fn what_cannot_be_coloured_is_shown_whole() {
        let long = "let a = 1;".repeat(200);
        assert_eq!(lines("a.rs", &[&long, "let b"]), [&long, "let b"]);
        assert_eq!(lines("a.unknown", &["<é>", ""]), ["&lt;é&gt;", ""]);
        assert_eq!(
            Highlighter::new("a.rs", Instant::now()).line("let a").0,
            "let a"
        );
    }
}
