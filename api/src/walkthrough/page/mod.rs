//! The walkthrough's page. It works without script, which only adds the keys.

mod actions;
mod blocks;
mod budget;
mod code;
mod files;
mod frame;
mod highlight;
mod markdown;
mod news;
mod placement;
mod posted;
mod proofs;
mod reading;
mod threads;

use axum::{
    Router,
    extract::{DefaultBodyLimit, Path, Query},
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use runprint_walkthrough::{Account, Seen, model::Mark};

pub use self::highlight::grammar_notices;
use self::{
    budget::Budget,
    placement::Threads,
    reading::{Address, Reading, Selection},
};
use super::load::load;
use crate::{
    web::{Failure, Page, Permission, Visitor, WALKTHROUGH_CSS, WALKTHROUGH_JS},
    work::Turn,
};

/// A form carries all of its sender's drafts.
const MAX_FORM_BYTES: usize = 16 << 20;

pub fn routes() -> Router {
    const PAGE: &str = "/repos/{owner}/{name}/pulls/{number}/walkthrough";
    Router::new()
        .route(PAGE, get(page).post(actions::act))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route(&format!("{PAGE}/attachments/{{digest}}"), get(attachment))
}

async fn page(
    visitor: Visitor,
    Path(address): Path<Address>,
    Query(selection): Query<Selection>,
) -> Result<Response, Failure> {
    let (repo, number) = address.open(&visitor).await?;
    let Some(loaded) = load(&visitor, &repo, number, &selection.revision).await? else {
        let page = Page::new(format!("Walkthrough of #{number}")).repository(&repo);
        return Ok(visitor.page(
            page.asset(&WALKTHROUGH_CSS),
            frame::unexplained(&repo, number),
        ));
    };
    let store = visitor.site().store();
    let seen = match visitor.user() {
        Some(user) => store.seen(&loaded.pull, user.id).await?,
        None => Seen::default(),
    };
    let mut marks: Vec<Mark> = Vec::new();
    if !loaded.record.added.is_empty() {
        marks = store.writers_marks(&loaded.pull).await?;
    }
    let can_write = visitor
        .permission(&repo)
        .await
        .is_ok_and(|it| it >= Permission::Write);
    let turn = Turn::of(repo.name.as_str()).await;
    let drawn = turn.run(move |wanted| {
        let account = Account::new(&loaded.walkthrough, &loaded.record);
        let reading = Reading {
            visitor: &visitor,
            loaded: &loaded,
            selection: &selection,
            approvals: account.approvals(&marks),
            threads: Threads::place(&loaded.threads, &account),
            account: &account,
            seen,
            can_write,
            budget: Budget::new(),
            wanted,
            as_of: news::as_of(&loaded.threads),
        };
        let page = Page::new(format!("{} · #{number}", loaded.walkthrough.title)).repository(&repo);
        let (page, body) = (
            page.asset(&WALKTHROUGH_CSS).asset(&WALKTHROUGH_JS),
            reading.body(),
        );
        wanted.check().map(|()| visitor.page(page.wide(), body))
    });
    Ok(drawn.await?)
}

/// No stored type can run script. The policy says so once more, and gives it no origin.
async fn attachment(visitor: Visitor, Path(address): Path<Address>) -> Result<Response, Failure> {
    let (repo, number) = address.open(&visitor).await?;
    let store = visitor.site().store();
    let pull = store.explained_pull(&repo.id, number).await?;
    let pull = pull.filter(|_| address.digest.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let found = store
        .attachment(&pull.ok_or(Failure::NotFound)?, &address.digest)
        .await?;
    let (media_type, content) = found.ok_or(Failure::NotFound)?;
    let policy = "sandbox; default-src 'none'; frame-ancestors 'none'".to_owned();
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, policy),
    ];
    Ok((headers, content).into_response())
}
