//! The GitHub API client, and the reading of GitHub's webhooks.
//!
//! Credentials, rate limits, retries, redirects and paging are dealt with in `client`. No
//! call waits out a rate limit: it fails at once with [`Error::RateLimited`], so that the
//! caller can turn to another installation.

mod app;
mod artifacts;
mod call;
mod changes;
mod client;
mod clock;
mod credentials;
mod error;
mod limits;
mod names;
mod people;
mod repository;
mod transport;
mod types;
pub mod webhook;

pub use crate::{
    app::{App, Installation, NewApp},
    artifacts::Artifact,
    changes::{ChangedFile, Content, PullDetails},
    client::Client,
    clock::Clock,
    credentials::{AppKey, Credentials},
    error::{ConfigError, Error},
    names::{Endpoints, RepoName},
    people::{OAuthClient, Permission, SIGN_IN_CALLBACK, Visibility},
    repository::{CheckReport, CheckState, Repository},
    transport::{HttpTransport, Transport},
    types::{Author, Branch, Comment, PullRequest, Repo, Run, Step, User, WorkflowJob},
};
