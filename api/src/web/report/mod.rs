//! A job's report at the comment's permalink, and its JSON twin.

mod aside;
mod body;
mod changes;
mod file;
mod filter;
mod heading;
mod load;
mod row_text;
mod sheet;
mod steps;
mod timeline;
mod tree;

use axum::{
    extract::{Path, RawQuery, rejection::PathRejection},
    http::header,
    response::{IntoResponse, Response},
};
use runprint_model::{
    ProfileId, job::JobName, json::write_compared, message::to_value, text::visible_json,
};
use runprint_render::{Masks, Public};
use url::form_urlencoded;

pub use self::{file::report_file, sheet::permalink};
use self::{
    filter::Filter,
    load::{Loaded, Permitted},
    sheet::Sheet,
};
use super::{
    Failure, Page, Visitor,
    assets::{REPORT_CSS, REPORT_JS},
};
use crate::work::{GivenUp, Turn, Wanted};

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
) -> Result<(Permitted, Turn), Failure> {
    let (Ok(Path(run)), [id]) = (run, &parameter(query, "profile")[..]) else {
        return Err(Failure::NotFound);
    };
    let id: ProfileId = id.parse().map_err(|_| Failure::NotFound)?;
    let job = Permitted::find(visitor, &run, id).await?;
    let turn = Turn::of(job.repo.as_ref().map_or("", |repo| repo.name.as_str())).await;
    Ok((job, turn))
}

pub async fn json(
    visitor: Visitor,
    run: Result<Path<String>, PathRejection>,
    RawQuery(query): RawQuery,
) -> Result<Response, Failure> {
    let (job, turn) = select(&visitor, run, query.as_deref()).await?;
    let (view, loaded) = (job.view(), job.load(&visitor).await?);
    let written = turn.run(move |wanted| {
        let loaded = Public::new(loaded, visitor.masks(view));
        wanted.check()?;
        let comparison = loaded
            .comparison(&visitor)
            .and_then(|it| to_value(&it).ok());
        wanted.check()?;
        Ok(visible_json(&write_compared(
            loaded.profile(),
            comparison.as_ref(),
        )))
    });
    Ok(([(header::CONTENT_TYPE, "application/json")], written.await?).into_response())
}

pub async fn page(
    visitor: Visitor,
    run: Result<Path<String>, PathRejection>,
    RawQuery(query): RawQuery,
) -> Result<Response, Failure> {
    let (job, turn) = select(&visitor, run, query.as_deref()).await?;
    let filter = Filter::new(&parameter(query.as_deref(), "filter").join(" "))?;
    let (view, loaded) = (job.view(), job.load(&visitor).await?);
    let drawn = turn.run(move |wanted| {
        let masks = visitor.masks(view);
        draw(
            &visitor,
            &Public::new(loaded, masks),
            masks,
            &filter,
            wanted,
        )
    });
    Ok(drawn.await?)
}

fn draw(
    visitor: &Visitor,
    loaded: &Public<Loaded>,
    masks: &Masks,
    filter: &Filter,
    wanted: &Wanted,
) -> Result<Response, GivenUp> {
    wanted.check()?;
    let diff = loaded.diff(visitor);
    let sheet = Sheet::new(Some(visitor.site()), (loaded, masks), diff, wanted);
    wanted.check()?;
    let name = JobName::of_profile(loaded.profile());
    let body = sheet.body(&name, filter);
    let mut page = Page::new(name.label()).asset(&REPORT_CSS).asset(&REPORT_JS);
    if let Some(repo) = &loaded.repo {
        page = page.repository(repo);
    }
    wanted.check()?;
    Ok(visitor.page(page, body))
}
