//! The pages that span jobs: repositories, a repository's runs, search, a destination's history, and alerts.

mod alert;
mod alerts;
mod findings;
mod history;
mod home;
mod paging;
mod parts;
mod question;
mod runs;
mod search;
mod shelf;

use axum::{
    Router,
    extract::Request,
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use tokio::sync::Semaphore;

pub use self::findings::occurrence;

pub fn routes() -> Router {
    Router::new()
        .route("/", get(home::home))
        .route("/alerts", get(alerts::page))
        .route("/alerts/{id}", get(alert::page).post(alert::decide))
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
