//! The pages: a job's report and its JSON twin, a repository's runs, search, and signing in.
//!
//! A handler takes a [`Visitor`], asks it for a [`Repo`], which is the access check, and
//! returns [`Visitor::page`] or a [`Failure`].

mod assets;
mod authority;
mod browse;
mod cache;
mod failure;
mod guard;
mod layout;
mod report;
mod session;
mod sign_in;
mod text;
mod visitor;

use std::{sync::Arc, time::Duration};

use axum::{Router, middleware, routing::get};
use runprint_github::{Client, OAuthClient};
use runprint_review::{Aliases, BaseUrl, Masks};
use runprint_store::Store;
use tokio::sync::Semaphore;
use url::Url;

pub use self::{
    assets::Asset,
    failure::Failure,
    layout::Page,
    text::{Host, Text},
    visitor::{Repo, User, View, Visitor},
};
pub use runprint_github::Permission;

pub(crate) use self::{
    report::permalink,
    text::{Time, milliseconds},
};

use self::authority::Authority;
use crate::access::Readers;

/// A profile may take hundreds of megabytes once it is unpacked.
const REPORTS_AT_ONCE: usize = 4;

pub struct Settings {
    /// Where browsers reach the pages. Signing in with GitHub needs it.
    pub public_url: Option<BaseUrl>,
    /// Whether the listener itself speaks TLS.
    pub tls: bool,
    /// Without it, only reader tokens open anything.
    pub github: Option<Client>,
    pub oauth: Option<OAuthClient>,
    /// How long GitHub's word on visibility and on roles is believed.
    pub access_cache: Duration,
    /// Nothing is public, whatever GitHub says.
    pub private_reports: bool,
    pub masks: Masks,
    pub aliases: Aliases,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            public_url: None,
            tls: false,
            github: None,
            oauth: None,
            access_cache: Duration::from_mins(1),
            private_reports: false,
            masks: Masks::default(),
            aliases: Aliases::default(),
        }
    }
}

/// What all pages share. It is cheap to clone.
#[derive(Clone)]
pub struct Site(Arc<Shared>);

struct Shared {
    store: Store,
    settings: Settings,
    readers: Readers,
    authority: Authority,
    /// The public URL's path, with no slash at its end.
    prefix: String,
    /// The public URL's scheme, host and port.
    origin: Option<String>,
    reports: Arc<Semaphore>,
}

impl Site {
    pub fn new(store: Store, settings: Settings) -> Self {
        let url = settings.public_url.as_ref();
        let url = url.and_then(|url| Url::parse(&url.to_string()).ok());
        let prefix = url.as_ref().map_or("", Url::path).trim_end_matches('/');
        Self(Arc::new(Shared {
            // Not even on loopback: a proxy in front would make everybody local.
            readers: Readers::new(store.clone(), false),
            authority: Authority::new(settings.access_cache),
            prefix: prefix.to_owned(),
            origin: url.map(|url| url.origin().ascii_serialization()),
            reports: Arc::new(Semaphore::new(REPORTS_AT_ONCE)),
            store,
            settings,
        }))
    }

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
            .fallback(async || Failure::NotFound);
        // Outside the routing, since it takes the prefix off the path.
        let guard = middleware::from_fn_with_state(self.clone(), guard::guard);
        Router::new().fallback_service(pages).layer(guard)
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn github(&self) -> Option<&Client> {
        self.0.settings.github.as_ref()
    }

    pub fn aliases(&self) -> &Aliases {
        &self.0.settings.aliases
    }

    pub fn masks(&self) -> &Masks {
        &self.0.settings.masks
    }

    pub fn public_url(&self) -> Option<&BaseUrl> {
        self.0.settings.public_url.as_ref()
    }

    /// A route's path as a browser must ask for it.
    pub fn path(&self, route: &str) -> String {
        format!("{}{route}", self.0.prefix)
    }

    /// [`Self::path`] with a query, less the parameters that are empty.
    pub fn link(&self, route: &str, query: &[(&str, &str)]) -> String {
        let given = query.iter().filter(|(_, value)| !value.is_empty());
        let mut encoded = url::form_urlencoded::Serializer::new(String::new());
        match encoded.extend_pairs(given).finish().as_str() {
            "" => self.path(route),
            query => format!("{}{route}?{query}", self.0.prefix),
        }
    }

    fn is_secure(&self) -> bool {
        let origin = self.0.origin.as_ref();
        origin.map_or(self.0.settings.tls, |origin| origin.starts_with("https:"))
    }
}
