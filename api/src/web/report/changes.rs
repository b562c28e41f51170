//! What changed, which comes first.

use maud::{Markup, html};
use runprint_review::report::{Kind, Row};

use super::{Sheet, facts::Facts, load::Comparison, permalink};
use crate::web::{Text, text::counted};

/// Of added chains, and of removed ones.
const MAX_SHOWN: usize = 100;

impl Sheet<'_> {
    pub(super) fn changes(&self) -> Markup {
        let (added, removed) = (&self.report.added, &self.report.removed);
        let is_changed = !added.is_empty() || !removed.is_empty();
        html! {
            section #changes aria-labelledby="changes-title" {
                h2 #changes-title {
                    "What changed"
                    @if is_changed {
                        " " span .delta {
                            span .plus { "+" (added.len()) } " " span .minus { "−" (removed.len()) }
                        }
                    }
                }
                div .card {
                    p .basis { (self.basis(is_changed)) }
                    @if !self.gaps.is_empty() {
                        p .basis.warn {
                            "This record is " a href="#gaps" { "incomplete" }
                            ", so it may lack a change."
                            @if !removed.is_empty() { " What seems removed may only have gone unseen." }
                        }
                    }
                    (self.chains(added, "added", "All are marked in the tree below."))
                    (self.chains(removed, "removed", "The earlier record has them all."))
                }
            }
        }
    }

    fn basis(&self, is_changed: bool) -> Markup {
        let reached = self.report.rows.iter();
        let reached = reached.filter(|row| !row.substrate && row.kind != Kind::Lookup);
        let reached: std::collections::HashSet<_> = reached.map(Row::destination).collect();
        let (title, why) = match &self.loaded.comparison {
            Comparison::With { commit, baseline } => {
                let run_id = baseline.run.as_ref().map_or(0, |run| run.run_id);
                let link = permalink(self.site, run_id, &baseline.id);
                let record = html! { "Compared with " a #baseline href=(link) { "the same job" } " at " (self.commit(commit)) "." };
                let is_unchanged = !is_changed && self.gaps.is_empty();
                (is_unchanged.then_some("No change."), record)
            }
            Comparison::NewJob => (
                Some("A new job."),
                html! { "It has no earlier record, so all that it reached counts as added." },
            ),
            other => (
                Some("Not compared."),
                html! { @match other {
                    Comparison::FirstRecord => "There is no earlier record to compare with.",
                    Comparison::Replaced => "A later attempt has taken this record's place in the review.",
                    Comparison::BaselineGone => "The record that it was compared with is gone or incomplete.",
                    _ => "Only the jobs of a pull request's head are compared.",
                } },
            ),
        };
        html! {
            @if let Some(title) = title { strong { (title) } " " }
            (why) " The record shows the workload reaching " (counted(reached.len(), "destination")) "."
        }
    }

    fn chains(&self, rows: &[Row], class: &str, where_else: &str) -> Markup {
        let mut rows: Vec<_> = rows.iter().collect();
        rows.sort_by_key(|row| !row.is_metadata());
        html! {
            @if !rows.is_empty() {
                ul .chains {
                    @for row in rows.iter().take(MAX_SHOWN) {
                        @let facts = Facts::of(self, row);
                        li .change.(class) {
                            div .line { (facts.title()) (self.history_link(row)) }
                            div .path {
                                @for step in &row.steps { span .step { (Text(step)) } " " }
                                span .processes {
                                    @for process in row.job_path() { span { (Text(process.name)) } " " }
                                }
                            }
                            (facts.details())
                        }
                    }
                }
                @if rows.len() > MAX_SHOWN {
                    p .basis { (counted(rows.len() - MAX_SHOWN, &format!("more {class} chain"))) ". " (where_else) }
                }
            }
        }
    }
}
