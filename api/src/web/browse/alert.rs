//! One alert, and accepting it.

use axum::{
    Form,
    extract::Path,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, PreEscaped, html};
use runprint_github::Permission;
use runprint_model::{
    alert::{AlertId, decision},
    time::milliseconds,
    v1::{Alert, AlertedRepository},
};
use runprint_render::alert::{details, sentence};
use runprint_store::{RepoId, alerts::Decided, github_host, search::Repositories};
use serde::Deserialize;

use super::{
    alerts::{code, job_line, state},
    parts,
    shelf::with_alerts,
};
use crate::web::{
    Failure, Text, Visitor,
    text::{Time, counted},
};

/// Whoever can push can cause an alert, so accepting one takes more.
const ROLE: Permission = Permission::Maintain;
const WHO_MAY: &str = "Accepting an alert takes a sign-in with GitHub, and the Maintain or Admin role in the repository.";

#[derive(Deserialize)]
pub struct Posted {
    repo: String,
    reason: String,
    /// Otherwise an acceptance is undone.
    accept: bool,
    version: u64,
}

pub async fn page(visitor: Visitor, Path(id): Path<String>) -> Result<Response, Failure> {
    let id: AlertId = id.parse().map_err(|_| Failure::NotFound)?;
    let (site, (repositories, _)) = (
        visitor.site(),
        with_alerts(&visitor, Some(id.as_str())).await?,
    );
    let alert = site
        .store()
        .alert(id.as_str(), &repositories)
        .await?
        .ok_or(Failure::NotFound)?;
    let first = alert.first.clone().unwrap_or_default();
    let lines = alert
        .jobs
        .first()
        .map(|it| details(it, code))
        .unwrap_or_default();
    let jobs: u64 = alert.repositories.iter().map(|it| it.job_count).sum();
    let body = html! {
        header .heading {
            div {
                h1 .sentence { (PreEscaped(sentence(&first, code))) }
                ul .meta { li { (state(alert.open)) } li { "Since " (job_line(site, &first)) } }
            }
        }
        @if !lines.is_empty() {
            h2 { "In the latest job" }
            ul #details .card.rows { @for line in lines { li { (PreEscaped(line)) } } }
        }
        h2 { "Repositories" }
        p .muted.small { "While an alert is open, what it is about stays out of baselines. Accept it if it is expected." }
        ul #repositories .card.rows { @for it in &alert.repositories { (repository(&visitor, &alert, it)) } }
        @if !alert.decisions.is_empty() {
            h2 { "Decisions" }
            ul #decisions .card.rows {
                @for it in &alert.decisions {
                    li {
                        div .line {
                            span { strong { (Text(&it.by)) } @if it.accepted { " accepted it in " } @else { " opened it again in " } (Text(&it.repository)) }
                            span .when { (Time(milliseconds(it.time).unwrap_or(0))) }
                        }
                        @for line in it.reason.lines() { div .facts { (Text(line)) } }
                    }
                }
            }
        }
        h2 { "Jobs, newest first" }
        ul #jobs .card.rows { @for job in &alert.jobs { li { (job_line(site, job)) " " (state(!job.accepted)) } } }
        @if jobs > alert.jobs.len() as u64 { p .muted.small { "These are the latest of " (jobs) "." } }
    };
    Ok(visitor.page(parts::page(&format!("Alert {id}")), body))
}

fn repository(visitor: &Visitor, alert: &Alert, it: &AlertedRepository) -> Markup {
    html! {
        li {
            div .line {
                span { (Text(&it.repository)) " " (state(it.open)) }
                span .when { (counted(it.job_count.try_into().unwrap_or(usize::MAX), "job")) }
            }
            @if visitor.user().is_some() {
                form .inline.decision method="post" {
                    input type="hidden" name="repo" value=(it.repository);
                    input type="hidden" name="accept" value=(it.open);
                    input type="hidden" name="version" value=(alert.version);
                    input name="reason" required maxlength="2000" aria-label="Reason" placeholder="Your reason";
                    button .button { @if it.open { "Accept" } @else { "Open again" } }
                }
            }
        }
    }
}

pub async fn decide(
    visitor: Visitor,
    Path(id): Path<String>,
    Form(posted): Form<Posted>,
) -> Result<Response, Failure> {
    let id: AlertId = id.parse().map_err(|_| Failure::NotFound)?;
    let back = Redirect::to(&visitor.site().path(&format!("/alerts/{id}")));
    Ok(match record(&visitor, &id, &posted).await {
        Ok(()) => back.into_response(),
        Err(failure) => failure.page(
            &visitor,
            &html! {
                p { "This is what you typed. It is not saved." }
                textarea rows="3" readonly aria-label="Not saved" { (posted.reason) }
            },
        ),
    })
}

async fn record(visitor: &Visitor, id: &AlertId, posted: &Posted) -> Result<(), Failure> {
    let forbidden = || Failure::Forbidden(WHO_MAY.to_owned());
    let user = visitor.user().ok_or_else(forbidden)?;
    let store = visitor.site().store();
    // The name may be one that the repository had when its jobs ran.
    let named = Repositories::Named(vec![posted.repo.clone()]);
    let alert = store.alert(id.as_str(), &named).await?;
    let run = alert
        .and_then(|it| it.first?.run)
        .ok_or(Failure::NotFound)?;
    let (host, own) = (github_host(&run.server_url), run.repository_id);
    let repo = visitor.repository_with_id(RepoId { host, id: own }).await?;
    if visitor.permission(&repo).await? < ROLE {
        return Err(forbidden());
    }
    let decision = decision(posted.accept, user.login.clone(), &posted.reason);
    let decision =
        decision.map_err(|cause| Failure::BadRequest(format!("Nothing was changed: {cause}.")))?;
    let jobs = Decided {
        alert_id: id.to_string(),
        repositories: Repositories::Ids(vec![repo.id]),
        version: posted.accept.then_some(posted.version),
        line: None,
    };
    store.decide(&jobs, &decision).await?;
    Ok(())
}
