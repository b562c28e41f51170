//! The tokens of agents and readers.

mod keyring;
mod stored;

pub use keyring::{Keyring, REVOCATION_DELAY, Unverifiable};
