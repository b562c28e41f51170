//! Which pull request a run belongs to.

use runprint_github::{self as github, PullRequest, RepoName, Repository};
use runprint_model::{CommitSha, v1::Confirmation};
use runprint_store::RepoId;

use crate::{Commenter, Error, jobs::Claim};

/// The pull request that started a run.
pub(crate) struct Origin {
    pub number: u64,
    pub head: CommitSha,
    pub head_ref: String,
    pub base_ref: String,
    pub from_fork: bool,
}

impl Commenter {
    /// A run does not say which pull request started it, and for a fork it names none.
    pub(crate) async fn origin(
        &self,
        repo: &RepoId,
        claim: &Claim,
        run: &github::Run,
    ) -> Result<Option<Origin>, Error> {
        if !matches!(&*run.event, "pull_request" | "pull_request_target") {
            return Ok(None);
        }
        if let Some(known) = claim.confirmation.as_ref().and_then(Origin::confirmed) {
            return Ok(Some(known));
        }
        let (claimed, api) = (&claim.job.run, self.api_of(run));
        let named = match claimed.pull_request {
            0 => None,
            number => api.pull_request(number).await?,
        };
        if run.event == "pull_request" {
            let pull = match named.filter(|pull| is_from_branch_of(run, pull)) {
                None => open_pulls_of(&api, run).await?.into_iter().next(),
                named => named,
            };
            return Ok(pull.map(|pull| Origin::new(pull, run.head_sha.clone())));
        }
        // Which commit such a run is listed under is not to be relied on.
        let (Some(pull), Ok(head)) = (named, claimed.commit_sha.parse()) else {
            return Ok(None);
        };
        let reviewed = self.store.review(repo, pull.number, &head).await?;
        let is_head = pull.head.sha == head || reviewed.is_some();
        Ok(is_head.then(|| Origin::new(pull, head)))
    }

    pub(crate) fn api_of(&self, run: &github::Run) -> Repository<'_> {
        self.github.repository(run.repository.full_name.clone())
    }
}

impl Origin {
    fn new(pull: PullRequest, head: CommitSha) -> Self {
        Self {
            number: pull.number,
            from_fork: pull.is_from_fork(),
            head,
            head_ref: pull.head.name,
            base_ref: pull.base.name,
        }
    }

    fn confirmed(confirmation: &Confirmation) -> Option<Self> {
        let run = confirmation.run.clone()?;
        (run.pull_request != 0).then_some(Self {
            number: run.pull_request,
            from_fork: confirmation.from_fork,
            head: run.commit_sha.parse().ok()?,
            head_ref: run.head_ref,
            base_ref: run.base_ref,
        })
    }
}

pub(crate) fn is_from_branch_of(run: &github::Run, pull: &PullRequest) -> bool {
    run.head_branch == pull.head.name && run.head_repository_id() == pull.head.repo_id()
}

pub(crate) async fn open_pulls_of(
    api: &Repository<'_>,
    run: &github::Run,
) -> Result<Vec<PullRequest>, Error> {
    let head: Option<&RepoName> = run.head_repository.as_ref().map(|repo| &repo.full_name);
    let Some(head) = head.filter(|_| !run.head_branch.is_empty()) else {
        return Ok(Vec::new());
    };
    let pulls = api.pull_requests_from(head.owner(), &run.head_branch);
    let mut pulls = pulls.await?;
    pulls.retain(|pull| is_from_branch_of(run, pull));
    Ok(pulls)
}
