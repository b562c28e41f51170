//! The pages that span jobs: repositories, a repository's runs, search, and a destination's history.

mod findings;
mod history;
mod runs;
mod search;
mod shelf;

use axum::{
    Router,
    extract::{Query, Request, rejection::QueryRejection},
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use maud::{Markup, html};
use tokio::sync::Semaphore;

pub use self::findings::occurrence;
use super::{Failure, Page, Text, View, Visitor, assets::BROWSE_CSS};

pub fn routes() -> Router {
    Router::new()
        .route("/", get(home))
        .route("/search", get(search::page))
        .route("/repos/{owner}/{name}", get(runs::page))
        .route("/repos/{owner}/{name}/history", get(history::page))
        .route_layer(middleware::from_fn(in_turn))
}

/// Anybody may ask for these, and they must leave the store's connections to others too.
async fn in_turn(request: Request, next: Next) -> Response {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let _turn = TURNS.acquire().await;
    next.run(request).await
}

fn page(title: &str) -> Page {
    Page::new(title).asset(&BROWSE_CSS)
}

fn fields<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, Failure> {
    let query = query.map_err(|refusal| Failure::BadRequest(refusal.body_text()))?;
    Ok(query.0)
}

/// A search for a destination, in one repository or in all.
fn quick_search(visitor: &Visitor, repo: &str) -> Markup {
    html! {
        form .inline.quick role="search" action=(visitor.site().path("/search")) {
            @if !repo.is_empty() { input type="hidden" name="repo" value=(repo); }
            input type="search" name="destination" required aria-label="Search for a destination"
                placeholder="Host, *.domain or address" autocapitalize="none" spellcheck="false";
            button .button { "Search" }
        }
    }
}

async fn home(visitor: Visitor) -> Result<Response, Failure> {
    let library = shelf::Library::of(&visitor).await?;
    let body = html! {
        header .heading { h1 { "Repositories" } (quick_search(&visitor, "")) }
        div .card {
            ul #repositories .rows {
                @for (name, view) in &library.names {
                    li .line {
                        a href=(visitor.site().path(&format!("/repos/{name}"))) { (Text(name)) }
                        @if *view == View::Public { span .badge { "public" } }
                    }
                }
            }
            @if library.names.is_empty() {
                p .empty {
                    "Nothing that you can see has been recorded."
                    @if visitor.is_anonymous() {
                        " " a href=(visitor.sign_in_path()) { "Sign in" } " for private repositories."
                    }
                }
            }
        }
        @if library.is_cut {
            p .muted.small {
                "Only the most recently recorded are listed. Any other is at " code { "/repos/OWNER/NAME" } "."
            }
        }
    };
    Ok(visitor.page(page("Repositories"), body))
}
