//! The gate on a pull request's stored review.

use std::{env, time::Duration};

use runprint_diff::Head;
use runprint_model::{
    CommitSha,
    v1::{self, GetReviewRequest, GetReviewResponse, Review, ReviewState, ReviewView},
};
use runprint_policy::{Basis, Evidence, OwnJob, Policy};
use runprint_render::Masks;
use tokio::time::{Instant, sleep};
use tonic::{Code, Status};

use crate::{
    query::client::{Client, is_passing, try_call},
    rules,
};

const POLL: Duration = Duration::from_secs(1);

pub struct Question<'a> {
    pub repository: &'a str,
    pub pull_request: u64,
    pub head: &'a CommitSha,
    pub policy: &'a Policy,
    /// Beside the installation's.
    pub own_rules: v1::Rules,
}

/// A review as it stands for this gate.
struct Seen {
    review: Review,
    rest: GetReviewResponse,
    notes: Vec<String>,
}

impl Question<'_> {
    /// An error is the caller's mistake. Whatever else goes wrong is no evidence.
    pub async fn ask(&self, client: &Client, wait: Duration) -> anyhow::Result<(Evidence, Masks)> {
        let own_masks = rules::checked(self.own_rules.clone())?.masks;
        let (started, mut has_said) = (Instant::now(), false);
        loop {
            let is_last = started.elapsed() >= wait;
            let obstacle = match self.look(client, is_last).await {
                Ok(Some(seen)) => return self.evidence(seen),
                Ok(None) => "jobs are still being recorded".to_owned(),
                Err(status) if status.code() == Code::InvalidArgument => {
                    return Err(client.explain(&status));
                }
                Err(status) => {
                    let reason = client.explain(&status).to_string();
                    if is_last || !(is_passing(&status) || status.code() == Code::NotFound) {
                        return Ok((
                            Evidence::lacking(self.head, Basis::Profiles, reason),
                            own_masks,
                        ));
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

    fn evidence(
        &self,
        Seen {
            review,
            rest,
            notes,
        }: Seen,
    ) -> anyhow::Result<(Evidence, Masks)> {
        let mut patterns = rest.rules.unwrap_or_default();
        if review.is_private {
            patterns.masks.clear();
        }
        patterns.aliases.extend_from_slice(&self.own_rules.aliases);
        patterns.masks.extend_from_slice(&self.own_rules.masks);
        let rules = rules::checked(patterns)?;
        let mut evidence = Evidence::of(&Head::of_review(&review, rest.profiles), &rules.aliases);
        if self.policy.reads_walkthrough() {
            let walkthrough = rest.walkthrough.as_ref();
            runprint_walkthrough::explain(
                &mut evidence,
                &review.base_ref,
                walkthrough,
                &rest.marks,
            );
        }
        evidence.notes.extend(notes);
        Ok((evidence, rules.masks))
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
        let mut found = try_call!(client.get_review(GetReviewRequest {
            repository: self.repository.to_owned(),
            pull_request: self.pull_request,
            head_sha: self.head.to_string(),
            aliases: Vec::new(),
            view: view.into(),
        }))?;
        let mut review = found.review.take().unwrap_or_default();
        let mut notes = Vec::from_iter(self.own_job().and_then(|own| own.step_aside(&mut review)));
        if let Ok(current) = found.current_head_sha.parse::<CommitSha>()
            && current != *self.head
        {
            notes.push(format!(
                "the pull request's head is now {}",
                current.short()
            ));
        }
        let rest = found;
        Ok(Seen {
            review,
            rest,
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
