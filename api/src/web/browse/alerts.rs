//! The alerts of the repositories that a visitor is a member of.

use axum::{
    extract::{Query, rejection::QueryRejection},
    response::Response,
};
use maud::{Markup, PreEscaped, html};
use runprint_model::{
    time::milliseconds,
    v1::{Alert, AlertedJob},
};
use runprint_render::alert::{place, sentence};
use serde::Deserialize;

use super::{
    paging::Trail,
    parts,
    shelf::{Named, with_alerts},
};
use crate::web::{
    Failure, Site, Text, View, Visitor,
    report::permalink,
    text::{Time, counted},
};

const ALERTS_PER_PAGE: u32 = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    repo: String,
    /// Accepted ones too, unless it is empty.
    all: String,
    before: String,
}

/// For the functions of [`runprint_render::alert`], whose own words hold no markup.
pub(super) fn code(text: &str) -> String {
    html! { code { (Text(text)) } }.into_string()
}

pub(super) fn state(is_open: bool) -> Markup {
    html! { @if is_open { span .badge.warn { "open" } } @else { span .badge { "accepted" } } }
}

/// When and where, with a link to its report.
pub(super) fn job_line(site: &Site, job: &AlertedJob) -> Markup {
    let run = job.run.clone().unwrap_or_default();
    let time = Time(milliseconds(job.time).unwrap_or(0));
    html! {
        @if job.profile_id.is_empty() { (time) } @else { a href=(permalink(site, run.run_id, &job.profile_id)) { (time) } }
        " in " (Text(&run.repository)) ", " (PreEscaped(place(job, code)))
    }
}

pub async fn page(
    visitor: Visitor,
    query: Result<Query<Asked>, QueryRejection>,
) -> Result<Response, Failure> {
    let (Query(asked), site) = (query?, visitor.site());
    if visitor.is_anonymous() {
        return Err(Failure::SignInNeeded);
    }
    let mut page = parts::page("Alerts");
    let (repositories, is_cut) = match asked.repo.as_str() {
        "" => with_alerts(&visitor, None).await?,
        name => {
            let Named { name, shelf, .. } = Named::find(&visitor, name).await?;
            if shelf.view != View::Full {
                return Err(Failure::Forbidden(
                    "Only a repository's members see its alerts.".to_owned(),
                ));
            }
            page = page.within(name);
            (shelf.repositories, false)
        }
    };
    let (trail, is_all) = (Trail::new(&asked.before), !asked.all.is_empty());
    let found = site
        .store()
        .alerts(&repositories, is_all, trail.place()?, ALERTS_PER_PAGE);
    let (alerts, next) = found.await?;
    let link = |all: &str, before: &str| {
        site.link(
            "/alerts",
            &[("repo", &asked.repo), ("all", all), ("before", before)],
        )
    };
    let body = html! {
        header .heading {
            div {
                h1 { @if is_all { "Alerts" } @else { "Open alerts" } }
                p .muted { "What was new in runs with no pull request, such as pushes, releases and schedules." }
            }
            @if is_all { a .button href=(link("", "")) { "Only open ones" } } @else { a .button href=(link("1", "")) { "Accepted ones too" } }
        }
        div .card {
            ul #alerts .rows { @for alert in &alerts { (row(site, alert)) } }
            @if alerts.is_empty() { p .empty { "There is none in the repositories that you are a member of." } }
        }
        @if is_cut { p #cut .notice.warn { "More repositories have alerts than are listed here. Open a repository to see its own." } }
        (trail.buttons(next.map(|it| it.to_string()).as_deref(), "alerts", |before| link(&asked.all, before)))
    };
    Ok(visitor.page(page, body))
}

fn row(site: &Site, alert: &Alert) -> Markup {
    let first = alert.first.clone().unwrap_or_default();
    let jobs: u64 = alert.repositories.iter().map(|it| it.job_count).sum();
    html! {
        li {
            div .line {
                span { a href=(site.path(&format!("/alerts/{}", alert.id))) { (PreEscaped(sentence(&first, code))) } " " (state(alert.open)) }
                span .when {
                    (counted(jobs.try_into().unwrap_or(usize::MAX), "job"))
                    @if alert.repositories.len() > 1 { " in " (alert.repositories.len()) " repositories" }
                }
            }
            div .facts { "Since " (job_line(site, &first)) }
        }
    }
}
