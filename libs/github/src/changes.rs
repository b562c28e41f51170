//! What a pull request changes.

use runprint_model::CommitSha;
use serde::Deserialize;

use crate::{
    error::{Error, optional},
    repository::Repository,
    types::{PullRequest, User},
};

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct PullDetails {
    #[serde(flatten)]
    pub pull: PullRequest,
    pub title: String,
    /// `None` for an account that was deleted.
    pub user: Option<User>,
    #[serde(default)]
    pub changed_files: u32,
}

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    pub filename: String,
    pub previous_filename: Option<String>,
    pub status: String,
    pub sha: Option<String>,
    pub additions: u32,
    pub deletions: u32,
    /// `None` for a binary file, and for a diff that GitHub finds too large.
    pub patch: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    File(Vec<u8>),
    /// A folder, a submodule, or a file of more than 1 MB.
    Other,
}

impl Repository<'_> {
    pub async fn pull_details(&self, number: u64) -> Result<Option<PullDetails>, Error> {
        let call = self.get(&format!("pulls/{number}"), &[]);
        optional(self.client.fetch(&call).await)
    }

    /// At most 3,000, of whatever head the pull request has while each page is read.
    pub async fn changed_files(&self, number: u64) -> Result<Vec<ChangedFile>, Error> {
        let mut call = self.get(&format!("pulls/{number}/files"), &[]);
        call.conditional = false;
        self.client.all(call, |page| page).await
    }

    /// `None` if the commit has nothing at that path.
    pub async fn content(&self, commit: &CommitSha, path: &str) -> Result<Option<Content>, Error> {
        let mut call = self.get(&format!("contents/{path}"), &[("ref", commit.as_str())]);
        call.conditional = false;
        match self.small_file(&call).await {
            Err(Error::NotSmallFile) => Ok(Some(Content::Other)),
            file => Ok(file?.map(Content::File)),
        }
    }
}
