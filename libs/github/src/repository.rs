//! The operations on one repository.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Method;
use jiff::Timestamp;
use runprint_model::CommitSha;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    call::Call,
    client::Client,
    error::{Error, optional},
    names::RepoName,
    types::{Comment, Id, PullRequest, Run, WorkflowJob},
};

pub struct Repository<'a> {
    pub(crate) client: &'a Client,
    pub(crate) name: RepoName,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckState {
    InProgress,
    Success,
    Failure,
    Neutral,
    Cancelled,
}

/// What a check run says.
#[derive(Debug, Clone)]
pub struct CheckReport {
    pub state: CheckState,
    pub title: String,
    /// Markdown, at most 65,535 characters.
    pub summary: String,
}

#[derive(Deserialize)]
pub(crate) struct Runs {
    pub workflow_runs: Vec<Run>,
}

impl CheckReport {
    fn body(&self, link: Option<&str>) -> Value {
        let mut body = match self.state {
            CheckState::InProgress => json!({"status": "in_progress"}),
            CheckState::Success => json!({"status": "completed", "conclusion": "success"}),
            CheckState::Failure => json!({"status": "completed", "conclusion": "failure"}),
            CheckState::Neutral => json!({"status": "completed", "conclusion": "neutral"}),
            CheckState::Cancelled => json!({"status": "completed", "conclusion": "cancelled"}),
        };
        body["output"] = json!({"title": self.title, "summary": self.summary});
        if let Some(link) = link {
            body["details_url"] = json!(link);
        }
        body
    }
}

impl Client {
    pub fn repository(&self, name: RepoName) -> Repository<'_> {
        Repository { client: self, name }
    }
}

impl Repository<'_> {
    pub fn name(&self) -> &RepoName {
        &self.name
    }

    pub async fn pull_request(&self, number: u64) -> Result<Option<PullRequest>, Error> {
        let call = self.get(&format!("pulls/{number}"), &[]);
        optional(self.client.fetch(&call).await)
    }

    /// The open pull requests from a branch of `owner`'s repository or fork.
    pub async fn pull_requests_from(
        &self,
        owner: &str,
        branch: &str,
    ) -> Result<Vec<PullRequest>, Error> {
        let head = format!("{owner}:{branch}");
        let call = self.get("pulls", &[("state", "open"), ("head", &head)]);
        self.client.all(call, |page| page).await
    }

    /// Pull requests in any state, the last updated first: all that were updated since
    /// then, and the older ones on the same page.
    pub async fn pull_requests_since(&self, since: Timestamp) -> Result<Vec<PullRequest>, Error> {
        let query = [("state", "all"), ("sort", "updated"), ("direction", "desc")];
        let mut pulls = Vec::new();
        let take = |page: Vec<PullRequest>| {
            pulls.extend(page);
            pulls.last().is_some_and(|last| last.updated_at >= since)
        };
        self.client
            .each_page(self.get("pulls", &query), take)
            .await?;
        Ok(pulls)
    }

    pub async fn run(&self, id: u64) -> Result<Option<Run>, Error> {
        let call = self.get(&format!("actions/runs/{id}"), &[]);
        optional(self.client.fetch(&call).await)
    }

    /// A commit's runs, oldest first.
    pub async fn runs(&self, head: &CommitSha) -> Result<Vec<Run>, Error> {
        let call = self.get("actions/runs", &[("head_sha", head.as_str())]);
        let mut runs = self
            .client
            .all(call, |page: Runs| page.workflow_runs)
            .await?;
        // A run that starts between two pages pushes another onto both.
        runs.sort_by_key(|run| run.id);
        runs.dedup_by_key(|run| run.id);
        Ok(runs)
    }

    /// The runs that were made since then, the latest first.
    pub async fn runs_since(&self, since: Timestamp) -> Result<Vec<Run>, Error> {
        let mut runs = Vec::new();
        let take = |page: Runs| {
            runs.extend(page.workflow_runs);
            runs.last().is_some_and(|last| last.created_at >= since)
        };
        let mut call = self.get("actions/runs", &[("exclude_pull_requests", "true")]);
        // Each run comes with two whole repositories.
        call.page_size = 30;
        self.client.each_page(call, take).await?;
        runs.retain(|run| run.created_at >= since);
        Ok(runs)
    }

    /// The jobs of every attempt, oldest first.
    pub async fn jobs(&self, run: u64) -> Result<Vec<WorkflowJob>, Error> {
        #[derive(Deserialize)]
        struct Jobs {
            jobs: Vec<WorkflowJob>,
        }
        let mut call = self.get(&format!("actions/runs/{run}/jobs"), &[("filter", "all")]);
        // Jobs come with their steps, and GitHub answers 502 to a page of many.
        call.page_size = 30;
        let mut jobs = self.client.all(call, |page: Jobs| page.jobs).await?;
        jobs.sort_by_key(|job| (job.attempt, job.id));
        jobs.dedup_by_key(|job| job.id);
        Ok(jobs)
    }

    /// A pull request's comments, oldest first. A new one may be missing for a while.
    pub async fn comments(&self, pull: u64) -> Result<Vec<Comment>, Error> {
        let mut call = self.get(&format!("issues/{pull}/comments"), &[]);
        // A full page stays the same when a next one appears.
        call.conditional = false;
        self.client.all(call, |page| page).await
    }

    pub async fn comment(&self, id: u64) -> Result<Option<Comment>, Error> {
        let call = self.get(&format!("issues/comments/{id}"), &[]);
        optional(self.client.fetch(&call).await)
    }

    /// Never tried twice: see [`Error::may_have_taken_effect`].
    pub async fn create_comment(&self, pull: u64, body: &str) -> Result<Comment, Error> {
        let path = format!("issues/{pull}/comments");
        let call = self.call(Method::POST, &path, Some(json!({"body": body})));
        self.client.fetch(&call).await
    }

    /// `None` if the comment is gone.
    pub async fn update_comment(&self, id: u64, body: &str) -> Result<Option<Comment>, Error> {
        let path = format!("issues/comments/{id}");
        let call = self.call(Method::PATCH, &path, Some(json!({"body": body})));
        optional(self.client.fetch(&call).await)
    }

    pub async fn delete_comment(&self, id: u64) -> Result<(), Error> {
        let call = self.call(Method::DELETE, &format!("issues/comments/{id}"), None);
        optional(self.client.send(&call).await).map(drop)
    }

    /// A file of at most 1 MB as it is on a branch, or `None` if there is none.
    pub async fn file(&self, branch: &str, path: &str) -> Result<Option<Vec<u8>>, Error> {
        // In full, so that a tag of the same name cannot stand in for the branch.
        let reference = format!("refs/heads/{branch}");
        let call = self.get(&format!("contents/{path}"), &[("ref", &reference)]);
        self.small_file(&call).await
    }

    pub(crate) async fn small_file(&self, call: &Call<'_>) -> Result<Option<Vec<u8>>, Error> {
        let file = match optional(self.client.fetch::<Value>(call).await) {
            Ok(Some(file)) => file,
            Ok(None) => return Ok(None),
            // Past 100 MB, and on older servers past 1 MB.
            Err(Error::Refused { message, .. }) if message.contains("blob is too large") => {
                return Err(Error::NotSmallFile);
            }
            Err(error) => return Err(error),
        };
        let content = file["content"].as_str();
        let content = content.filter(|_| file["encoding"] == "base64");
        let bytes = content.and_then(|text| STANDARD.decode(text.replace('\n', "")).ok());
        bytes.map(Some).ok_or(Error::NotSmallFile)
    }

    /// Returns its id. Only an App can do this.
    pub async fn create_check_run(
        &self,
        name: &str,
        head: &CommitSha,
        report: &CheckReport,
    ) -> Result<u64, Error> {
        self.put_linked_check_run(None, (name, head), report, None)
            .await
    }

    /// False if the check run is gone.
    pub async fn update_check_run(&self, id: u64, report: &CheckReport) -> Result<bool, Error> {
        self.patch_check_run(id, report.body(None)).await
    }

    /// Rewrites the check run `known`, or makes one if there is none. Returns its id.
    pub async fn put_linked_check_run(
        &self,
        known: Option<u64>,
        (name, head): (&str, &CommitSha),
        report: &CheckReport,
        link: Option<&str>,
    ) -> Result<u64, Error> {
        let mut body = report.body(link);
        if let Some(id) = known
            && self.patch_check_run(id, body.clone()).await?
        {
            return Ok(id);
        }
        (body["name"], body["head_sha"]) = (json!(name), json!(head));
        let mut call = self.call(Method::POST, "check-runs", Some(body));
        // Of several with one name, only the last counts.
        call.repeatable = true;
        Ok(self.client.fetch::<Id>(&call).await?.id)
    }

    async fn patch_check_run(&self, id: u64, body: Value) -> Result<bool, Error> {
        let call = self.call(Method::PATCH, &format!("check-runs/{id}"), Some(body));
        Ok(optional(self.client.send(&call).await)?.is_some())
    }

    pub(crate) fn call(&self, method: Method, path: &str, body: Option<Value>) -> Call<'_> {
        let path = format!("repos/{}/{path}", self.name);
        Call {
            repository: Some(&self.name),
            body,
            ..Call::new(method, self.client.endpoints().url(path.split('/')))
        }
    }

    pub(crate) fn get(&self, path: &str, query: &[(&str, &str)]) -> Call<'_> {
        let mut call = self.call(Method::GET, path, None);
        if !query.is_empty() {
            call.url.query_pairs_mut().extend_pairs(query);
        }
        call
    }
}
