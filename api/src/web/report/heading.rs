//! What a report says first: which job it is, and what its record may lack.

use maud::{Markup, html};
use runprint_model::{
    job::JobName,
    time::milliseconds,
    v1::{JobResult, Standing},
};

use super::sheet::{Sheet, linked};
use crate::web::{
    Text,
    text::{Time, counted, duration},
};

impl Sheet<'_> {
    pub(super) fn heading(&self, name: &JobName) -> Markup {
        let run = self.run;
        let on_github = match run.github_job_id {
            0 => format!("actions/runs/{}", run.run_id),
            job => format!("actions/runs/{}/job/{job}", run.run_id),
        };
        let twin = format!("/api/public/runs/{}", run.run_id);
        let doubt = match self.loaded.standing {
            Standing::Confirmed => None,
            _ if self.site.is_none() => None,
            Standing::Refuted => Some("GitHub shows no such job."),
            Standing::Conflicting => Some("Another record claims the same job."),
            _ => Some("GitHub has not confirmed this job."),
        };
        html! {
            header .heading {
                div {
                    h1 {
                        @if !name.workflow.is_empty() { span .muted { (Text(&name.workflow)) " / " } }
                        (Text(&name.label()))
                    }
                    ul .meta {
                        @if run.pull_request != 0 {
                            li { (linked(
                                self.on_github(&format!("pull/{}", run.pull_request)),
                                &html! { "Pull request #" (run.pull_request) },
                            )) }
                        }
                        @if !run.commit_sha.is_empty() { li { "commit " (self.commit(&run.commit_sha)) } }
                        @if let Some(started) = milliseconds(self.profile.started_at) { li { (Time(started)) } }
                        @if let Some(took) = self.elapsed(self.profile.ended_at) {
                            li {
                                @match self.profile.result() {
                                    JobResult::Succeeded => "succeeded in ",
                                    JobResult::Failed => "failed after ",
                                    JobResult::Cancelled => "cancelled after ",
                                    JobResult::Unspecified => "recorded for ",
                                }
                                (duration(took))
                            }
                        }
                        @if let others @ 1.. = self.loaded.siblings.len().saturating_sub(1) {
                            li { a href="#jobs" { (counted(others, "other job")) } }
                        }
                    }
                }
                @if let Some(site) = self.site {
                    div .actions {
                        @if let Some(url) = self.on_github(&on_github) { a .button href=(url) { "Run on GitHub" } }
                        @if let Some(repo) = self.loaded.repo.as_ref().filter(|_| run.pull_request != 0) {
                            a #walkthrough .button href=(site.path(&runprint_walkthrough::page_route(repo.name.as_str(), run.pull_request))) { "Walkthrough" }
                        }
                        a #json .button href=(site.link(&twin, &[("profile", &self.profile.id)])) { "JSON" }
                    }
                }
            }
            @if let Some(doubt) = doubt {
                p #doubt .notice.warn { strong { (doubt) } " Only the record itself says which job it is, so the report is not public." }
            }
        }
    }

    pub(super) fn capture_gaps(&self) -> Markup {
        html! {
            @if !self.gaps.is_empty() {
                section #gaps aria-labelledby="gaps-title" {
                    h2 #gaps-title { "What this record may lack" }
                    div .notice.warn {
                        p { "The job may have reached more than this page shows, because:" }
                        ul { @for gap in &self.gaps { li { (Text(gap)) } } }
                    }
                }
            }
        }
    }
}
