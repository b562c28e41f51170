//! What a workflow that reports with no server has to look up.

use bytes::Bytes;
use jiff::Timestamp;
use runprint_model::CommitSha;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    error::{Error, optional},
    repository::{Repository, Runs},
    types::Run,
};

/// Any job of a run can make one of any name.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Artifact {
    pub id: u64,
    pub name: String,
    pub size_in_bytes: u64,
    pub expired: bool,
    pub created_at: Option<Timestamp>,
}

impl Repository<'_> {
    pub async fn artifacts(&self, run: u64) -> Result<Vec<Artifact>, Error> {
        #[derive(Deserialize)]
        struct Artifacts {
            artifacts: Vec<Artifact>,
        }
        let call = self.get(&format!("actions/runs/{run}/artifacts"), &[]);
        let mut all = self
            .client
            .all(call, |page: Artifacts| page.artifacts)
            .await?;
        all.sort_by_key(|it| it.id);
        all.dedup_by_key(|it| it.id);
        Ok(all)
    }

    /// A zip file, or `None` if it is gone.
    pub async fn artifact(&self, id: u64) -> Result<Option<Bytes>, Error> {
        let mut call = self.get(&format!("actions/artifacts/{id}/zip"), &[]);
        (call.conditional, call.leads_away) = (false, true);
        Ok(optional(self.client.send(&call).await)?.map(|page| page.body))
    }

    /// Up to 30 runs of the same workflow that were made before `run`, the latest first. With an
    /// empty `branch`, they are of any branch or tag.
    pub async fn runs_before(
        &self,
        run: &Run,
        event: &str,
        branch: &str,
    ) -> Result<Vec<Run>, Error> {
        let file = run.workflow_path().rsplit('/').next().unwrap_or_default();
        let created = format!("<={}", run.created_at);
        let mut query = vec![
            ("event", event),
            ("created", &created),
            ("exclude_pull_requests", "true"),
        ];
        query.extend(Some(("branch", branch)).filter(|_| !branch.is_empty()));
        let call = self.get(&format!("actions/workflows/{file}/runs"), &query);
        let page = optional(self.client.fetch::<Runs>(&call).await)?;
        let mut runs = page.map(|it| it.workflow_runs).unwrap_or_default();
        runs.retain(|it| it.id < run.id);
        Ok(runs)
    }

    /// The id of the commit's latest check run of this name and, if it has concluded, whether it passed.
    pub async fn check_run_named(
        &self,
        head: &CommitSha,
        name: &str,
    ) -> Result<Option<(u64, Option<bool>)>, Error> {
        let call = self.get(
            &format!("commits/{head}/check-runs"),
            &[("check_name", name)],
        );
        let page: Value = self.client.fetch(&call).await?;
        // A job's own check run has no title, and another App's is not ours to change.
        let is_ours = |it: &&Value| {
            it["output"]["title"].is_string() && it["app"]["slug"] == "github-actions"
        };
        let ours = page["check_runs"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(is_ours);
        Ok(ours
            .filter_map(|it| {
                Some((
                    it["id"].as_u64()?,
                    it["conclusion"].as_str().map(|it| it == "success"),
                ))
            })
            .max())
    }
}
