//! The comment, its parser and the gate, through the crate's public API.

mod build;
mod conformance;
mod states;
