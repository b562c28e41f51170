//! A pull request's stored review. What it compares with is the commenter's choice.

use runprint_diff::{Aliases, Head};
use runprint_model::{
    CommitSha,
    job::{Attempt, Witness},
    review::profile_ids,
    v1::{
        Comparison, GetReviewRequest, GetReviewResponse, JobState, Profile, Review, ReviewState,
        ReviewView,
    },
};
use runprint_store::StoreError;
use tonic::{Code, Status};

use super::{
    Query,
    compare::{Summaries, compare},
    failure,
    request::{self, invalid},
};
use crate::{access::Reader, work::Turn};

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
        let (rules, aliases) = self.rules(&asked.aliases).await?;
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
            rules: Some(rules),
            ..GetReviewResponse::default()
        };
        match view {
            ReviewView::State => {}
            ReviewView::Profiles | ReviewView::Explained => {
                let _turn = Turn::of(name).await;
                response.profiles = self.profiles_of(reader, &review).await?.0;
            }
            ReviewView::Changes | ReviewView::Unspecified => {
                response.jobs = self.changes(reader, &mut review, aliases).await?;
            }
        }
        if view == ReviewView::Explained {
            let (host, id) = (review.github_host.clone(), review.repository_id);
            let repo = runprint_store::RepoId { host, id };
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

    /// Those that are still there, that GitHub still knows, and that the reader may see.
    async fn profiles_of(
        &self,
        reader: &Reader,
        review: &Review,
    ) -> Result<(Vec<Profile>, Summaries), Status> {
        let (mut profiles, mut summaries) = (Vec::new(), Summaries::new());
        for id in profile_ids(review) {
            let id = id.parse().map_err(StoreError::from).map_err(failure)?;
            match self.reviewed(reader, id, &mut summaries).await {
                Err(status) if status.code() == Code::NotFound => {}
                found => profiles.push(found?),
            }
        }
        profiles.retain(|it| Attempt::of_summary(&summaries[&it.id]).witness == Witness::GitHub);
        Ok((profiles, summaries))
    }

    /// Also takes back a "complete" that the profiles no longer bear out.
    async fn changes(
        &self,
        reader: &Reader,
        review: &mut Review,
        aliases: Aliases,
    ) -> Result<Vec<Comparison>, Status> {
        let turn = Turn::of(&review.repository).await;
        let (profiles, summaries) = self.profiles_of(reader, review).await?;
        for job in &mut review.jobs {
            if (job.profile.as_ref()).is_some_and(|own| profiles.iter().all(|it| it.id != own.id)) {
                job.set_state(JobState::Missing);
            }
        }
        let mut head = Head::of_review(review, profiles);
        if head.is_incomplete() && review.state() == ReviewState::Complete {
            review.set_state(ReviewState::Incomplete);
        }
        head.jobs
            .retain(|job| job.attempts().chain(job.base.profiles()).next().is_some());
        compare(turn, head.jobs, aliases, summaries).await
    }
}
