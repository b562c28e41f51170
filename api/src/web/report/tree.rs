//! The full tree, with the box that filters it.

use maud::{Markup, html};
use runprint_model::job::JobName;
use runprint_render::report::Row;

use super::{
    Sheet,
    filter::{Filter, MARKS},
    row_text::RowText,
};
use crate::web::{Text, text::counted};

const MAX_ROWS: usize = 10_000;
/// Of a tree with more rows, a browser lays out only those in sight.
const LONG_TREE: usize = 200;
/// Below this many forks, the rest of each ancestry stands on one line.
const MAX_NESTING: usize = 12;
struct Leaf<'r, 'a> {
    row: &'r Row<'a>,
    text: RowText,
    is_shown: bool,
}

impl<'a> Sheet<'a> {
    fn is_long(&self) -> bool {
        self.report.rows.len() > LONG_TREE
    }

    /// A tree that fits has the rows that the filter hides too, so that typing can bring them back.
    fn leaves<'r>(
        &self,
        rows: impl Iterator<Item = &'r Row<'a>>,
        filter: &Filter,
        fits: bool,
    ) -> Vec<Leaf<'r, 'a>> {
        let leaves = rows.take_while(|_| self.wanted.is_still()).map(|row| {
            let text = RowText::of(self, row);
            let is_shown = filter.admits(row, &text);
            Leaf {
                row,
                text,
                is_shown,
            }
        });
        leaves
            .filter(|leaf| fits || leaf.is_shown)
            .take(MAX_ROWS + 1)
            .collect()
    }

    pub(super) fn tree(&self, name: &JobName, filter: &Filter) -> Markup {
        let total = self.report.rows.len();
        let removed = self.report.removed.iter();
        let mut removed: Vec<_> = removed.filter(|row| row.kind().has_object()).collect();
        if total + removed.len() == 0 {
            return html! { section #tree { p .card.empty { "No outbound destination was recorded." } } };
        }
        removed.sort_by(|a, b| a.path.cmp(&b.path));
        let fits = total + removed.len() <= MAX_ROWS;
        let mut parts = [
            self.leaves(self.report.rows.iter(), filter, fits),
            self.leaves(removed.into_iter(), filter, fits),
        ];
        let is_cut = parts.iter().any(|leaves| leaves.len() > MAX_ROWS);
        for leaves in &mut parts {
            leaves.truncate(MAX_ROWS);
        }
        let [shown, gone] = parts
            .each_ref()
            .map(|it| it.iter().filter(|it| it.is_shown).count());
        let route = format!("/public/runs/{}#tree", self.run.run_id);
        let all = self
            .permalink(self.run.run_id, &self.profile.id)
            .unwrap_or_default();
        html! {
            section #tree aria-labelledby="tree-title" data-whole[fits] data-marks=(MARKS.join(" ")) {
                h2 #tree-title { "Every connection and access" }
                div .card {
                    form .filter role="search" action=[self.site.map(|it| it.path(&route))] {
                        input type="hidden" name="profile" value=(self.profile.id);
                        input #filter type="search" name="filter" value=(filter.typed) maxlength="200"
                            aria-label="Filter the tree" placeholder="Host, process, step, package, port…"
                            autocomplete="off" autocapitalize="none" spellcheck="false";
                        @if self.site.is_some() { button .button { "Filter" } }
                        p #shown .muted role="status" data-all=(counted(total, "row")) {
                            @if gone > 0 {
                                (gone) " removed"
                            } @else {
                                @if is_cut || !filter.is_empty() { (shown) " of " }
                                (counted(total, "row"))
                            }
                        }
                        a #show-all .small hidden[filter.is_empty()]
                            href={ (all) "#tree" } { "Show all" }
                        @if !self.gaps.is_empty() {
                            p #may-lack .warn { "This record is " a href="#gaps" { "incomplete" } ": the job may have reached more." }
                        }
                    }
                    @if is_cut {
                        p .notice.warn { "The tree ends after " (counted(MAX_ROWS, "row")) ". The filter and the JSON reach them all." }
                    }
                    div .tree.long[self.is_long()] {
                        p .root { (Text(&name.label())) " · job" }
                        @for leaves in &parts { (self.branches(leaves, 0, 0)) }
                    }
                    p .legend {
                        strong { "Bold" } " is what the job started and " em { "italic" } " the runner; neither says what to trust. "
                        @if parts[0].iter().any(|leaf| leaf.row.is_claimed()) {
                            span .badge.warn { "claimed" } " is a name that the job gave, and no DNS answer backs. "
                        }
                        span .badge { "background" } " is the runner's and the host's own traffic, which never blocks a merge."
                    }
                }
            }
        }
    }

    /// `leaves` have the same first `level` processes.
    fn branches(&self, leaves: &[Leaf], level: usize, nesting: usize) -> Markup {
        let together = |Leaf { row: a, .. }: &Leaf, Leaf { row: b, .. }: &Leaf| {
            if nesting < MAX_NESTING {
                a.path.get(level) == b.path.get(level)
            } else {
                a.path == b.path
            }
        };
        html! {
            ul {
                @for group in leaves.chunk_by(together) {
                    @if group[0].row.path.len() == level {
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
        let (first, last) = (leaves[0].row, leaves[leaves.len() - 1].row);
        let shared = first.path.iter().zip(&last.path).skip(level + 1);
        let shared = shared
            .take_while(|(a, b)| a == b && !a.begins_step())
            .count();
        let end = level + 1 + shared;
        let bold_from = leaves
            .iter()
            .map(|Leaf { row, .. }| row.path.len().saturating_sub(row.attributed()));
        let bold_from = bold_from.min().unwrap_or(end);
        html! {
            li .branch hidden[!leaves.iter().any(|leaf| leaf.is_shown)] {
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

    fn leaf(
        &self,
        Leaf {
            row,
            text,
            is_shown,
        }: &Leaf,
    ) -> Markup {
        let is_quiet = row.is_substrate() || !(row.kind().is_contact() || row.kind().is_access());
        html! {
            li .leaf.added[row.is_added()].quiet[is_quiet] hidden[!is_shown] {
                div .line { (text.title()) (self.history_link(row)) }
                (text.details(self.is_long()))
            }
        }
    }
}
