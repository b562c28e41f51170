//! Which earlier runs a job is compared with. A line is a branch's pushes, or the runs of another
//! event, whose name then has a colon as no branch's can.

use runprint_github::Run;
use runprint_store::RepoId;

use crate::{Commenter, Error, origin::open_pulls_of};

/// A merge queue repeats what a pull request showed, and Dependabot's runs are no workflow's.
pub(crate) fn has_no_pull_request(run: &Run) -> bool {
    !run.event.starts_with("pull_request")
        && !matches!(&*run.event, "merge_group" | "dynamic")
        && run.head_repository_id() == Some(run.repository.id)
}

/// What GitHub says of a run's branch. It is asked once, and only if there is something to judge.
#[derive(Default)]
pub(super) struct Lines(Option<Branch>);

struct Branch {
    default: String,
    is_under_review: bool,
}

impl Lines {
    /// The job's own line comes first. There are none for a push that a pull request shows.
    pub async fn of(
        &mut self,
        commenter: &Commenter,
        repo: &RepoId,
        run: &Run,
        is_tag: bool,
    ) -> Result<Vec<String>, Error> {
        let branch = match self.0.take() {
            Some(branch) => branch,
            None => describe(commenter, repo, run).await?,
        };
        let Branch {
            default,
            is_under_review,
        } = self.0.insert(branch);
        if *is_under_review && !is_tag {
            return Ok(Vec::new());
        }
        let mut lines = vec![own_line(run, is_tag)];
        let on_default = (!is_tag).then(|| line(&run.event, default));
        for line in on_default.into_iter().chain([default.clone()]) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        Ok(lines)
    }
}

/// All tags are one line.
pub(crate) fn own_line(run: &Run, is_tag: bool) -> String {
    line(&run.event, if is_tag { "" } else { &run.head_branch })
}

fn line(event: &str, branch: &str) -> String {
    match (event, branch) {
        ("push", branch) if !branch.is_empty() => branch.to_owned(),
        _ => format!("{event}:{branch}"),
    }
}

/// Anybody can open a pull request from the default branch or a base, and that must silence nothing.
async fn describe(commenter: &Commenter, repo: &RepoId, run: &Run) -> Result<Branch, Error> {
    let api = commenter.api_of(run);
    let default = api.default_branch().await?;
    let is_under_review = run.event == "push"
        && run.head_branch != default
        && !commenter
            .store
            .is_base_branch(repo, &run.head_branch)
            .await?
        && !open_pulls_of(&api, run).await?.is_empty();
    Ok(Branch {
        default,
        is_under_review,
    })
}
