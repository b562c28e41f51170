//! Walkthroughs, what reviewers have read of them, and their threads.

mod marks;
mod pull;
mod revisions;
mod threads;

pub use self::{
    pull::{ExplainedPull, Unchanged},
    revisions::{MAX_PULL_BYTES, Upload},
    threads::{Comment, MAX_COMMENTS, MAX_COMMENTS_OF_USER, Thread, ThreadTarget},
};
