//! A pull request's stored review. What it compares with is the commenter's choice.

use std::sync::Arc;

use runprint_model::{
    CommitSha,
    v1::{
        Comparison, GetReviewRequest, GetReviewResponse, JobState, ProfileRef, Review, ReviewState,
        ReviewView,
    },
};
use runprint_review::{Aliases, Evidence};
use runprint_store::StoreError;
use tonic::Status;

use super::{
    Query, failure, may_see,
    request::{self, invalid},
};
use crate::access::Reader;

impl Query {
    pub async fn get_review(
        &self,
        reader: &Reader,
        asked: GetReviewRequest,
    ) -> Result<GetReviewResponse, Status> {
        let number = asked.pull_request;
        if number == 0 {
            return Err(invalid("pull_request", "its number is needed"));
        }
        let head = Some(&asked.head_sha).filter(|text| !text.is_empty());
        let head = head.map(|text| text.parse::<CommitSha>()).transpose();
        let head = head.map_err(|error| invalid("head_sha", error))?;
        let view = ReviewView::try_from(asked.view).map_err(|error| invalid("view", error))?;
        let aliases = Arc::new(request::aliases(&asked.aliases)?);
        let name = request::repository(reader, &asked.repository)?;

        let found = self.stored_review(name, number, head.as_ref()).await;
        // A review from before a transfer is of the former owner's repository.
        let found = found.map_err(failure)?;
        let found = found.filter(|(review, _)| reader.may_read(&review.repository));
        let (mut review, current) = found.ok_or_else(|| {
            let at = head.map(|head| format!(" at {}", head.short()));
            let at = at.unwrap_or_default();
            Status::not_found(format!("there is no review of {name}#{number}{at}"))
        })?;
        let mut response = GetReviewResponse {
            current_head_sha: current.to_string(),
            ..GetReviewResponse::default()
        };
        match view {
            ReviewView::State => {}
            ReviewView::Profiles | ReviewView::Explained => {
                let wanted = Evidence::wanted_for_gate(&review);
                let profiles = self.in_turn(self.store.reviewed_profiles(&wanted));
                response.profiles = profiles.await.map_err(failure)?;
                response.profiles.retain(|it| may_see(reader, it));
            }
            ReviewView::Changes | ReviewView::Unspecified => {
                response.jobs = self
                    .in_turn(self.changes(reader, &mut review, &aliases))
                    .await?;
            }
        }
        if view == ReviewView::Explained {
            let (host, id) = (review.github_host.clone(), review.repository_id);
            let repo = runprint_store::github::RepoId { host, id };
            let explanation = self.store.explanation(&repo, number, &review.head_sha);
            (response.walkthrough, response.marks) = explanation.await.map_err(failure)?;
        }
        response.review = Some(review);
        Ok(response)
    }

    /// With the pull request's present head.
    async fn stored_review(
        &self,
        name: &str,
        number: u64,
        head: Option<&CommitSha>,
    ) -> Result<Option<(Review, CommitSha)>, StoreError> {
        let Some(repo) = self.store.latest_repository_named(name).await? else {
            return Ok(None);
        };
        let Some(pull) = self.store.pull(&repo, number).await? else {
            return Ok(None);
        };
        let review = self.store.review(&repo, number, head.unwrap_or(&pull.head));
        Ok(review.await?.map(|review| (review, pull.head)))
    }

    /// Also takes back a "complete" that a profile no longer bears out.
    async fn changes(
        &self,
        reader: &Reader,
        review: &mut Review,
        aliases: &Arc<Aliases>,
    ) -> Result<Vec<Comparison>, Status> {
        fn ids(profile: Option<&ProfileRef>) -> Vec<&str> {
            Vec::from_iter(profile.map(|profile| profile.id.as_str()))
        }
        let (mut comparisons, mut is_lacking) = (Vec::new(), false);
        for job in &mut review.jobs {
            let head = self.side(reader, ids(job.profile.as_ref())).await?;
            is_lacking |= head.iter().any(|(_, summary)| !summary.complete);
            if job.state() == JobState::Recorded && head.is_empty() {
                job.set_state(JobState::Missing);
                is_lacking = true;
            }
            if matches!(job.state(), JobState::Recorded | JobState::NoLongerRun) {
                let base = self.side(reader, ids(job.baseline.as_ref())).await?;
                if !(base.is_empty() && head.is_empty()) {
                    comparisons.push(self.compare(base, head, aliases).await?);
                }
            }
        }
        if is_lacking && review.state() == ReviewState::Complete {
            review.set_state(ReviewState::Incomplete);
        }
        Ok(comparisons)
    }
}
