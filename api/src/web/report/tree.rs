//! The full tree, and its filter. `report.js` matches rows in the same way while one types.

use maud::{Markup, html};
use runprint_model::{job::JobName, text::visible};
use runprint_render::report::{Process, Row};

use super::{Sheet, permalink, row_text::RowText};
use crate::web::{Failure, Text, text::counted};

const MAX_ROWS: usize = 10_000;
/// Below this many forks, the rest of each ancestry stands on one line.
const MAX_NESTING: usize = 12;
const MAX_FILTER_BYTES: usize = 500;

/// A row matches if each word is somewhere in it or in the processes above it.
pub struct Filter {
    typed: String,
    words: Vec<String>,
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace("[.]", ".")
}

impl Filter {
    pub fn new(typed: &str) -> Result<Self, Failure> {
        if typed.len() > MAX_FILTER_BYTES {
            let why = format!("A filter has at most {MAX_FILTER_BYTES} bytes.");
            return Err(Failure::BadRequest(why));
        }
        let typed = visible(typed.trim());
        let words = typed.split_whitespace().map(plain).collect();
        Ok(Self { typed, words })
    }

    fn admits(&self, row: &Row, text: &RowText) -> bool {
        if self.words.is_empty() {
            return true;
        }
        let above = row.path.iter().map(Process::shown);
        let above = above.chain(row.steps());
        let all: Vec<_> = above.chain(text.words().map(Into::into)).collect();
        let all = plain(&visible(&all.join(" ")));
        self.words.iter().all(|word| all.contains(word))
    }
}

type Leaf<'r, 'a> = (&'r Row<'a>, RowText);

impl Sheet<'_> {
    pub(super) fn tree(&self, name: &JobName, filter: &Filter) -> Markup {
        let total = self.report.rows.len();
        if total == 0 {
            return html! { section #tree { p .card.empty { "No outbound destination was recorded." } } };
        }
        let leaves = self
            .report
            .rows
            .iter()
            .map(|row| (row, RowText::of(self, row)));
        let mut leaves = leaves.filter(|(row, text)| filter.admits(row, text));
        let shown: Vec<_> = leaves.by_ref().take(MAX_ROWS).collect();
        let is_cut = leaves.next().is_some();
        let is_whole = !is_cut && filter.words.is_empty();
        let route = self
            .site
            .path(&format!("/public/runs/{}#tree", self.run.run_id));
        html! {
            section #tree aria-labelledby="tree-title" data-whole[is_whole] {
                h2 #tree-title { "Every connection" }
                div .card {
                    form .filter role="search" action=(route) {
                        input type="hidden" name="profile" value=(self.profile.id);
                        input #filter type="search" name="filter" value=(filter.typed) maxlength="200"
                            aria-label="Filter the tree" placeholder="Host, process, step, package, port…"
                            autocomplete="off" autocapitalize="none" spellcheck="false";
                        button .button { "Filter" }
                        p #shown .muted role="status" {
                            @if !is_whole { (shown.len()) " of " }
                            (counted(total, "row"))
                            @if !filter.words.is_empty() {
                                " · " a href={ (permalink(self.site, self.run.run_id, &self.profile.id)) "#tree" } { "Show all" }
                            }
                        }
                    }
                    @if is_cut {
                        p .notice.warn { "The tree ends after " (counted(MAX_ROWS, "row")) ". The filter and the JSON reach them all." }
                    }
                    div .tree {
                        p .root { (Text(&name.label())) " · job" }
                        (self.branches(&shown, 0, 0))
                    }
                    p .legend {
                        strong { "Bold" } " is the workload and " em { "italic" } " the runner; neither says what to trust. "
                        @if shown.iter().any(|(row, _)| row.is_claimed()) {
                            span .badge.warn { "claimed" } " is a name that only the job vouches for. "
                        }
                        span .badge { "substrate" } " is the runner's and the host's own traffic, which holds no merge."
                    }
                }
            }
        }
    }

    /// `leaves` have the same first `level` processes.
    fn branches(&self, leaves: &[Leaf], level: usize, nesting: usize) -> Markup {
        let together = |(a, _): &Leaf, (b, _): &Leaf| {
            if nesting < MAX_NESTING {
                a.path.get(level) == b.path.get(level)
            } else {
                a.path == b.path
            }
        };
        html! {
            ul {
                @for group in leaves.chunk_by(together) {
                    @if group[0].0.path.len() == level {
                        @for leaf in group { (self.leaf(leaf)) }
                    } @else {
                        (self.branch(group, level, nesting))
                    }
                }
            }
        }
    }

    /// A run of only children shares a line, but a step begins one.
    fn branch(&self, leaves: &[Leaf], level: usize, nesting: usize) -> Markup {
        let (first, last) = (leaves[0].0, leaves[leaves.len() - 1].0);
        let shared = first.path.iter().zip(&last.path).skip(level + 1);
        let shared = shared
            .take_while(|(a, b)| a == b && !a.begins_step())
            .count();
        let end = level + 1 + shared;
        let bold_from = leaves
            .iter()
            .map(|(row, _)| row.path.len().saturating_sub(row.attributed()));
        let bold_from = bold_from.min().unwrap_or(end);
        html! {
            li .branch {
                details open {
                    summary data-words {
                        @if first.path[level].begins_step() {
                            @for step in &first.steps() { span .step { (Text(step)) } " " }
                        }
                        span .processes {
                            @for (at, process) in (level..).zip(&first.path[level..end]) {
                                @if at >= bold_from { b { (Text(&process.shown())) } } @else { i { (Text(&process.shown())) } }
                                " "
                            }
                        }
                    }
                    (self.branches(leaves, end, nesting + 1))
                }
            }
        }
    }

    fn leaf(&self, (row, text): &Leaf) -> Markup {
        let is_quiet = row.is_substrate() || !row.kind().is_contact();
        html! {
            li .leaf.added[row.is_added()].quiet[is_quiet] {
                div .line { (text.title()) (self.history_link(row)) }
                (text.details())
            }
        }
    }
}
