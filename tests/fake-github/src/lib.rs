//! A stateful fake of GitHub, with switches for the ways in which the real one misbehaves.
//!
//! ```text
//! let github = FakeGitHub::new();
//! let server = github.listen("127.0.0.1:0");
//! let pull = github.repository("acme/shop").open_pull_request("bump");
//! let run = pull.start_run("CI");
//! let job = run.job("build").start("runner-1");
//! job.complete(&["Install"]);
//! run.complete();
//! let comment = pull.wait_for_comment(|body| body.contains("recorded"));
//! ```
//!
//! It shares no code with Runprint's client, so that the two cannot agree on a mistake.

mod actions;
mod api;
mod artifacts;
mod auth;
mod faults;
mod history;
mod oidc;
mod people;
mod repository;
mod routes;
mod schemas;
mod server;
mod shapes;
mod state;
mod webhooks;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::{
    body::Bytes,
    http::{Request, Response},
};
use jiff::Timestamp;

pub use crate::{
    actions::{Job, Run},
    api::Served,
    auth::{App, TOKEN, WORKFLOW_TOKEN},
    faults::{Fault, Limit},
    history::History,
    oidc::OWNER_ID,
    repository::{PullRequest, Repository},
    server::Server,
    state::{CheckRun, Comment},
    webhooks::Delivery,
};
use crate::{schemas::Schemas, state::State};

#[derive(Clone)]
pub struct FakeGitHub(Arc<Mutex<State>>);

impl Default for FakeGitHub {
    fn default() -> Self {
        Self::new()
    }
}

impl FakeGitHub {
    pub fn new() -> Self {
        Self::with_clock(Timestamp::now)
    }

    pub fn with_clock(clock: impl Fn() -> Timestamp + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(State::new(Box::new(clock)))))
    }

    /// Checks every request, reply and delivery against GitHub's own schemas, which
    /// `scripts/install-github-schemas.sh` installs. See [`Self::violations`].
    #[must_use]
    pub fn checking_schemas(self) -> Self {
        self.state().schemas = Some(Schemas::installed());
        self
    }

    /// Leaves the dozens of required links out of replies, which are most of their cost.
    #[must_use]
    pub fn terse(self) -> Self {
        self.state().terse = true;
        self
    }

    /// Acts as GitHub Enterprise Server: the API is under `/api/v3`, and runners are not
    /// told their job's id.
    #[must_use]
    pub fn enterprise(self) -> Self {
        self.state().enterprise = true;
        self
    }

    /// The address of the web site. [`Self::listen`] sets it to its own.
    pub fn url(&self) -> String {
        self.state().url.clone()
    }

    pub fn set_url(&self, url: &str) {
        url.clone_into(&mut self.state().url);
    }

    pub fn api_url(&self) -> String {
        self.state().api_url()
    }

    /// Answers one request, with no socket.
    pub fn handle(&self, request: &Request<Bytes>) -> Response<Bytes> {
        let interlude = self.state().take_interlude(request);
        if let Some(interlude) = interlude {
            interlude();
        }
        self.state().serve(request)
    }

    /// Every request so far, in order.
    pub fn requests(&self) -> Vec<Served> {
        self.state().served.clone()
    }

    /// What departed from GitHub's schemas or rules of conduct, on either side.
    pub fn violations(&self) -> Vec<String> {
        self.state().violations.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
