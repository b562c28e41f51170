//! One destination in one repository: since when, by whom, and in which jobs.

use axum::{
    extract::{Path, Query, rejection::QueryRejection},
    response::Response,
};
use maud::html;
use runprint_model::{destination::Destination, search::Criteria};
use runprint_store::search::{Filter, Page};
use serde::Deserialize;

use super::{
    findings::{Findings, asks_for_masked, occurrence, origin},
    parts,
    runs::{cursor, job_link},
    shelf::Named,
};
use crate::web::{
    Failure, Host, Visitor,
    text::{Time, milliseconds},
};

const JOBS_PER_PAGE: u32 = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    destination: String,
    before: String,
}

/// Only one host or address: the jobs of a whole domain would include its masked hosts'.
fn one_destination(text: &str) -> Result<(Criteria, Destination), Failure> {
    let refuse = |why| Failure::BadRequest(format!("There is no such history: {why}."));
    let criteria = Criteria::destination(text).map_err(|error| refuse(error.to_string()))?;
    let destination = criteria.exact_destination();
    let destination =
        destination.ok_or_else(|| refuse("a domain or a range takes a search".to_owned()))?;
    Ok((criteria, destination))
}

pub async fn page(
    visitor: Visitor,
    Path((owner, name)): Path<(String, String)>,
    query: Result<Query<Asked>, QueryRejection>,
) -> Result<Response, Failure> {
    let Named { name, shelf, .. } = Named::find(&visitor, &format!("{owner}/{name}")).await?;
    let (asked, site) = (query?.0, visitor.site());
    let (criteria, host) = one_destination(&asked.destination)?;
    let destination = host.to_string();
    let before = cursor(&asked.before)?;
    let found = Findings::search(
        &visitor,
        std::slice::from_ref(&shelf),
        &criteria,
        (None, None),
    )
    .await?;
    let jobs = if asks_for_masked(visitor.masks(shelf.view), &criteria) {
        Page {
            items: Vec::new(),
            next: None,
        }
    } else {
        let (scope, matching) = (shelf.scope(), Some(criteria));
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
    let older = jobs.next.map(|next| {
        let query = [
            ("destination", destination.as_str()),
            ("before", &next.to_string()),
        ];
        site.link(&format!("/repos/{name}/history"), &query)
    });
    let body = html! {
        header .heading {
            div {
                h1 { span .muted { "History of " } (Host(&host)) }
                ul #seen .meta {
                    @if let Some(first) = first { li { "First seen " (occurrence(site, first)) } }
                    @if let Some(last) = last { li { "last seen " (occurrence(site, last)) } }
                }
            }
            a .button href=(site.link("/search", &[("destination", &destination)])) { "Search all repositories" }
        }
        (found.coverage())
        h2 { "What reached it" }
        (found.list(site))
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
        @if let Some(older) = older { p { a #older .button href=(older) { "Older jobs" } } }
    };
    Ok(visitor.page(parts::page(&host.defanged()).within(name), body))
}
