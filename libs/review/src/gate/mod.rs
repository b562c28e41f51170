//! The merge gate. It fails closed: whatever keeps it from seeing a head's whole record is
//! "no evidence", never a pass.

mod comment;
mod own_job;
mod policy;
mod profiles;
mod suggest;
mod thread;
mod verdict;

pub use comment::judge_comment;
pub use own_job::OwnJob;
pub(crate) use policy::Target;
pub use policy::{MAX_POLICY_BYTES, Policy, PolicyError};
pub use profiles::{destination_as_recorded, judge_profiles, recorded_chains};
pub use suggest::{Detail, suggest_policy};
pub use thread::MAX_COMMENT_FILE_BYTES;
pub use verdict::{Basis, Explanation, Finding, Kind, Outcome, Verdict};
