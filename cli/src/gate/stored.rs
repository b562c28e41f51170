//! The gate on a pull request's stored review.

use std::{env, time::Duration};

use runprint_model::{
    CommitSha,
    v1::{
        GetReviewRequest, Profile, Review, ReviewState, ReviewView, Walkthrough, walkthrough::Mark,
    },
};
use runprint_review::{
    Aliases, Evidence,
    gate::{Basis, OwnJob, Policy, Verdict},
};
use tokio::time::{Instant, sleep};
use tonic::{Code, Status};

use crate::query::client::{Client, is_passing, try_call};

const POLL: Duration = Duration::from_secs(1);

pub struct Question<'a> {
    pub repository: &'a str,
    pub pull_request: u64,
    pub head: &'a CommitSha,
    pub policy: &'a Policy,
    pub aliases: &'a Aliases,
}

/// A review as it stands for this gate.
struct Seen {
    review: Review,
    profiles: Vec<Profile>,
    walkthrough: Option<Walkthrough>,
    marks: Vec<Mark>,
    notes: Vec<String>,
}

impl Question<'_> {
    /// An error is the caller's mistake. Whatever else goes wrong is no evidence.
    pub async fn ask(&self, client: &Client, wait: Duration) -> anyhow::Result<Verdict> {
        let (started, mut has_said) = (Instant::now(), false);
        loop {
            let is_last = started.elapsed() >= wait;
            let obstacle = match self.look(client, is_last).await {
                Ok(Some(seen)) => {
                    let evidence = Evidence::new(&seen.review, seen.profiles);
                    let verdict = evidence.judge(self.head, self.policy, self.aliases);
                    let (walkthrough, marks) = (seen.walkthrough.as_ref(), &seen.marks);
                    let walkthrough = walkthrough
                        .filter(|it| runprint_walkthrough::has_base(it, &seen.review.base_ref));
                    let mut verdict =
                        runprint_walkthrough::explain(verdict, self.policy, walkthrough, marks);
                    verdict.notes.extend(seen.notes);
                    return Ok(verdict);
                }
                Ok(None) => "jobs are still being recorded".to_owned(),
                Err(status) if status.code() == Code::InvalidArgument => {
                    return Err(client.explain(&status));
                }
                Err(status) => {
                    let reason = client.explain(&status).to_string();
                    if is_last || !(is_passing(&status) || status.code() == Code::NotFound) {
                        return Ok(Verdict::no_evidence(self.head, Basis::Profiles, reason));
                    }
                    reason
                }
            };
            if !std::mem::replace(&mut has_said, true) {
                eprintln!("note: waiting: {obstacle}");
            }
            sleep(POLL).await;
        }
    }

    /// `None` while it is pending, unless this is the last look.
    async fn look(&self, client: &Client, is_last: bool) -> Result<Option<Seen>, Status> {
        let is_due = |seen: &Seen| is_last || seen.review.state() != ReviewState::Pending;
        if !is_last && !is_due(&self.fetch(client, ReviewView::State).await?) {
            return Ok(None);
        }
        let view = if self.policy.reads_walkthrough() {
            ReviewView::Explained
        } else {
            ReviewView::Profiles
        };
        Ok(Some(self.fetch(client, view).await?).filter(is_due))
    }

    async fn fetch(&self, client: &Client, view: ReviewView) -> Result<Seen, Status> {
        let found = try_call!(client.get_review(GetReviewRequest {
            repository: self.repository.to_owned(),
            pull_request: self.pull_request,
            head_sha: self.head.to_string(),
            aliases: Vec::new(),
            view: view.into(),
        }))?;
        let mut review = found.review.unwrap_or_default();
        let mut notes = Vec::from_iter(self.own_job().and_then(|own| own.step_aside(&mut review)));
        if let Ok(current) = found.current_head_sha.parse::<CommitSha>()
            && current != *self.head
        {
            notes.push(format!(
                "the pull request's head is now {}",
                current.short()
            ));
        }
        let profiles = found.profiles;
        Ok(Seen {
            review,
            profiles,
            walkthrough: found.walkthrough,
            marks: found.marks,
            notes,
        })
    }

    /// Set in a GitHub Actions job of the gated repository.
    fn own_job(&self) -> Option<OwnJob> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let repository = variable("GITHUB_REPOSITORY")?;
        let pull_ref = format!("refs/pull/{}/merge", self.pull_request);
        let own = OwnJob {
            run_id: variable("GITHUB_RUN_ID")?.parse().ok()?,
            run_attempt: variable("GITHUB_RUN_ATTEMPT")?.parse().ok()?,
            runner_name: variable("RUNNER_NAME")?,
            is_of_pull_request: variable("GITHUB_REF") == Some(pull_ref),
        };
        repository
            .eq_ignore_ascii_case(self.repository)
            .then_some(own)
    }
}
