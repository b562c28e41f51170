//! What a profile is found by, and what a search asks for. Both come down to the same keys,
//! whose order makes a domain, an address range and a prefix each one range.

mod criteria;
mod keys;
mod traces;

pub use criteria::{
    Criteria, DestinationPattern, InvalidCriterion, PackagePattern, ProgramPattern,
};
pub use keys::{KeyRange, text as text_key};
pub use traces::{Trace, traces};
