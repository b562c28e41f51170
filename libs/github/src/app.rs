//! The operations on the App and on the account behind a token.

use std::collections::BTreeMap;

use http::Method;
use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    call::Call,
    client::Client,
    credentials::Credentials,
    error::{Error, optional},
    names::RepoName,
    types::Author,
};

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct App {
    pub id: u64,
    pub slug: String,
    pub html_url: String,
    pub events: Vec<String>,
}

/// An App that was just made from a manifest. GitHub shows its secrets only this once.
#[derive(Deserialize)]
#[non_exhaustive]
pub struct NewApp {
    #[serde(flatten)]
    pub app: App,
    pub pem: String,
    pub webhook_secret: Option<String>,
    pub client_id: String,
    pub client_secret: String,
}

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Installation {
    pub id: u64,
    #[serde(default)]
    account: serde_json::Value,
    /// What the account granted, which may lag behind what the App asks for.
    pub permissions: BTreeMap<String, String>,
    pub suspended_at: Option<Timestamp>,
}

impl Installation {
    pub fn account(&self) -> &str {
        let name = |field| self.account[field].as_str();
        name("login").or(name("slug")).unwrap_or_default()
    }
}

impl Client {
    pub async fn author(&self) -> Result<&Author, Error> {
        let find = || async {
            match &self.credentials {
                Credentials::App(key) => Ok(Author::App(key.id)),
                _ => self.fetch(&self.get(["user"])).await.map(Author::User),
            }
        };
        self.author.get_or_try_init(find).await
    }

    pub async fn app(&self) -> Result<App, Error> {
        self.fetch(&self.get(["app"])).await
    }

    pub async fn installations(&self) -> Result<Vec<Installation>, Error> {
        let mut call = self.get(["app", "installations"]);
        call.conditional = false;
        self.all(call, |page| page).await
    }

    pub async fn installation(&self, name: &RepoName) -> Result<Option<Installation>, Error> {
        optional(self.fetch(&self.installation_call(name)).await)
    }

    /// The last step of GitHub's manifest flow. It needs no credentials.
    pub async fn convert_manifest(&self, code: &str) -> Result<NewApp, Error> {
        let url = self.endpoints().url(["app-manifests", code, "conversions"]);
        let mut call = Call::new(Method::POST, url);
        // A code works once, so a second try can make no second App.
        call.repeatable = true;
        self.fetch(&call).await
    }
}
