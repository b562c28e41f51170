//! What the commenter learns from GitHub and has decided: confirmations, baselines and reviews,
//! and its own queue of work. Callers give the time, in milliseconds since 1970.

mod baselines;
mod confirmations;
mod judgements;
mod pulls;
mod reviews;
mod tasks;
pub mod walkthroughs;

pub(crate) use confirmations::forget_step_names;

pub use self::{
    baselines::BaselineRecord,
    confirmations::{CheckedClaim, Place},
    judgements::{FollowedRun, Judged, Judgement},
    pulls::{KnownPull, KnownRepository},
    tasks::{Task, TaskLease},
};
