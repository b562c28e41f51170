//! Decides when a commit's jobs have landed and what they compare with, and keeps each pull
//! request's comment and check run current.
//!
//! Profiles, webhooks and timers only wake tasks in the store. A task reads the present
//! state from GitHub and the store, so it does not matter how often or in which order it was
//! woken. One replica at a time holds a task.
//!
//! | Task | Module | Its job |
//! |---|---|---|
//! | a run | `confirm` | check agents' claims against GitHub's jobs |
//! | the same, if it has no pull request | `drift` | compare its jobs with their recent runs, and raise alerts |
//! | a pull request | `pull` | store the head's review, and write the comment and check run |
//! | a repository | `sweep` | find pull requests and runs that nothing announced |
//!
//! With no server, `once` fills a new store from artifacts and does the same tasks once.

mod baselines;
mod check;
mod comment;
mod confirm;
mod drift;
pub mod install;
mod jobs;
mod landed;
mod memory;
mod merge;
mod once;
mod origin;
mod pace;
mod pull;
mod settings;
mod sweep;
mod walkthrough;
mod webhooks;
mod worker;
pub mod workflows;

use std::time::Duration;

use jiff::Timestamp;
use runprint_diff::Head;
use runprint_github::Client;
use runprint_model::{pattern::PatternError, review::profile_ids, v1::Review};
use runprint_store::{Store, StoreError};
use tokio::sync::Notify;

pub use crate::{
    once::report_once,
    settings::{CheckRun, Compare, Patterns, Settings, Waits},
};

pub struct Commenter {
    store: Store,
    github: Client,
    settings: Settings,
    /// Tells the worker that a webhook has made a task due.
    woken: Notify,
    pace: pace::Pace,
    /// Its store is new, so only GitHub knows what was written before.
    runs_once: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    GitHub(#[from] runprint_github::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("a stored alias or mask: {0}")]
    Rules(#[from] PatternError),
    /// The next try sees more.
    #[error("{0}")]
    Inconsistent(String),
}

/// An update may show in one of GitHub's lists after later ones do.
const OVERLAP: Duration = Duration::from_mins(2);

/// When a task should run again if nothing wakes it.
type Next = Option<Timestamp>;

impl Commenter {
    pub fn new(store: Store, github: Client, settings: Settings) -> Self {
        Self {
            store,
            github,
            settings,
            woken: Notify::new(),
            pace: pace::Pace::default(),
            runs_once: false,
        }
    }

    fn now(&self) -> Timestamp {
        self.github.clock().now()
    }

    fn now_ms(&self) -> i64 {
        self.now().as_millisecond()
    }

    async fn head(&self, review: &Review) -> Result<Head, Error> {
        let wanted = profile_ids(review);
        let profiles = self.store.reviewed_profiles(&wanted).await?;
        if profiles.len() < wanted.len() {
            return Err(Error::Inconsistent("a profile was withdrawn".to_owned()));
        }
        let url = format!(
            "{}/{}",
            self.github.endpoints().web_url(),
            review.repository
        );
        Ok(Head {
            repository_url: url.parse().ok(),
            ..Head::of_review(review, profiles)
        })
    }

    /// The longer nothing has happened, the later the next look.
    fn back_off(&self, idle_since: Timestamp, least: Duration, most: Duration) -> Timestamp {
        let now = self.now();
        let idle = Duration::try_from(now.duration_since(idle_since)).unwrap_or_default();
        now + (idle / 4).min(most).max(least)
    }
}

fn from_ms(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

fn sooner(one: Next, other: Next) -> Next {
    one.into_iter().chain(other).min()
}
