//! The diff by file: all of it, and the part that no block accounts for.

use maud::{Markup, html};
use runprint_model::text::counted;
use runprint_walkthrough::{HunkId, Reviewed};

use super::{Reading, code::file_name, frame::state_icon, proofs::chain};
use crate::web::Text;

impl Reading<'_> {
    fn is_selected(&self, file: usize) -> bool {
        let wanted = &self.selection.file;
        wanted.is_empty() || *wanted == self.account.diff.files[file].entry.path
    }

    pub(super) fn files(&self) -> Markup {
        let diff = &self.account.diff;
        html! {
            (self.unlisted())
            @for file in (0..diff.files.len()).filter(|file| self.is_selected(*file) && self.wanted.is_still()) {
                (self.file(&format!("f-{file}"), &diff.ids_of(file).collect::<Vec<_>>()))
            }
        }
    }

    pub(super) fn file_outline(&self, states: &[Reviewed]) -> Markup {
        let page = if self.selection.file.is_empty() {
            String::new()
        } else {
            self.link("files", "")
        };
        html! {
            ol {
                @for (index, (file, state)) in self.account.diff.files.iter().zip(states).enumerate() {
                    li {
                        a .entry href={ (page) "#f-" (index) } {
                            (state_icon(*state))
                            span .name.mono { (Text(&file.entry.path)) }
                        }
                    }
                }
            }
        }
    }

    /// `ids` are of one file, and there is at least one.
    fn file(&self, target: &str, ids: &[HunkId]) -> Markup {
        let diff = &self.account.diff;
        let keys: Vec<_> = ids.iter().map(|id| diff.hunk(*id).key.clone()).collect();
        let state = self.seen.state(&keys);
        html! {
            section id=(target) class={ "card stop file " (state.word()) } {
                details .fold open[state != Reviewed::Fully] {
                    summary {
                        (state_icon(state))
                        h3 { (file_name(diff, ids)) }
                        @if state == Reviewed::Partly { span .tags { span .badge.warn { "partly read" } } }
                    }
                    (self.unnamed_hunks(ids, state))
                    @if self.can_act() { footer { (self.mark_button(target, &keys, None)) } }
                }
            }
        }
    }

    fn unlisted(&self) -> Markup {
        html! {
            @if let unlisted @ 1.. = self.loaded.walkthrough.unlisted_files {
                p #unlisted .notice.warn {
                    "GitHub leaves " (counted(unlisted as usize, "more changed file"))
                    " out of its list. Nothing here shows or covers them."
                }
            }
        }
    }

    pub(super) fn unaccounted(&self) -> Markup {
        let account = self.account;
        let (chains, hunks) = (account.unexplained.len(), account.uncovered.len());
        html! {
            section #unaccounted .card.stop {
                div .padded {
                    h2 { "Unaccounted for" }
                    p .muted {
                        (counted(chains, "added chain")) " and " (counted(hunks, "hunk"))
                        " that no block explains."
                        @if chains + hunks > 0 { " If one needed explaining, ask." }
                    }
                    @if let Some(caveat) = account.record.caveat() {
                        p #caveat .notice.warn { "Note: " (Text(&caveat)) "." }
                    }
                    (self.unlisted())
                    @if chains > 0 {
                        div .chains.unexplained {
                            h3 .label { "Reached in CI, and not by the base branch" }
                            ul { @for added in &account.unexplained { li { (chain(added)) } } }
                        }
                    }
                    @for ids in account.uncovered.chunk_by(|a, b| a.file == b.file) {
                        (self.file(&format!("u-{}", ids[0].file), ids))
                    }
                }
                (self.discussion("unaccounted", &self.threads.unaccounted, false))
            }
        }
    }
}
