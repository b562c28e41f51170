//! What changed, which comes first.

use std::{collections::HashSet, time::Duration};

use maud::{Markup, html};
use runprint_model::v1::Occurrence;
use runprint_review::{
    report::{Kind, Mark, Row},
    search::Criteria,
};
use runprint_store::search::{Repositories, Scope};
use tokio::{
    runtime::Handle,
    time::{Instant, timeout_at},
};

use super::{Sheet, facts::Facts, load::Comparison, permalink};
use crate::web::{
    Text,
    browse::occurrence,
    text::{counted, milliseconds},
};

/// Of added chains, and of removed ones.
const MAX_OPEN: usize = 8;
const MAX_FOLDED: usize = 200;
/// With more, a destination's history is left to its own page.
const MAX_SIGHTINGS: u32 = 50;
const HISTORY_PATIENCE: Duration = Duration::from_secs(10);

impl Sheet<'_> {
    pub(super) fn changes(&self) -> Markup {
        let (added, removed) = (&self.report.added, &self.report.removed);
        let is_changed = !added.is_empty() || !removed.is_empty();
        let is_compared = matches!(
            self.loaded.comparison,
            Comparison::With { .. } | Comparison::NewJob
        );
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
                    @if is_compared && !self.gaps.is_empty() {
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
        let reached: HashSet<_> = reached.map(Row::destination).collect();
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
                    Comparison::Purged => "This record was purged.",
                    _ => "Only the jobs of a pull request's head are compared.",
                } },
            ),
        };
        html! {
            @if let Some(title) = title { strong { (title) } " " }
            (why) " " span .muted { "The workload has " (counted(reached.len(), "recorded destination")) "." }
        }
    }

    fn chains(&self, rows: &[Row], class: &str, where_else: &str) -> Markup {
        let mut rows: Vec<_> = rows.iter().collect();
        rows.sort_by_key(|row| !row.is_metadata());
        let deadline = Instant::now() + HISTORY_PATIENCE;
        let (open, folded) = rows.split_at(rows.len().min(MAX_OPEN));
        html! {
            ul .chains {
                @for row in open {
                    @let first = (row.mark == Mark::Added).then(|| self.first_seen(row, deadline)).flatten();
                    (self.change(row, class, first.as_ref()))
                }
            }
            @if !folded.is_empty() {
                details {
                    summary .basis { (counted(folded.len(), &format!("more {class} chain"))) }
                    ul .chains { @for row in folded.iter().take(MAX_FOLDED) { (self.change(row, class, None)) } }
                    @if folded.len() > MAX_FOLDED { p .basis { "The list ends here. " (where_else) } }
                }
            }
        }
    }

    fn change(&self, row: &Row, class: &str, first: Option<&Occurrence>) -> Markup {
        let facts = Facts::of(self, row);
        html! {
            li .change.(class) {
                div .line { (facts.title()) (self.history_link(row)) }
                div .path {
                    @for step in &row.steps { span .step { (Text(step)) } " " }
                    span .processes { @for process in row.job_path() { span { (Text(&process.shown())) } " " } }
                }
                (facts.details())
                @if let Some(first) = first {
                    p .seen {
                        @if first.commit_sha == self.run.commit_sha {
                            "First seen in this repository at this commit."
                        } @else {
                            "First seen in this repository " (occurrence(self.site, first)) "."
                        }
                    }
                }
            }
        }
    }

    /// It blocks, as all drawing may. The report does without it if the store fails or is slow.
    fn first_seen(&self, row: &Row, deadline: Instant) -> Option<Occurrence> {
        let repo = self.history_of(row)?;
        let scope = Scope {
            repositories: Repositories::Ids(vec![repo.id.clone()]),
            confirmed_only: self.is_public(),
            ..Scope::default()
        };
        let criteria = Criteria::destination(&row.destination()).ok()?;
        // A job can make a name look like a pattern.
        if criteria.destination.as_ref()?.to_string() != row.destination() {
            return None;
        }
        let search = self
            .site
            .store()
            .search(&scope, &criteria, None, MAX_SIGHTINGS);
        let found = Handle::current()
            .block_on(timeout_at(deadline, search))
            .ok()?
            .ok();
        let whole = found.filter(|page| page.next.is_none())?.items.into_iter();
        let firsts = whole.filter_map(|sighting| sighting.first_seen);
        firsts.min_by_key(|first| milliseconds(first.time))
    }
}
