//! Where an outlet posts. Its URL and headers may be secrets, so no error or log has them.

use std::{error::Error, time::Duration};

use reqwest::{
    Client, StatusCode,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use runprint_net::is_loopback;
use url::Url;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidEndpoint(&'static str);

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("it answered {0}")]
    Refused(StatusCode),
    #[error("{0}")]
    Unreachable(String),
}

#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    url: Url,
}

impl Endpoint {
    /// `headers` are lines of `NAME=VALUE` or `NAME: VALUE`.
    pub fn new(url: &str, headers: &str, allow_plaintext: bool) -> Result<Self, InvalidEndpoint> {
        let url = Url::parse(url.trim())
            .ok()
            .filter(|it| ["http", "https"].contains(&it.scheme()));
        let url = url.ok_or(InvalidEndpoint(
            "expected a URL such as https://hooks.example.org/runprint",
        ))?;
        let is_local = url.host_str().is_some_and(is_loopback);
        if url.scheme() == "http" && !is_local && !allow_plaintext {
            return Err(InvalidEndpoint(
                "an http URL of another host needs --allow-plaintext",
            ));
        }
        let header = |line: &str| {
            let (name, value) = line.split_once(['=', ':'])?;
            let mut value = HeaderValue::from_str(value.trim()).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name.trim()).ok()?, value))
        };
        let headers = headers
            .lines()
            .filter(|it| !it.trim().is_empty())
            .map(header);
        let headers: Option<HeaderMap> = headers.collect();
        let mut client = Client::builder()
            .default_headers(headers.ok_or(InvalidEndpoint(
                "each header must be NAME=VALUE on a line of its own",
            ))?)
            .user_agent(concat!("runprint/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT);
        if is_local {
            client = client.no_proxy();
        }
        let client = client
            .build()
            .map_err(|_| InvalidEndpoint("cannot set up TLS"))?;
        Ok(Self { client, url })
    }

    /// The same, with its path ending in this.
    #[must_use]
    pub(crate) fn ending_in(mut self, end: &str) -> Self {
        let start = self.url.path().trim_end_matches('/').trim_end_matches(end);
        self.url.set_path(&format!("{start}{end}"));
        self
    }

    pub(crate) async fn post(
        &self,
        json: String,
        headers: &[(&str, &str)],
    ) -> Result<(), SendError> {
        let mut request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json");
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let reply = request.body(json).send().await.map_err(|error| {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn Error), |it| (*it).source());
            SendError::Unreachable(
                causes
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(": "),
            )
        })?;
        match reply.status() {
            status if status.is_success() => Ok(()),
            status => Err(SendError::Refused(status)),
        }
    }
}
