//! One request to the API, and what comes of it.

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, header};
use runprint_model::text::visible;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::{error::Error, names::RepoName};

#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub method: Method,
    pub url: Url,
    /// An App makes the call as its installation on this repository.
    pub repository: Option<&'a RepoName>,
    pub body: Option<Value>,
    /// Whether it can be sent again when it may already have taken effect.
    pub repeatable: bool,
    pub conditional: bool,
    /// It is answered with a link to another host, which is followed without the token.
    pub leads_away: bool,
    /// Of a list.
    pub page_size: usize,
}

#[derive(Clone)]
pub(crate) struct Page {
    pub body: Bytes,
    pub next: Option<Url>,
}

impl Call<'_> {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            repeatable: method != Method::POST,
            conditional: method == Method::GET,
            method,
            url,
            repository: None,
            body: None,
            leads_away: false,
            page_size: 100,
        }
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.method, self.url.path())
    }

    pub fn unreadable(&self, cause: &dyn std::fmt::Display) -> Error {
        let (request, cause) = (self.name(), visible(&format!("{cause:.300}")));
        Error::Unreadable { request, cause }
    }

    pub fn read<T: DeserializeOwned>(&self, page: &Page) -> Result<T, Error> {
        serde_json::from_slice(&page.body).map_err(|error| self.unreadable(&error.to_string()))
    }

    pub fn refusal(&self, reply: &Response<Bytes>) -> Error {
        let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let message = body["message"].as_str().unwrap_or("no reason given");
        Error::Refused {
            request: self.name(),
            status: reply.status().as_u16(),
            message: visible(&format!("{message:.300}")),
        }
    }

    pub fn request(
        &self,
        url: &Url,
        token: Option<&SecretString>,
        etag: Option<&HeaderValue>,
    ) -> Result<Request<Bytes>, Error> {
        let mut request = Request::builder()
            .method(&self.method)
            .uri(url.as_str())
            .header(header::ACCEPT, "application/vnd.github+json")
            .header(
                "user-agent",
                concat!("runprint/", env!("CARGO_PKG_VERSION")),
            )
            .header("x-github-api-version", "2022-11-28");
        if let Some(token) = token {
            let bearer = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()));
            let mut bearer =
                bearer.map_err(|_| self.unreadable(&"its token is no header value"))?;
            bearer.set_sensitive(true);
            request = request.header(header::AUTHORIZATION, bearer);
        }
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        if self.body.is_some() {
            request = request.header(header::CONTENT_TYPE, "application/json");
        }
        let body = self.body.as_ref().map(Value::to_string).unwrap_or_default();
        if self.method == Method::POST {
            request = request.header(header::CONTENT_LENGTH, body.len());
        }
        let request = request.body(body.into());
        request.map_err(|error| self.unreadable(&error))
    }
}
