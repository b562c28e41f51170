//! The demo's comment, as a pull request's page and as plain text.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::AUTHOR;
use crate::story::{AFTER, BEFORE, HIDDEN_HOST};

/// The comment's headline and its list, without their Markdown.
pub fn findings(comment: &str) -> String {
    let is_wanted = |line: &&str| line.starts_with("* ") || line.contains(" new finding");
    let marks = ["**", "`", "<code>", "</code>"];
    let plain = |line: &str| {
        marks
            .iter()
            .fold(format!("{line}\n"), |line, mark| line.replace(mark, ""))
    };
    comment.lines().filter(is_wanted).map(plain).collect()
}

fn coloured(diff: &str) -> Markup {
    let class = |line: &str| match line.chars().next() {
        Some('+') => "plus",
        Some('-') => "minus",
        Some('@') => "range",
        _ => "",
    };
    html! { pre .diff { @for line in diff.lines() { div .(class(line)) { (line) } } } }
}

/// GitHub takes a comment's HTML too, and colours its `diff` blocks.
fn as_on_github(comment: &str) -> Markup {
    let mut options = comrak::Options::default();
    options.render.r#unsafe = true;
    let markdown = |text| PreEscaped(comrak::markdown_to_html(text, &options));
    let mut parts = comment.split("```diff\n");
    html! {
        (markdown(parts.next().unwrap_or_default()))
        @for (diff, rest) in parts.filter_map(|part| part.split_once("\n```")) {
            (coloured(diff)) (markdown(rest))
        }
    }
}

/// `pages` is the path of Runprint's pages.
pub fn draw(comment: &str, diff: &str, pages: &str) -> String {
    let title = format!("Bump chart-kit from {BEFORE} to {AFTER}");
    let hunk = &diff[diff.find("@@").unwrap_or(0)..];
    let report = comment
        .split('"')
        .find(|part| part.contains("/public/runs/"));
    let report = report.unwrap_or_default().replace("&amp;", "&");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            title { (title) }
            style { (PreEscaped(include_str!("pull_page.css"))) }
            nav {
                b { "Runprint's demo." } " This page stands in for GitHub. From here, open "
                a #report href=(report) { "the job's report" } ", "
                a #search href={ (pages) "/search?destination=" (HIDDEN_HOST) } { "a search for the new host" } ", "
                a #alerts href={ (pages) "/alerts" } { "the nightly run's alert" } " or "
                a #walkthrough href={ (pages) "/repos/acme/shop/pulls/1/walkthrough" } { "the author's walkthrough" } "."
            }
            main {
                h1 { (title) " " span { "#1" } }
                article { header { b { (AUTHOR) } " changed " code { "package.json" } } (coloured(hunk)) }
                article #comment { header { b { "runprint" } " " small { "bot" } " commented" } section { (as_on_github(comment)) } }
            }
        }
    };
    page.into_string()
}
