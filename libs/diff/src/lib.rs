//! What a job did that its baseline did not. Every reader's word on what is new is a view of
//! [`Diff`]. Nothing here does I/O, or knows Markdown or a policy.

mod aliases;
mod baseline;
mod cause;
mod deed;
mod diff;
mod files;
mod group;
mod head;
mod key;
mod message;

pub use aliases::Aliases;
pub use baseline::{Baseline, BaselineRun};
pub use cause::{Cause, causes};
pub use deed::{Deed, Deeds};
pub use diff::{Diff, Entry, Status};
pub use files::{Files, FilesError, Overrides, Source};
pub use group::{Group, group};
pub use head::{Head, HeadJob, absence};
pub use key::KeySpec;
