//! The pages: a job's report and its JSON twin, a repository's runs, search, and signing in.
//!
//! A handler takes a [`Visitor`], asks it for a [`Repo`], which is the access check, and
//! returns [`Visitor::page`] or a [`Failure`].

mod assets;
mod authority;
mod browse;
mod failure;
mod guard;
mod layout;
mod report;
mod session;
mod sign_in;
mod site;
mod text;
mod visitor;

use axum::{Router, middleware, routing::get};
pub use runprint_github::Permission;
use tower_http::compression::{CompressionLayer, CompressionLevel};

pub use self::{
    assets::{WALKTHROUGH_CSS, WALKTHROUGH_JS},
    failure::Failure,
    layout::Page,
    report::report_file,
    site::{Settings, Site},
    text::{Host, Text},
    visitor::{Repo, User, View, Visitor},
};
pub(crate) use self::{report::permalink, text::Time};

impl Site {
    /// All the pages and `more`, behind the same headers and checks.
    pub fn router(&self, more: Router) -> Router {
        let pages = Router::new()
            .route("/public/runs/{run}", get(report::page))
            .route("/api/public/runs/{run}", get(report::json))
            .route("/assets/{name}", get(assets::serve))
            .route("/robots.txt", get("User-agent: *\nDisallow: /\n"))
            .merge(browse::routes())
            .merge(sign_in::routes())
            .merge(more)
            .fallback(async || Failure::NotFound)
            .layer(CompressionLayer::new().quality(CompressionLevel::Precise(3)));
        // Outside the routing, since it takes the prefix off the path.
        let guard = middleware::from_fn_with_state(self.clone(), guard::guard);
        Router::new().fallback_service(pages).layer(guard)
    }
}
