//! The merge gate: rules, findings and the verdict. It fails closed: whatever keeps it from seeing
//! a head's whole record is "no evidence", never a pass. It compares nothing itself.

pub mod base_branch;
mod conditions;
mod evidence;
mod finding;
mod index;
mod own_job;
mod policy;
mod suggest;
mod verdict;

pub use evidence::{Basis, Evidence};
pub use finding::{Explanation, Finding, FindingKind, Names};
pub use own_job::OwnJob;
pub use policy::{MAX_POLICY_BYTES, Policy, PolicyError};
pub use suggest::{Detail, suggest_policy};
pub use verdict::{Outcome, Verdict};
