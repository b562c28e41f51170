//! Anybody's Markdown as HTML that can run nothing and fetch nothing.

use comrak::{Arena, Options, nodes::NodeValue};
use maud::{Markup, PreEscaped, html};
use runprint_model::text::visible;

use crate::web::Text;

/// Raw HTML is shown as text, an image becomes a link, and a link leads only to the web, to
/// mail or within the page.
pub fn markdown(source: &str) -> Markup {
    render(source, Options::default())
}

/// As on GitHub, a comment's line breaks stay.
pub fn comment_markdown(source: &str) -> Markup {
    let mut options = Options::default();
    options.render.hardbreaks = true;
    render(source, options)
}

/// One line, in which only backticks mean anything.
pub fn phrase(text: &str) -> Markup {
    let parts: Vec<_> = text.split('`').collect();
    if parts.len() % 2 == 0 {
        return html! { (Text(text)) };
    }
    html! {
        @for (index, part) in parts.into_iter().enumerate() {
            @if index % 2 == 1 { code { (Text(part)) } } @else { (Text(part)) }
        }
    }
}

fn render(source: &str, mut options: Options) -> Markup {
    options.render.escape = true;
    options.extension.autolink = true;
    options.extension.strikethrough = true;
    options.extension.table = most_cells(source) <= 4 * source.len();
    let arena = Arena::new();
    let root = comrak::parse_document(&arena, source, &options);
    for node in root.descendants().collect::<Vec<_>>() {
        let mut data = node.data_mut();
        if let NodeValue::Image(link) = &data.value {
            data.value = NodeValue::Link(link.clone());
        }
        match &mut data.value {
            // Below the page's own.
            NodeValue::Heading(heading) => heading.level = (heading.level + 3).min(6),
            NodeValue::Link(link) if !is_harmless(&link.url) => {
                drop(data);
                for child in node.children().collect::<Vec<_>>() {
                    node.insert_before(child);
                }
                node.detach();
            }
            _ => {}
        }
    }
    let mut rendered = String::new();
    comrak::format_html(root, &options, &mut rendered).expect("a string takes any text");
    // Afterwards, since an entity can spell such a character too.
    let spelled = rendered.split_inclusive(['\n', '\t']).map(|piece| {
        let text = piece.trim_end_matches(['\n', '\t']);
        visible(text) + &piece[text.len()..]
    });
    html! { div .prose { (PreEscaped(spelled.collect::<String>())) } }
}

/// Short rows are filled up to the header's width, so a few kilobytes could make a million cells.
fn most_cells(source: &str) -> usize {
    let lines = || source.split(['\n', '\r']);
    let widest = lines().map(|line| line.matches('|').count()).max();
    widest.unwrap_or_default() * lines().count()
}

fn is_harmless(url: &str) -> bool {
    let starts = |start: &&str| {
        url.get(..start.len())
            .is_some_and(|it| it.eq_ignore_ascii_case(start))
    };
    ["https://", "http://", "mailto:", "#"].iter().any(starts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_it_can_run_or_fetch() {
        for (source, expected) in [
            (
                "**a** `<b>`",
                "<p><strong>a</strong> <code>&lt;b&gt;</code></p>",
            ),
            ("<script>x()</script>", "&lt;script&gt;x()&lt;/script&gt;"),
            (
                "a <img src=x onerror=y>",
                "<p>a &lt;img src=x onerror=y&gt;</p>",
            ),
            (
                "[*a*](JavaScript:x) [b](data:text/html,x) [c](//a.test)",
                "<p><em>a</em> b c</p>",
            ),
            ("[a](java&#115;cript:x) <vbscript:x>", "<p>a vbscript:x</p>"),
            (
                "![a](https://a.test/p.png)",
                r#"<p><a href="https://a.test/p.png">a</a></p>"#,
            ),
            (
                r#"[a](https://a.test/"x "\" y")"#,
                r#"<p><a href="https://a.test/%22x" title="&quot; y">a</a></p>"#,
            ),
            ("# a&#x202e;b", "<h4>a\\u{202e}b</h4>"),
        ] {
            assert_eq!(
                markdown(source).0,
                format!("<div class=\"prose\">{expected}\n</div>")
            );
        }
    }

    #[test]
    fn a_table_is_drawn_unless_it_would_dwarf_its_text() {
        assert!(markdown("a|b\n-|-\n1|2").0.contains("<td>2</td>"));
        let wide = format!(
            "{}\n{}\n{}",
            "a|".repeat(1000),
            "-|".repeat(1000),
            "x\n".repeat(500)
        );
        assert!(markdown(&wide).0.len() < 2 * wide.len());
    }

    #[test]
    fn the_deepest_text_that_fits_is_rendered() {
        for start in [">", "*a ", "[", "- "] {
            assert!(
                markdown(&(start.repeat(20_000 / start.len()) + "z"))
                    .0
                    .contains('z')
            );
        }
    }
}
