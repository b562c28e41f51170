//! What a pull request changes, and the check run that links to its walkthrough.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Method;
use runprint_model::CommitSha;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{CheckReport, Error, PullRequest, Repository, User, error::optional, types::Id};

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
        self.all(call, |page| page).await
    }

    /// `None` if the commit has nothing at that path.
    pub async fn content(&self, commit: &CommitSha, path: &str) -> Result<Option<Content>, Error> {
        let mut call = self.get(&format!("contents/{path}"), &[("ref", commit.as_str())]);
        call.conditional = false;
        let entry: Option<Value> = optional(self.client.fetch(&call).await)?;
        Ok(entry.map(|entry| {
            let text = entry["content"]
                .as_str()
                .filter(|_| entry["encoding"] == "base64");
            let bytes = text.and_then(|text| STANDARD.decode(text.replace('\n', "")).ok());
            bytes.map_or(Content::Other, Content::File)
        }))
    }

    /// Rewrites the check run `known`, or makes one if there is none. Returns its id.
    pub async fn put_linked_check_run(
        &self,
        known: Option<u64>,
        (name, head): (&str, &CommitSha),
        report: &CheckReport,
        link: Option<&str>,
    ) -> Result<u64, Error> {
        let mut body = report.body();
        if let Some(link) = link {
            body["details_url"] = json!(link);
        }
        if let Some(id) = known {
            let call = self.call(
                Method::PATCH,
                &format!("check-runs/{id}"),
                Some(body.clone()),
            );
            if optional(self.client.send(&call).await)?.is_some() {
                return Ok(id);
            }
        }
        (body["name"], body["head_sha"]) = (json!(name), json!(head));
        let mut call = self.call(Method::POST, "check-runs", Some(body));
        // Of several with one name, only the last counts.
        call.repeatable = true;
        Ok(self.client.fetch::<Id>(&call).await?.id)
    }
}
