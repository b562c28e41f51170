//! What all pages share.

use std::{sync::Arc, time::Duration};

use runprint_github::{Client, OAuthClient};
use runprint_model::BaseUrl;
use runprint_render::Rules;
use runprint_store::Store;
use url::Url;

use super::{authority::Authority, failure::Failure};
use crate::access::{Guests, Readers};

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
        }
    }
}

/// What all pages share. It is cheap to clone.
#[derive(Clone)]
pub struct Site(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub store: Store,
    pub settings: Settings,
    pub readers: Readers,
    pub authority: Authority,
    /// The public URL's path, with no slash at its end.
    pub prefix: String,
    /// The public URL's scheme, host and port.
    pub origin: Option<String>,
}

impl Site {
    pub fn new(store: Store, settings: Settings) -> Self {
        let url = settings.public_url.as_ref();
        let url = url.and_then(|url| Url::parse(&url.to_string()).ok());
        let prefix = url.as_ref().map_or("", Url::path).trim_end_matches('/');
        Self(Arc::new(Shared {
            readers: Readers::new(store.clone(), Guests::Nobody),
            authority: Authority::new(settings.access_cache),
            prefix: prefix.to_owned(),
            origin: url.map(|url| url.origin().ascii_serialization()),
            store,
            settings,
        }))
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn github(&self) -> Option<&Client> {
        self.0.settings.github.as_ref()
    }

    pub(super) async fn rules(&self) -> Result<Arc<Rules>, Failure> {
        Rules::of_stored(self.store().rules().await?).map_err(|error| {
            tracing::error!(%error, "a stored alias or mask cannot be read");
            Failure::Unavailable
        })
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

    pub(super) fn is_secure(&self) -> bool {
        let origin = self.0.origin.as_ref();
        origin.map_or(self.0.settings.tls, |origin| origin.starts_with("https:"))
    }
}
