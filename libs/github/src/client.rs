//! The one way to GitHub: tokens, limits, retries, redirects and paging.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, header};
use jiff::Timestamp;
use moka::sync::Cache;
use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    call::{Call, Page},
    clock::Clock,
    credentials::{AppKey, Credentials},
    error::Error,
    limits::Throttle,
    names::{Endpoints, RepoName},
    transport::Transport,
    types::{Author, Id},
};

const TRIES: u32 = 3;
const MAX_REDIRECTS: usize = 3;
const MAX_ITEMS: usize = 10_000;
const CACHED_REPOSITORIES: u64 = 100_000;
const CACHE_BYTES: u64 = 32 << 20;
/// Roughly what a cached reply costs beside its body.
const CACHE_ENTRY_BYTES: usize = 512;
/// A token with less than this to live is replaced.
const TOKEN_MARGIN: Duration = Duration::from_mins(5);

pub struct Client {
    endpoints: Endpoints,
    pub(crate) credentials: Credentials,
    transport: Arc<dyn Transport>,
    clock: Clock,
    retry_pause: Duration,
    pub(crate) author: OnceCell<Author>,
    /// The account of the plain token, or of the App itself.
    own: Account,
    installation_ids: Cache<RepoName, u64>,
    installations: Mutex<HashMap<u64, Arc<Account>>>,
    /// Replies with their tags, for conditional requests: an unchanged one costs no quota.
    cache: Cache<Url, (HeaderValue, Page)>,
}

/// What GitHub counts requests against.
#[derive(Default)]
struct Account {
    throttle: Mutex<Throttle>,
    /// Held while a token is fetched, so that only one is.
    token: tokio::sync::Mutex<Option<Token>>,
}

#[derive(Deserialize)]
struct Token {
    token: String,
    expires_at: Timestamp,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Client {
    pub fn new(
        endpoints: Endpoints,
        credentials: Credentials,
        transport: impl Transport + 'static,
    ) -> Self {
        Self::sharing(endpoints, credentials, Arc::new(transport))
    }

    /// A client of the same GitHub for someone else, with limits and a cache of its own.
    #[must_use]
    pub fn acting_as(&self, credentials: Credentials) -> Self {
        let transport = Arc::clone(&self.transport);
        let other = Self::sharing(self.endpoints.clone(), credentials, transport);
        other
            .with_clock(self.clock)
            .with_retry_pause(self.retry_pause)
    }

    fn sharing(
        endpoints: Endpoints,
        credentials: Credentials,
        transport: Arc<dyn Transport>,
    ) -> Self {
        Self {
            endpoints,
            credentials,
            transport,
            clock: Clock::default(),
            retry_pause: Duration::from_millis(250),
            author: OnceCell::new(),
            own: Account::default(),
            installation_ids: Cache::new(CACHED_REPOSITORIES),
            installations: Mutex::default(),
            cache: Cache::builder()
                .max_capacity(CACHE_BYTES)
                .weigher(|_, (_, page): &(_, Page)| {
                    u32::try_from(page.body.len() + CACHE_ENTRY_BYTES).unwrap_or(u32::MAX)
                })
                .build(),
        }
    }

    /// Its token is a workflow's, which cannot ask who it is.
    #[must_use]
    pub fn in_workflow(self) -> Self {
        let author = OnceCell::from(Author::Workflow);
        Self { author, ..self }
    }

    #[must_use]
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets the pause before the second of three tries. The third waits twice as long.
    #[must_use]
    pub fn with_retry_pause(self, retry_pause: Duration) -> Self {
        Self {
            retry_pause,
            ..self
        }
    }

    pub fn endpoints(&self) -> &Endpoints {
        &self.endpoints
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub(crate) fn installation_call(&self, name: &RepoName) -> Call<'static> {
        self.get(format!("repos/{name}/installation").split('/'))
    }

    pub(crate) fn get<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Call<'static> {
        Call::new(Method::GET, self.endpoints.url(path))
    }

    pub(crate) async fn fetch<T: DeserializeOwned>(&self, call: &Call<'_>) -> Result<T, Error> {
        call.read(&self.send(call).await?)
    }

    /// Reads pages until `take` returns false or there is no next one.
    pub(crate) async fn each_page<T: DeserializeOwned>(
        &self,
        mut call: Call<'_>,
        mut take: impl FnMut(T) -> bool,
    ) -> Result<(), Error> {
        let size = call.page_size;
        call.url
            .query_pairs_mut()
            .append_pair("per_page", &size.to_string());
        for _ in 0..MAX_ITEMS.div_ceil(size) {
            let page = self.send(&call).await?;
            match (take(call.read(&page)?), page.next) {
                (true, Some(next)) => call.url = next,
                _ => return Ok(()),
            }
        }
        Err(call.unreadable(&format!("the list has more than {MAX_ITEMS} items")))
    }

    pub(crate) async fn all<P: DeserializeOwned, T>(
        &self,
        call: Call<'_>,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        let take = |page| {
            all.extend(items(page));
            true
        };
        self.each_page(call, take).await?;
        Ok(all)
    }

    pub(crate) async fn send(&self, call: &Call<'_>) -> Result<Page, Error> {
        let (key, name) = match (&self.credentials, call.repository) {
            (Credentials::None, _) => return self.send_as(&self.own, None, call).await,
            (Credentials::Token(token), _) => {
                return self.send_as(&self.own, Some(token), call).await;
            }
            (Credentials::App(key), None) => return self.send_as_app(key, call).await,
            (Credentials::App(key), Some(name)) => (key, name),
        };
        match self.send_as_installation(key, name, call).await {
            // The token was revoked or ran out early, or the App was installed anew.
            Err(Error::Refused { status: 401, .. } | Error::NotInstalled { .. })
                if self.forget_installation(name) =>
            {
                self.send_as_installation(key, name, call).await
            }
            result => result,
        }
    }

    /// A request to the web site, which takes none of the API's headers.
    pub(crate) async fn send_to_site(
        &self,
        call: &Call<'_>,
        request: Request<Bytes>,
    ) -> Result<Page, Error> {
        let reply = self.exchange(&Account::default(), call, request).await?;
        if !reply.status().is_success() {
            return Err(call.refusal(&reply));
        }
        let (body, next) = (reply.into_body(), None);
        Ok(Page { body, next })
    }

    fn forget_installation(&self, name: &RepoName) -> bool {
        let id = self.installation_ids.remove(name);
        id.inspect(|id| drop(lock(&self.installations).remove(id)))
            .is_some()
    }

    async fn send_as_app(&self, key: &AppKey, call: &Call<'_>) -> Result<Page, Error> {
        let jwt = key.jwt(self.clock.now());
        self.send_as(&self.own, Some(&jwt), call).await
    }

    async fn send_as_installation(
        &self,
        key: &AppKey,
        name: &RepoName,
        call: &Call<'_>,
    ) -> Result<Page, Error> {
        let not_installed = |error: Error| {
            if error.is_not_found() {
                let repository = name.to_string();
                return Error::NotInstalled { repository };
            }
            error
        };
        let id = self.installation_id(key, name).await;
        let id = id.map_err(not_installed)?;
        let account = Arc::clone(lock(&self.installations).entry(id).or_default());
        let token = self.installation_token(key, id, &account).await;
        let token = token.map_err(not_installed)?;
        self.send_as(&account, Some(&token), call).await
    }

    async fn installation_id(&self, key: &AppKey, name: &RepoName) -> Result<u64, Error> {
        if let Some(id) = self.installation_ids.get(name) {
            return Ok(id);
        }
        let call = self.installation_call(name);
        let found: Id = call.read(&self.send_as_app(key, &call).await?)?;
        self.installation_ids.insert(name.clone(), found.id);
        Ok(found.id)
    }

    async fn installation_token(
        &self,
        key: &AppKey,
        id: u64,
        account: &Account,
    ) -> Result<SecretString, Error> {
        let mut held = account.token.lock().await;
        let horizon = self.clock.now() + TOKEN_MARGIN;
        if let Some(token) = held.as_ref().filter(|token| token.expires_at > horizon) {
            return Ok(token.token.as_str().into());
        }
        let path = ["app", "installations", &id.to_string(), "access_tokens"];
        let mut call = Call::new(Method::POST, self.endpoints.url(path));
        call.repeatable = true;
        let token: Token = call.read(&self.send_as_app(key, &call).await?)?;
        Ok(held.insert(token).token.as_str().into())
    }

    async fn send_as(
        &self,
        account: &Account,
        token: Option<&SecretString>,
        call: &Call<'_>,
    ) -> Result<Page, Error> {
        let cached = call.conditional.then(|| self.cache.get(&call.url));
        let (etag, cached) = cached.flatten().unzip();
        let mut url = call.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let request = call.request(&url, token, etag.as_ref())?;
            let reply = self.exchange(account, call, request).await?;
            let text = |name| reply.headers().get(name)?.to_str().ok();
            match (reply.status().as_u16(), text(header::LOCATION), &cached) {
                (304, _, Some(page)) => return Ok(page.clone()),
                (302, Some(location), _) if call.leads_away => {
                    let is_safe = |it: &Url| ["https", url.scheme()].contains(&it.scheme());
                    let away = url.join(location).ok().filter(is_safe);
                    let away = away.ok_or_else(|| call.unreadable(&"it leads to no https URL"))?;
                    return self
                        .send_to_site(call, call.request(&away, None, None)?)
                        .await;
                }
                (301 | 302 | 307 | 308, Some(location), _) => {
                    url = self.own_url(call, location)?;
                    // A repository that moved may belong to another installation now.
                    if let Some(name) = call.repository {
                        self.installation_ids.remove(name);
                    }
                }
                (200..=299, ..) => {
                    let next = text(header::LINK).and_then(next_link);
                    let page = Page {
                        body: reply.body().clone(),
                        next: next.map(|next| self.own_url(call, next)).transpose()?,
                    };
                    if let (true, Some(etag)) = (call.conditional, reply.headers().get("etag")) {
                        self.cache
                            .insert(call.url.clone(), (etag.clone(), page.clone()));
                    }
                    return Ok(page);
                }
                _ => return Err(call.refusal(&reply)),
            }
        }
        Err(call.unreadable(&"too many redirects"))
    }

    /// A link from a reply, provided that following it shows the token to nobody else.
    fn own_url(&self, call: &Call<'_>, link: &str) -> Result<Url, Error> {
        let url = call.url.join(link).ok();
        url.filter(|url| url.origin() == self.endpoints.api_url().origin())
            .ok_or_else(|| call.unreadable(&format!("it leads away from the API, to {link}")))
    }

    async fn exchange(
        &self,
        account: &Account,
        call: &Call<'_>,
        request: Request<Bytes>,
    ) -> Result<Response<Bytes>, Error> {
        let count = |outcome: &'static str| {
            metrics::counter!("runprint_github_requests_total", "outcome" => outcome).increment(1);
        };
        let mut tries = 0;
        loop {
            if let Some(until) = lock(&account.throttle).blocked_until(self.clock.now()) {
                return Err(Error::RateLimited { until });
            }
            let cause = match self.transport.exchange(request.clone()).await {
                Ok(reply) if reply.status().is_server_error() => reply.status().to_string(),
                Ok(reply) => {
                    let limited = lock(&account.throttle).observe(&reply, self.clock.now());
                    count(limited.map_or("answered", |_| "rate_limited"));
                    return limited.map_or(Ok(reply), |until| Err(Error::RateLimited { until }));
                }
                Err(error) => error.to_string(),
            };
            count("failed");
            tries += 1;
            if tries == TRIES || !call.repeatable {
                let request = call.name();
                return Err(Error::Unavailable { request, cause });
            }
            if !self.retry_pause.is_zero() {
                tokio::time::sleep(self.retry_pause * tries).await;
            }
        }
    }
}

fn next_link(links: &str) -> Option<&str> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    let next = links.find(|(_, parameters)| parameters.contains("rel=\"next\""));
    next.map(|(url, _)| url)
}
