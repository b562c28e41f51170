//! The walkthrough's page. It works without script, which only adds the keys.

mod actions;
mod blocks;
mod code;
mod files;
mod frame;
mod highlight;
mod markdown;
mod proofs;
mod threads;

use std::collections::BTreeMap;

use axum::{
    Router,
    extract::{Path, Query},
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use maud::{Markup, html};
use runprint_walkthrough::{Account, Seen, model::Mark, page_route};
use serde::Deserialize;
use tokio::sync::Semaphore;

pub use self::highlight::grammar_notices;
use self::{code::Budget, threads::Threads};
use super::{
    load::{Loaded, load},
    off_thread,
};
use crate::web::{Asset, Failure, Page, Permission, Repo, Visitor};

pub static STYLE: Asset = Asset::new(
    "walkthrough.css",
    include_str!("../../../assets/walkthrough.css"),
);
pub static SCRIPT: Asset = Asset::new(
    "walkthrough.js",
    include_str!("../../../assets/walkthrough.js"),
);

/// Highlighting keeps a core busy.
static PAGES_AT_ONCE: Semaphore = Semaphore::const_new(4);

pub fn routes() -> Router {
    const PAGE: &str = "/repos/{owner}/{name}/pulls/{number}/walkthrough";
    Router::new()
        .route(PAGE, get(page).post(actions::act))
        .route(&format!("{PAGE}/attachments/{{digest}}"), get(attachment))
}

#[derive(Deserialize)]
struct Address {
    owner: String,
    name: String,
    number: String,
    #[serde(default)]
    digest: String,
}

impl Address {
    async fn open(&self, visitor: &Visitor) -> Result<(Repo, u64), Failure> {
        let number = self.number.parse().map_err(|_| Failure::NotFound)?;
        let repo = visitor
            .repository(&format!("{}/{}", self.owner, self.name))
            .await?;
        Ok((repo, number))
    }
}

/// Which part of which revision. Forms post to their page's own address, so they have it too.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Selection {
    revision: String,
    /// `files` for the diff by file.
    view: String,
    /// In that view, this path alone.
    file: String,
}

impl Selection {
    fn is_files(&self) -> bool {
        self.view == "files"
    }

    fn link(&self, visitor: &Visitor, loaded: &Loaded) -> String {
        let revision = ("revision", loaded.walkthrough.head_sha.as_str());
        let query = [revision, ("view", &self.view), ("file", &self.file)];
        visitor.site().link(&loaded.route(), &query)
    }
}

/// One visitor's view of one revision.
struct Reading<'a> {
    visitor: &'a Visitor,
    loaded: &'a Loaded,
    selection: &'a Selection,
    account: &'a Account<'a>,
    seen: Seen,
    /// By block id, whose marks the gate would count.
    approvals: BTreeMap<&'a str, Vec<String>>,
    threads: Threads<'a>,
    can_write: bool,
    budget: Budget,
}

impl Reading<'_> {
    fn can_act(&self) -> bool {
        self.visitor.user().is_some() && !self.loaded.is_frozen()
    }

    fn link(&self, view: &str, file: &str) -> String {
        let (view, file) = (view.to_owned(), file.to_owned());
        Selection {
            view,
            file,
            ..Selection::default()
        }
        .link(self.visitor, self.loaded)
    }

    /// A form that changes something. Its buttons say what.
    fn form(&self, class: &str, fields: &[(&str, &str)], content: &Markup) -> Markup {
        html! {
            form class=(class) method="post" action=(self.selection.link(self.visitor, self.loaded)) {
                @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
                (content)
            }
        }
    }

    fn on_github(&self, below: &str) -> Option<String> {
        let site = self.visitor.site().github()?.endpoints().web_url();
        Some(format!("{site}/{}/{below}", self.loaded.repo.name))
    }
}

async fn page(
    visitor: Visitor,
    Path(address): Path<Address>,
    Query(selection): Query<Selection>,
) -> Result<Response, Failure> {
    let (repo, number) = address.open(&visitor).await?;
    let turn = PAGES_AT_ONCE.acquire().await;
    let Some(loaded) = load(&visitor, &repo, number, &selection.revision).await? else {
        let page = Page::new(format!("Walkthrough of #{number}")).repository(&repo);
        return Ok(visitor.page(page.asset(&STYLE), frame::unexplained(&repo, number)));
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
    off_thread(move || {
        let _turn = turn;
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
        };
        let page = Page::new(format!("{} · #{number}", loaded.walkthrough.title)).repository(&repo);
        visitor.page(page.asset(&STYLE).asset(&SCRIPT).wide(), reading.body())
    })
    .await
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

fn attachment_route(loaded: &Loaded, digest: &str) -> String {
    let page = page_route(loaded.repo.name.as_str(), loaded.pull.number);
    format!("{page}/attachments/{digest}")
}
