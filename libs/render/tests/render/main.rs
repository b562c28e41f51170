//! The comment, its parser and the gate, through the crate's public API.

mod accesses;
mod budget;
mod build;
mod comparison;
mod conformance;
mod difference;
mod files;
mod gate_comment;
mod gate_profiles;
mod hostile;
mod masks;
mod parser;
mod policy;
mod properties;
mod review;
mod states;
