//! A repository's runs, newest first.

use std::collections::HashMap;

use axum::{
    extract::{Path, Query, rejection::QueryRejection},
    response::Response,
};
use maud::{Markup, html};
use runprint_model::{
    job::JobName,
    time::milliseconds,
    v1::{Delta, JobResult, ProfileSummary, Run},
};
use runprint_render::Public;
use runprint_store::{
    Store,
    search::{Cursor, Filter},
};
use serde::Deserialize;

use super::{
    findings::{identity, origin},
    paging::Trail,
    parts,
    shelf::Named,
};
use crate::web::{
    Failure, Site, Text, Visitor,
    report::permalink,
    text::{Time, counted},
};

const RUNS_PER_PAGE: u32 = 25;
const JOBS_PER_PAGE: u32 = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    before: String,
}

fn run_id(job: &ProfileSummary) -> u64 {
    job.run.as_ref().map_or(0, |run| run.run_id)
}

/// Each run as its jobs, and what names the next page.
async fn list(
    store: &Store,
    repo: &Named,
    trail: &Trail<'_>,
) -> Result<(Vec<Vec<ProfileSummary>>, Option<String>), Failure> {
    let scope = repo.shelf.scope();
    if let Some(id) = &repo.id {
        let mut runs = store
            .list_runs(id, scope.confirmed_only, trail.place()?, RUNS_PER_PAGE + 1)
            .await?;
        let beyond = runs.split_off(runs.len().min(RUNS_PER_PAGE as usize));
        let last = runs.iter().flatten().last().filter(|_| !beyond.is_empty());
        let next = last.map(|job| run_id(job).to_string());
        return Ok((runs, next));
    }
    // With no id, jobs are found by name and paged by time, so a run may span two pages.
    let (all, before) = (Filter::default(), trail.place::<Cursor>()?);
    let page = store
        .list_profiles(&scope, &all, before.as_ref(), JOBS_PER_PAGE)
        .await?;
    let mut runs = indexmap::IndexMap::<_, Vec<_>>::new();
    for job in page.items {
        runs.entry(run_id(&job)).or_default().push(job);
    }
    Ok((
        runs.into_values().collect(),
        page.next.map(|next| next.to_string()),
    ))
}

/// By profile, for the jobs that a pull request's review has compared.
async fn deltas(
    store: &Store,
    repo: &Named,
    runs: &[Vec<ProfileSummary>],
) -> Result<HashMap<String, Delta>, Failure> {
    let mut deltas = HashMap::new();
    for job in runs.iter().filter_map(|jobs| jobs.last()) {
        let run = job.run.clone().unwrap_or_default();
        let (Ok(id), Ok(head)) = (job.id.parse(), run.commit_sha.parse()) else {
            continue;
        };
        let review = store.review_with(id, &head, run.pull_request).await?;
        let review = review.filter(|it| it.repository.eq_ignore_ascii_case(repo.name.as_str()));
        let jobs = review.into_iter().flat_map(|review| review.jobs);
        deltas.extend(jobs.filter_map(|job| Some((job.profile?.id, job.delta?))));
    }
    Ok(deltas)
}

pub fn job_link(
    site: &Site,
    job: &ProfileSummary,
    run: &Public<Run>,
    with_workflow: bool,
) -> Markup {
    let name = JobName::of(run);
    html! {
        a href=(permalink(site, run.run_id, &job.id)) {
            @if with_workflow { (Text(&name.workflow)) " / " }
            (Text(&name.label()))
        }
        @if run.run_attempt > 1 { " " span .badge { "attempt " (run.run_attempt) } }
        @if job.result() == JobResult::Failed { " " span .badge { "failed" } }
        @if job.result() == JobResult::Cancelled { " " span .badge { "cancelled" } }
        @if !job.complete { " " span .badge.warn { "incomplete" } }
        (identity(job.identity()))
    }
}

pub async fn page(
    visitor: Visitor,
    Path((owner, name)): Path<(String, String)>,
    query: Result<Query<Asked>, QueryRejection>,
) -> Result<Response, Failure> {
    let repo = Named::find(&visitor, &format!("{owner}/{name}")).await?;
    let (asked, site) = (query?.0, visitor.site());
    let trail = Trail::new(&asked.before);
    let (runs, next) = list(site.store(), &repo, &trail).await?;
    let deltas = deltas(site.store(), &repo, &runs).await?;
    let link = |before: &str| site.link(&format!("/repos/{}", repo.name), &[("before", before)]);
    let shown = |job: &ProfileSummary| repo.shelf.shown(&visitor, job);
    let body = html! {
        header .heading { h1 { "Runs" } (parts::quick_search(&visitor, repo.name.as_str())) }
        div .card {
            ul #runs .rows {
                @for jobs in &runs {
                    @let run = shown(&jobs[0]);
                    li .run {
                        div {
                            h2 { (Text(&JobName::of(&run).workflow)) @if run.run_id != 0 { " " span .muted.small { "run " (run.run_id) } } }
                            div .facts {
                                span { (origin(&run.commit_sha, run.pull_request, &run.git_ref)) } " "
                                @if let Some(ended) = jobs.iter().filter_map(|job| milliseconds(job.ended_at)).max() {
                                    span { (Time(ended)) }
                                }
                            }
                        }
                        ul {
                            @for job in jobs {
                                li .line {
                                    span { (job_link(site, job, &shown(job), false)) }
                                    span .when {
                                        @if let Some(delta) = deltas.get(&job.id).filter(|it| it.added + it.removed > 0) {
                                            span .delta { span .plus { "+" (delta.added) } " " span .minus { "−" (delta.removed) } } " "
                                        }
                                        (counted(job.destinations as usize, "destination"))
                                    }
                                }
                            }
                        }
                    }
                }
            }
            @if runs.is_empty() { p .empty { "There is no recorded run here." } }
        }
        (trail.buttons(next.as_deref(), "runs", link))
    };
    Ok(visitor.page(parts::page("Runs").within(repo.name), body))
}
