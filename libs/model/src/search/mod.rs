//! What a profile is found by, and what a search asks for. Both come down to the same keys,
//! whose order makes a domain, an address range and a prefix each one range.

mod access;
mod coverage;
mod criteria;
mod invalid;
mod keys;
mod packages;
mod traces;
mod versions;

pub use access::AccessPattern;
pub use coverage::{Unstored, blind_spots};
pub use criteria::{Criteria, DestinationPattern, list_of_hosts};
pub use invalid::InvalidCriterion;
pub use keys::{KeyRange, destination as destination_key, text as text_key};
pub use packages::{PackagePattern, ProgramPattern};
pub use traces::{Trace, installed, traces};
