//! A job's report at the comment's permalink, and its JSON twin.

mod aside;
mod changes;
mod heading;
mod load;
mod row_text;
mod sheet;
mod steps;
mod timeline;
mod tree;

use std::sync::Arc;

use axum::{
    extract::{Path, RawQuery, rejection::PathRejection},
    http::header,
    response::{IntoResponse, Response},
};
use maud::html;
use runprint_model::{ProfileId, capture::causes, job::JobName, v1::Run};
use runprint_render::{Masks, Public, report::Report};
use tokio::sync::OwnedSemaphorePermit;
use url::form_urlencoded;

pub use self::sheet::permalink;
use self::{
    load::{Loaded, Permitted},
    sheet::Sheet,
};
use super::{
    Failure, Page, Visitor,
    assets::{REPORT_CSS, REPORT_JS},
};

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

pub async fn json(
    visitor: Visitor,
    run: Result<Path<String>, PathRejection>,
    RawQuery(query): RawQuery,
) -> Result<Response, Failure> {
    let (job, turn) = select(&visitor, run, query.as_deref()).await?;
    let profile = job.profile(&visitor).await?;
    in_background(turn, move || {
        let text = runprint_model::json::write(&Public::new(profile, visitor.masks(job.view())));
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
    let (view, loaded) = (job.view(), job.load(&visitor).await?);
    in_background(turn, move || {
        let masks = visitor.masks(view);
        draw(&visitor, &Public::new(loaded, masks), masks, &filter)
    })
    .await
}

fn draw(
    visitor: &Visitor,
    loaded: &Public<Loaded>,
    masks: &Masks,
    filter: &tree::Filter,
) -> Response {
    let (profile, unknown) = (loaded.profile(), Run::default());
    let gaps = causes([profile]).into_iter();
    let sheet = Sheet {
        site: visitor.site(),
        masks,
        loaded,
        profile,
        run: profile.run.as_ref().unwrap_or(&unknown),
        report: Report::new(loaded.diff(visitor), profile),
        gaps: gaps.map(|cause| cause.text(str::to_owned)).collect(),
    };
    let name = JobName::of_profile(profile);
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
    let mut page = Page::new(name.label()).asset(&REPORT_CSS).asset(&REPORT_JS);
    if let Some(repo) = &loaded.repo {
        page = page.repository(repo);
    }
    visitor.page(page, body)
}
