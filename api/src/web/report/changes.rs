//! What changed, which comes first.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use maud::{Markup, html};
use runprint_model::{capture::sensor_names, destination::Destination, v1::Occurrence};
use runprint_render::report::Row;
use runprint_store::search::{Repositories, Scope};
use tokio::{runtime::Handle, time::timeout};

use super::{Sheet, row_text::RowText};
use crate::web::{Text, browse::occurrence, text::counted};

/// Of added chains, and of removed ones.
const MAX_OPEN: usize = 8;
const MAX_FOLDED: usize = 200;
const HISTORY_PATIENCE: Duration = Duration::from_secs(10);

impl Sheet<'_> {
    pub(super) fn changes(&self) -> Markup {
        let (added, removed) = (&self.report.added, &self.report.removed);
        let of_workload = added.iter().filter(|row| !row.is_substrate()).count();
        let is_changed =
            !added.is_empty() || !self.report.unaccepted.is_empty() || !removed.is_empty();
        html! {
            section #changes aria-labelledby="changes-title" {
                h2 #changes-title {
                    "What changed"
                    @if is_changed {
                        " " span .delta {
                            span .plus { "+" (of_workload) } " " span .minus { "−" (removed.len()) }
                        }
                    }
                }
                div .card {
                    p .basis { (self.basis(is_changed)) }
                    @if self.loaded.is_compared() && !self.gaps.is_empty() {
                        p .basis.warn {
                            "This record is " a href="#gaps" { "incomplete" }
                            ", so it may lack a change."
                            @if !removed.is_empty() { " What seems removed may only have gone unseen." }
                        }
                    }
                    @if !self.report.uncompared.is_empty() {
                        p .basis.warn { "Only one side watched " (sensor_names(self.report.uncompared.clone())) ", so those are not compared." }
                    }
                    (self.chains(added, "added", "All are marked in the tree below."))
                    (self.chains(&self.report.unaccepted, "unaccepted", "All are marked in the tree below."))
                    (self.chains(removed, "removed", "The earlier record has them all."))
                }
            }
        }
    }

    fn basis(&self, is_changed: bool) -> Markup {
        let reached = self.report.rows.iter();
        let reached = reached.filter(|row| !row.is_substrate() && row.kind().is_contact());
        let reached: HashSet<_> = reached.map(|row| row.destination()).collect();
        let (loaded, base) = (self.loaded, &self.loaded.job.base);
        let (title, why) = match base.newest() {
            _ if !loaded.has_base => (
                Some("Not compared."),
                html! { "Only jobs that GitHub has confirmed and completed are compared." },
            ),
            _ if !loaded.is_compared() => {
                (Some("Not compared."), html! { "This record was purged." })
            }
            Some(newest) => {
                let run_id = newest.profile.run.as_ref().map_or(0, |run| run.run_id);
                let link = self.permalink(run_id, &newest.profile.id);
                let record = html! {
                    "Compared with " (counted(base.runs.len(), "run")) " of this job" @if loaded.is_reviewed { " on the base branch" } ", "
                    a #baseline href=[link] { "the latest" } " at " (self.commit(newest.commit.as_str())) "."
                };
                (
                    (!is_changed && self.gaps.is_empty()).then_some("No change."),
                    record,
                )
            }
            None if !loaded.is_reviewed => (
                Some("Learning."),
                html! { "This job has no earlier complete run, so all that it did counts as added, and later runs are compared with it." },
            ),
            None => (
                Some("Nothing to compare with."),
                html! { "The base branch has no complete run of this job, so all that it did counts as added." },
            ),
        };
        html! {
            @if let Some(title) = title { strong { (title) } " " }
            (why) " " span .muted { "The job has " (counted(reached.len(), "recorded destination")) "." }
        }
    }

    fn chains(&self, rows: &[Row], class: &str, where_else: &str) -> Markup {
        let mut rows: Vec<_> = rows.iter().collect();
        rows.sort_by_key(|row| !row.is_metadata());
        let firsts = self.first_seen(&rows[..rows.len().min(MAX_OPEN + MAX_FOLDED)]);
        let change =
            |row: &Row| self.change(row, class, row.destination().and_then(|it| firsts.get(it)));
        let (open, folded) = rows.split_at(rows.len().min(MAX_OPEN));
        html! {
            ul .chains {
                @for row in open { (change(row)) }
            }
            @if !folded.is_empty() {
                details {
                    summary .basis { (counted(folded.len(), &format!("more {class} chain"))) }
                    ul .chains { @for row in folded.iter().take(MAX_FOLDED) { (change(row)) } }
                    @if folded.len() > MAX_FOLDED { p .basis { "The list ends here. " (where_else) } }
                }
            }
        }
    }

    fn change(&self, row: &Row, class: &str, first: Option<&Occurrence>) -> Markup {
        let text = RowText::of(self, row);
        html! {
            li .change.(class) {
                div .line { (text.title()) (self.history_link(row)) }
                div .path {
                    @for step in &row.steps() { span .step { (Text(step)) } " " }
                    span .processes { @for process in row.job_path() { span { (Text(&process.shown())) } " " } }
                }
                (text.details(false))
                @if let Some((first, site)) = first.zip(self.site) {
                    p .seen {
                        @if first.commit_sha == self.run.commit_sha {
                            "First seen in this repository at this commit."
                        } @else {
                            "First seen in this repository " (occurrence(site, first)) "."
                        }
                    }
                }
            }
        }
    }

    /// It blocks, as all drawing may. The report does without it if the store fails or is slow.
    fn first_seen<'r>(&self, rows: &[&'r Row]) -> HashMap<&'r Destination, Occurrence> {
        let known = rows
            .iter()
            .filter(|row| row.is_added() && self.history_of(row).is_some());
        let destinations: Vec<_> = known.filter_map(|row| row.destination()).collect();
        let Some((repo, site)) =
            (self.loaded.repo.as_ref().zip(self.site)).filter(|_| !destinations.is_empty())
        else {
            return HashMap::new();
        };
        let scope = Scope {
            repositories: Repositories::Ids(vec![repo.id.clone()]),
            confirmed_only: self.is_public(),
            ..Scope::default()
        };
        let search = site.store().first_seen(&scope, &destinations);
        let found = Handle::current().block_on(async { timeout(HISTORY_PATIENCE, search).await });
        let found = found.into_iter().flatten().flatten();
        let both = destinations.into_iter().zip(found);
        both.filter_map(|(destination, first)| Some((destination, first?)))
            .collect()
    }
}
