//! A walkthrough as text: YAML for its author, and plain text or JSON for its readers.

mod carry;
mod document;
mod json;
mod scaffold;
mod status;
mod text;

pub use document::document;
pub use json::json;
pub use scaffold::{Subject, scaffold};
pub use status::{Status, Thread};
pub use text::{brief, text};

pub use crate::words::{proof_label, proof_word};
