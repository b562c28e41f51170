//! A job's report at the comment's permalink, and its JSON twin.

mod aside;
mod changes;
mod facts;
mod load;
mod steps;
mod timeline;
mod tree;

use std::sync::Arc;

use axum::{
    extract::{Path, RawQuery, rejection::PathRejection},
    http::header,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use runprint_model::{
    ProfileId, Timestamp,
    v1::{JobResult, Profile, Run, Standing},
};
use runprint_review::{
    JobName,
    report::{self, Report},
};
use tokio::sync::OwnedSemaphorePermit;
use url::form_urlencoded;

pub use self::load::name_of;
use self::load::{Comparison, Loaded, Permitted};
use super::{
    Failure, Page, Repo, Site, Text, View, Visitor,
    assets::{REPORT_CSS, REPORT_JS},
    text::{Time, counted, duration, milliseconds},
};

/// A report and all that its sections need.
struct Sheet<'a> {
    site: &'a Site,
    loaded: &'a Loaded,
    profile: &'a Profile,
    run: &'a Run,
    report: Report<'a>,
    gaps: Vec<String>,
}

pub fn permalink(site: &Site, run_id: u64, profile_id: &str) -> String {
    site.link(
        &format!("/public/runs/{run_id}"),
        &[("profile", profile_id)],
    )
}

fn parameter(query: Option<&str>, name: &str) -> Vec<String> {
    let pairs = form_urlencoded::parse(query.unwrap_or_default().as_bytes());
    let named = pairs.filter(|(key, _)| key == name);
    named.map(|(_, value)| value.into_owned()).collect()
}

/// The selector is exact: anything but the one id of a job of this run finds nothing.
async fn select(
    visitor: &Visitor,
    run: Result<Path<String>, PathRejection>,
    query: Option<&str>,
) -> Result<(Permitted, OwnedSemaphorePermit), Failure> {
    let (Ok(Path(run)), [id]) = (run, &parameter(query, "profile")[..]) else {
        return Err(Failure::NotFound);
    };
    let id: ProfileId = id.parse().map_err(|_| Failure::NotFound)?;
    let job = Permitted::find(visitor, &run, id).await?;
    let turn = Arc::clone(&visitor.site().0.reports).acquire_owned().await;
    Ok((job, turn.map_err(|_| Failure::Unavailable)?))
}

/// A large report takes too long for the threads that serve everything else.
async fn in_background(
    turn: OwnedSemaphorePermit,
    draw: impl FnOnce() -> Response + Send + 'static,
) -> Result<Response, Failure> {
    let drawn = tokio::task::spawn_blocking(move || (draw(), turn).0).await;
    drawn.map_err(|_| Failure::Unavailable)
}

fn shown(visitor: &Visitor, repo: Option<&Repo>, profile: Profile) -> Profile {
    match repo {
        Some(repo) => visitor.shown(repo, profile),
        None => profile,
    }
}

pub async fn json(
    visitor: Visitor,
    run: Result<Path<String>, PathRejection>,
    RawQuery(query): RawQuery,
) -> Result<Response, Failure> {
    let (job, turn) = select(&visitor, run, query.as_deref()).await?;
    let profile = job.profile(&visitor).await?;
    in_background(turn, move || {
        let text = runprint_model::json::write(&shown(&visitor, job.repo.as_ref(), profile));
        let text = runprint_model::text::visible_json(&text);
        ([(header::CONTENT_TYPE, "application/json")], text).into_response()
    })
    .await
}

pub async fn page(
    visitor: Visitor,
    run: Result<Path<String>, PathRejection>,
    RawQuery(query): RawQuery,
) -> Result<Response, Failure> {
    let (job, turn) = select(&visitor, run, query.as_deref()).await?;
    let filter = tree::Filter::new(&parameter(query.as_deref(), "filter").join(" "))?;
    let mut loaded = job.load(&visitor).await?;
    in_background(turn, move || {
        let repo = loaded.repo.as_ref();
        loaded.profile = shown(&visitor, repo, loaded.profile);
        if let Comparison::With { baseline, .. } = &mut loaded.comparison {
            **baseline = shown(&visitor, repo, std::mem::take(baseline));
        }
        draw(&visitor, &loaded, &filter)
    })
    .await
}

fn draw(visitor: &Visitor, loaded: &Loaded, filter: &tree::Filter) -> Response {
    let (site, profile) = (visitor.site(), &loaded.profile);
    let (nothing, unknown) = (Profile::default(), Run::default());
    let baseline = match &loaded.comparison {
        Comparison::With { baseline, .. } => Some(&**baseline),
        Comparison::NewJob => Some(&nothing),
        _ => None,
    };
    let sheet = Sheet {
        site,
        loaded,
        profile,
        run: profile.run.as_ref().unwrap_or(&unknown),
        report: Report::new(profile, baseline, site.aliases()),
        gaps: report::gaps(profile),
    };
    let name = JobName::of(profile);
    let body = html! {
        (sheet.heading(&name))
        div .report {
            div .sections {
                (sheet.changes())
                (sheet.capture_gaps())
                (sheet.timeline())
                (sheet.tree(&name, filter))
                (sheet.steps())
                (sheet.scripts_and_survivors())
            }
            (sheet.aside())
        }
    };
    let mut page = Page::new(&name.job).asset(&REPORT_CSS).asset(&REPORT_JS);
    if let Some(repo) = &loaded.repo {
        page = page.repository(repo);
    }
    visitor.page(page, body)
}

impl Sheet<'_> {
    /// How far into the job something was.
    fn elapsed(&self, at: Option<Timestamp>) -> Option<i64> {
        Some((milliseconds(at)? - milliseconds(self.profile.started_at)?).max(0))
    }

    fn is_public(&self) -> bool {
        let repo = self.loaded.repo.as_ref();
        repo.is_some_and(|repo| repo.view == View::Public)
    }

    /// Only on our own GitHub: a job's word on where it ran must not become a link.
    fn on_github(&self, path: &str) -> Option<String> {
        let (repo, endpoints) = (self.loaded.repo.as_ref()?, self.site.github()?.endpoints());
        let url = format!("{}/{}/{path}", endpoints.web_url(), repo.name);
        (repo.id.host == endpoints.host()).then_some(url)
    }

    fn commit(&self, sha: &str) -> Markup {
        let Ok(commit) = sha.parse::<runprint_model::CommitSha>() else {
            return html! { "unknown" };
        };
        let url = self.on_github(&format!("commit/{}", commit.as_str()));
        linked(url, &html! { code { (commit.short()) } })
    }

    fn heading(&self, name: &JobName) -> Markup {
        let run = self.run;
        let on_github = match run.github_job_id {
            0 => format!("actions/runs/{}", run.run_id),
            job => format!("actions/runs/{}/job/{job}", run.run_id),
        };
        let twin = format!("/api/public/runs/{}", run.run_id);
        let doubt = match self.loaded.standing {
            Standing::Confirmed => None,
            Standing::Refuted => Some("GitHub shows no such job."),
            Standing::Conflicting => Some("Another record claims the same job."),
            _ => Some("GitHub has not confirmed this job."),
        };
        html! {
            header .heading {
                div {
                    h1 {
                        @if !name.workflow.is_empty() { span .muted { (Text(&name.workflow)) " / " } }
                        (Text(&name.job))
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
                div .actions {
                    @if let Some(url) = self.on_github(&on_github) { a .button href=(url) { "Run on GitHub" } }
                    @if let Some(repo) = self.loaded.repo.as_ref().filter(|_| run.pull_request != 0) {
                        a #walkthrough .button href=(self.site.path(&runprint_walkthrough::page_route(repo.name.as_str(), run.pull_request))) { "Walkthrough" }
                    }
                    a #json .button href=(self.site.link(&twin, &[("profile", &self.profile.id)])) { "JSON" }
                }
            }
            @if let Some(doubt) = doubt {
                p #doubt .notice.warn { strong { (doubt) } " Only the record itself says which job it is, so the report is not public." }
            }
        }
    }

    fn capture_gaps(&self) -> Markup {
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

fn linked(url: Option<String>, label: &Markup) -> Markup {
    html! { @if let Some(url) = url { a href=(url) { (label) } } @else { (label) } }
}
