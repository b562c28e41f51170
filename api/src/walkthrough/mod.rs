//! Walkthroughs: the gRPC service that takes them from authors, and the page that reviewers read.
//!
//! Both ask [`crate::web::Visitor`] who may see a repository, and how much of it.

mod apply;
mod load;
mod page;
mod revision;
mod service;

pub use page::{grammar_notices, routes as pages};
pub use service::add_service;
