//! Switches that make the fake misbehave as GitHub can.
//!
//! Operations are named by their ids in GitHub's API description, such as
//! `issues/create-comment`. The empty name stands for any.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use crate::{FakeGitHub, api::Reply, state::Pull};

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// A 502, and nothing is done.
    BadGateway,
    /// A 502, although the request took effect.
    LostReply,
    /// The caller is refused for so long, starting with this request.
    Limited(Limit, Duration),
}

#[derive(Debug, Clone, Copy)]
pub enum Limit {
    /// 403, with no requests remaining and the time of the reset.
    Primary,
    /// 429, with `retry-after`.
    Secondary,
    /// 403, with only its message to tell it from a missing permission.
    SecondaryUnannounced,
}

pub(crate) type Interlude = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Faults {
    pub queued: Vec<(String, Fault)>,
    pub interludes: Vec<(String, Interlude)>,
    /// By the account that pays for the request.
    pub limits: HashMap<String, (Limit, Timestamp)>,
    pub list_lag: Duration,
    pub page_size: Option<usize>,
    pub copies_unlisted: bool,
    pub snapshot: Option<Pull>,
    pub stale_reads: u32,
}

impl FakeGitHub {
    /// Fails the next request for the operation. Several faults take turns in order.
    pub fn fail_next(&self, operation: &str, fault: Fault) {
        let queued = &mut self.state().faults.queued;
        queued.push((operation.to_owned(), fault));
    }

    /// Runs `act` just before the next request for the operation is answered.
    pub fn before_next(&self, operation: &str, act: impl FnOnce() + Send + 'static) {
        let interludes = &mut self.state().faults.interludes;
        interludes.push((operation.to_owned(), Box::new(act)));
    }

    /// Refuses the requests of the installation on `owner` for a while.
    pub fn throttle(&self, owner: &str, limit: Limit, period: Duration) {
        let mut state = self.state();
        let until = state.now() + period;
        state.faults.limits.insert(owner.to_owned(), (limit, until));
    }

    /// Keeps a new comment out of listings for so long.
    pub fn lag_comment_lists(&self, lag: Duration) {
        self.state().faults.list_lag = lag;
    }

    /// Gives at most so many items a page, whatever was asked for.
    pub fn limit_page_size(&self, items: usize) {
        self.state().faults.page_size = Some(items);
    }

    /// Leaves the jobs that a partial re-run copied out of listings.
    pub fn hide_copied_jobs(&self) {
        self.state().faults.copies_unlisted = true;
    }

    /// Answers so many reads of a pull request with its last snapshot.
    pub fn serve_stale_pull_request(&self, reads: u32) {
        self.state().faults.stale_reads = reads;
    }
}

pub(crate) fn take_first<T>(queue: &mut Vec<(String, T)>, operation: &str) -> Option<T> {
    let fits = |(name, _): &(String, T)| name.is_empty() || name == operation;
    let position = queue.iter().position(fits)?;
    Some(queue.remove(position).1)
}

impl Limit {
    pub(crate) fn refusal(self, now: Timestamp, until: Timestamp) -> Reply {
        let secondary = "You have exceeded a secondary rate limit.";
        let reset = until.as_second() + 1;
        match self {
            Self::Primary => Reply::error(403, "API rate limit exceeded")
                .header("x-ratelimit-remaining", 0)
                .header("x-ratelimit-reset", reset),
            Self::Secondary => {
                Reply::error(429, secondary).header("retry-after", reset - now.as_second())
            }
            Self::SecondaryUnannounced => Reply::error(403, secondary),
        }
    }
}
