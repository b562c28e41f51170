//! A destination, a program or a package in one repository: since when, by whom, and in which jobs.

use axum::{
    extract::{Path, Query, rejection::QueryRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::html;
use runprint_model::{destination::Destination, search::Criteria, time::milliseconds, v1};
use runprint_render::Masks;
use runprint_store::search::{Cursor, Filter, Page};

use super::{
    findings::{Findings, asks_for_masked, occurrence, origin},
    paging::Trail,
    parts,
    question::{Period, Question},
    runs::job_link,
    shelf::Named,
};
use crate::web::{Failure, Text, Visitor, text::Time};

const JOBS_PER_PAGE: u32 = 50;

/// Where masks apply, only one host or address: the jobs of a domain would include its masked hosts'.
fn check(asked: &Question, masks: &Masks) -> Result<(Criteria, Period), String> {
    let (criteria, period) = asked
        .check()?
        .ok_or("name a destination, a program or a package")?;
    let is_wide = !criteria.destinations.is_empty() && criteria.exact_destination().is_none();
    if is_wide && !masks.is_empty() {
        return Err("a domain or a range takes a search".to_owned());
    }
    Ok((criteria, period))
}

pub async fn page(
    visitor: Visitor,
    Path((owner, name)): Path<(String, String)>,
    query: Result<Query<Question>, QueryRejection>,
) -> Result<Response, Failure> {
    let Named { name, shelf, .. } = Named::find(&visitor, &format!("{owner}/{name}")).await?;
    let (asked, site) = (query?.0, visitor.site());
    let (route, trail) = (format!("/repos/{name}/history"), Trail::new(&asked.before));
    let form = asked.form(&site.path(&route), None);
    let (criteria, period) = match check(&asked, visitor.masks(shelf.view)) {
        Ok(checked) => checked,
        Err(why) => {
            let body = html! {
                header .heading { h1 { "History" } } (form)
                p .notice.warn role="alert" { "There is no such history: " (Text(&why)) "." }
            };
            let page = visitor.page(parts::page("History").within(name), body);
            return Ok((StatusCode::BAD_REQUEST, page).into_response());
        }
    };
    let (host, before) = (criteria.exact_destination(), trail.place::<Cursor>()?);
    let named = v1::Criteria::from(&criteria);
    let access = criteria
        .access
        .as_ref()
        .map(|it| it.text.clone())
        .unwrap_or_default();
    let named = [
        named.destination,
        access,
        named.package,
        named.action,
        named.program,
    ]
    .into_iter()
    .find(|it| !it.is_empty());
    let title = host.as_ref().map_or(
        named.unwrap_or_else(|| "what was asked".to_owned()),
        Destination::defanged,
    );
    let found = Findings::search(&visitor, std::slice::from_ref(&shelf), &criteria, period).await?;
    let jobs = if asks_for_masked(visitor.masks(shelf.view), &criteria) {
        Page {
            items: Vec::new(),
            next: None,
        }
    } else {
        let (scope, matching) = (shelf.scope_during(period), Some(criteria));
        let filter = Filter {
            matching,
            ..Filter::default()
        };
        site.store()
            .list_profiles(&scope, &filter, before.as_ref(), JOBS_PER_PAGE)
            .await?
    };
    let whole = || found.sightings.iter().filter(|_| !found.is_cut);
    let first = whole().filter_map(|row| row.first_seen.as_ref());
    let first = first.min_by_key(|seen| milliseconds(seen.time));
    let last = whole().filter_map(|row| row.last_seen.as_ref());
    let last = last.max_by_key(|seen| milliseconds(seen.time));
    let next = jobs.next.map(|next| next.to_string());
    let link = |before: &str| {
        site.link(
            &route,
            &[&asked.query()[..], &[("before", before)]].concat(),
        )
    };
    let body = html! {
        header .heading {
            div {
                h1 { span .muted { "History of " } span .host { (Text(&title)) } }
                ul #seen .meta {
                    @if let Some(first) = first { li { "First seen " (occurrence(site, first)) } }
                    @if let Some(last) = last { li { "last seen " (occurrence(site, last)) } }
                }
            }
            a .button href=(site.link("/search", &asked.query())) { "Search all repositories" }
        }
        (form)
        (found.coverage())
        h2 { "What was seen" }
        (found.list(site, None))
        @if !jobs.items.is_empty() {
            h2 { "Jobs, newest first" }
            ul #jobs .card.rows {
                @for job in &jobs.items {
                    @let run = shelf.shown(&visitor, job);
                    li .line {
                        span {
                            (job_link(site, job, &run, true))
                            " " span .muted.small { (origin(&run.commit_sha, run.pull_request, &run.git_ref)) }
                        }
                        @if let Some(ended) = milliseconds(job.ended_at) { span .when { (Time(ended)) } }
                    }
                }
            }
        }
        (trail.buttons(next.as_deref(), "jobs", link))
    };
    Ok(visitor.page(parts::page(&title).within(name), body))
}
