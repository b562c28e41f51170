//! Beside the report: the other jobs, and where the record comes from.

use maud::{Markup, html};
use runprint_model::capture::began_after;

use super::Sheet;
use crate::web::{Text, text::counted};

impl Sheet<'_> {
    pub(super) fn aside(&self) -> Markup {
        html! { aside { (self.siblings()) (self.provenance()) } }
    }

    fn siblings(&self) -> Markup {
        let mut siblings = Vec::from_iter(&self.loaded.siblings);
        siblings.sort_by_key(|it| (&it.name, it.run_id, it.run_attempt));
        let title = if self.loaded.is_reviewed {
            "Jobs of this commit"
        } else {
            "Jobs of this run"
        };
        html! {
            @if !siblings.is_empty() {
                nav #jobs aria-labelledby="jobs-title" {
                    h2 #jobs-title { (title) }
                    ul {
                        @for sibling in siblings {
                            @let name = html! {
                                span .muted { (Text(&sibling.name.workflow)) " / " } (Text(&sibling.name.label()))
                                @if sibling.run_attempt > 1 { span .muted { " · attempt " (sibling.run_attempt) } }
                            };
                            li {
                                @match &sibling.profile {
                                    Ok(id) => a href=[self.permalink(sibling.run_id, id)]
                                        aria-current=[(*id == self.profile.id).then_some("page")] { (name) },
                                    Err(why) => div { (name) " " span .badge { (why) } },
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn provenance(&self) -> Markup {
        let (run, recorder) = (self.run, self.profile.recorder.clone().unwrap_or_default());
        let attempted = self.profile.capture.as_ref().map_or(0, |c| c.attempted);
        let branch = if run.head_ref.is_empty() {
            run.git_ref
                .strip_prefix("refs/heads/")
                .unwrap_or(&run.git_ref)
        } else {
            &run.head_ref
        };
        let before = began_after(self.profile).join(", ");
        let text = [
            ("Begins after", &*before),
            ("Event", run.event.as_str()),
            (
                if self.loaded.from_fork {
                    "Fork's branch"
                } else {
                    "Branch"
                },
                branch,
            ),
            ("Workflow", &run.workflow_path),
            ("Runner", &run.runner_name),
            ("Kernel", &recorder.kernel_release),
            ("Agent", &recorder.agent_version),
        ];
        html! {
            section aria-labelledby="record-title" {
                h2 #record-title { "This record" }
                dl {
                    dt { "Capture" }
                    dd #capture {
                        @if self.gaps.is_empty() { "complete" } @else { a .badge.warn href="#gaps" { "incomplete" } }
                    }
                    @if let Ok(attempted @ 1..) = usize::try_from(attempted) {
                        dt { "Traffic" } dd { (counted(attempted, "attempt")) }
                    }
                    @if run.run_attempt > 1 { dt { "Attempt" } dd { (run.run_attempt) } }
                    @for (term, value) in text.iter().filter(|(_, value)| !value.is_empty()) {
                        dt { (term) } dd { (Text(value)) }
                    }
                    @if !self.profile.id.is_empty() { dt { "Profile" } dd .mono { (Text(&self.profile.id)) } }
                    dt { "Revision" } dd { (self.profile.revision) }
                }
                @if !self.masks.is_empty() {
                    p #masked .muted.small { "Internal hosts are masked. The repository's members see them when signed in." }
                }
            }
        }
    }
}
