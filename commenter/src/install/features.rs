//! The permissions that the App needs.

use std::collections::BTreeMap;

/// The optional parts that are in use, each of which takes more permissions.
#[derive(Debug, Clone, Copy)]
pub struct Features {
    pub webhooks: bool,
    pub check_run: bool,
}

impl Features {
    pub fn permissions(self) -> BTreeMap<&'static str, &'static str> {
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
