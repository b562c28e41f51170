//! What is known of a walkthrough beside its content.

use crate::model::Person;

/// What is known of a walkthrough beside its content.
#[derive(Debug, Clone, Default)]
pub struct Status {
    /// Such as `acme/shop#7`.
    pub pull_request: String,
    pub url: Option<String>,
    pub is_frozen: bool,
    /// The pull request's head, if it is another commit by now.
    pub newer_head: Option<String>,
    /// Its base branch has changed since, so the stored diff is not its diff.
    pub is_retargeted: bool,
    /// The heads that have a walkthrough, oldest first.
    pub revisions: Vec<String>,
    /// Without drafts.
    pub threads: Vec<Thread>,
}

#[derive(Debug, Clone)]
pub struct Thread {
    /// Its block's id in this revision, or else a description of where it stands.
    pub place: String,
    pub is_resolved: bool,
    pub comments: Vec<(Person, String)>,
}
