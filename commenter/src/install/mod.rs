//! Making the GitHub App, and verifying that it can do its work.

mod manifest;
mod verify;

use std::collections::BTreeMap;

pub use self::{
    manifest::{Setup, SetupError, SetupFlow},
    verify::{Remark, verify},
};

/// The optional parts that are in use, each of which takes more permissions.
#[derive(Debug, Clone, Copy)]
pub struct Features {
    pub webhooks: bool,
    pub check_run: bool,
}

impl Features {
    fn permissions(self) -> BTreeMap<&'static str, &'static str> {
        let mut needed = BTreeMap::from([
            ("actions", "read"),
            ("metadata", "read"),
            ("pull_requests", "write"),
        ]);
        if self.webhooks {
            // GitHub tells of an edit to a pull request's comment only with this.
            needed.insert("issues", "read");
        }
        if self.check_run {
            needed.extend([("checks", "write"), ("contents", "read")]);
        }
        needed
    }
}
