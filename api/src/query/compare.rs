//! Comparing two profiles, or two commits job by job.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use runprint_model::v1::{
    CompareCommitsRequest, CompareCommitsResponse, CompareProfilesRequest, CompareProfilesResponse,
    Comparison, Identity, Profile, ProfileSummary,
};
use runprint_review::{Aliases, JobKey, compare_profiles};
use runprint_store::{
    StoreError,
    search::{Filter, Scope},
};
use tonic::Status;

use super::{Query, failure, may_see, request};
use crate::access::Reader;

const LIST_PAGE: u32 = 1000;

/// One side of a comparison. Several records count as one.
type Side = Vec<(Profile, ProfileSummary)>;

/// The records that stand for each job of a commit.
#[derive(Default)]
struct Commit {
    sha: String,
    jobs: BTreeMap<JobKey, Vec<ProfileSummary>>,
}

impl Query {
    pub async fn compare_profiles(
        &self,
        reader: &Reader,
        asked: CompareProfilesRequest,
    ) -> Result<CompareProfilesResponse, Status> {
        let base = request::profile_id("base_id", &asked.base_id)?;
        let head = request::profile_id("head_id", &asked.head_id)?;
        let aliases = Arc::new(request::aliases(&asked.aliases)?);
        let comparison = self.in_turn(async {
            let base = self.readable_profile(reader, base).await?;
            let head = self.readable_profile(reader, head).await?;
            self.compare(vec![base], vec![head], &aliases).await
        });
        Ok(CompareProfilesResponse {
            comparison: Some(comparison.await?),
        })
    }

    pub async fn compare_commits(
        &self,
        reader: &Reader,
        asked: CompareCommitsRequest,
    ) -> Result<CompareCommitsResponse, Status> {
        let base = request::commit_prefix("base_sha", &asked.base_sha)?;
        let head = request::commit_prefix("head_sha", &asked.head_sha)?;
        let aliases = Arc::new(request::aliases(&asked.aliases)?);
        let name = request::repository(reader, &asked.repository)?;
        let scope = Scope {
            repositories: self.repositories(reader, name).await?,
            ..Scope::default()
        };
        let work = async {
            let base = self.commit(&scope, "base_sha", base).await?;
            let head = self.commit(&scope, "head_sha", head).await?;
            let keys: BTreeSet<_> = base.jobs.keys().chain(head.jobs.keys()).collect();
            let mut jobs = Vec::new();
            for key in keys {
                let before = self.side(reader, base.ids(key)).await?;
                let after = self.side(reader, head.ids(key)).await?;
                jobs.push(self.compare(before, after, &aliases).await?);
            }
            Ok(CompareCommitsResponse {
                base_sha: base.sha,
                head_sha: head.sha,
                jobs,
            })
        };
        self.in_turn(work).await
    }

    async fn commit(&self, scope: &Scope, field: &str, prefix: String) -> Result<Commit, Status> {
        let filter = Filter {
            commit: Some(prefix.clone()),
            ..Filter::default()
        };
        let (mut commit, mut after) = (Commit::default(), None);
        loop {
            let page = (self.store).list_profiles(scope, &filter, after.as_ref(), LIST_PAGE);
            let page = page.await.map_err(failure)?;
            for summary in page.items {
                let run = summary.run.clone().unwrap_or_default();
                let sha = run.commit_sha.to_ascii_lowercase();
                // GitHub may know the job as another commit's.
                if summary.identity() == Identity::Refuted || !sha.starts_with(&prefix) {
                    continue;
                }
                if !commit.sha.is_empty() && commit.sha != sha {
                    let cause = format!("more than one commit starts with {prefix}");
                    return Err(request::invalid(field, cause));
                }
                commit.sha = sha;
                keep_best(commit.jobs.entry(JobKey::of(&run)).or_default(), summary);
            }
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        if commit.jobs.is_empty() {
            let cause = format!("no job is recorded for commit {prefix}");
            return Err(Status::not_found(cause));
        }
        Ok(commit)
    }

    /// Those that are still there, and that the reader may see.
    pub(super) async fn side(&self, reader: &Reader, ids: Vec<&str>) -> Result<Side, Status> {
        let mut side = Vec::new();
        for id in ids {
            let id = id.parse().map_err(StoreError::from).map_err(failure)?;
            let found = self.store.summarized_profile(id).await.map_err(failure)?;
            side.extend(found.filter(|(profile, _)| may_see(reader, profile)));
        }
        Ok(side)
    }

    pub(super) async fn compare(
        &self,
        base: Side,
        head: Side,
        aliases: &Arc<Aliases>,
    ) -> Result<Comparison, Status> {
        let summary = |side: &Side| side.first().map(|(_, summary)| summary.clone());
        let summaries = (summary(&base), summary(&head));
        let (base, head) = (self.reviewed(base).await?, self.reviewed(head).await?);
        let aliases = Arc::clone(aliases);
        let compared =
            tokio::task::spawn_blocking(move || compare_profiles(&base, &head, &aliases));
        let compared = compared.await;
        let mut comparison = compared.map_err(|_| Status::internal("the comparison failed"))?;
        (comparison.base, comparison.head) = summaries;
        Ok(comparison)
    }

    /// As the comment takes them: with GitHub's step names, cancellations and conflicts.
    async fn reviewed(&self, side: Side) -> Result<Vec<Profile>, Status> {
        let mut profiles = Vec::new();
        for (mut profile, summary) in side {
            if let (true, Ok(id)) = (is_known_to_github(&summary), profile.id.parse()) {
                let reviewed = self.store.reviewed_profile(id).await.map_err(failure)?;
                // A later revision may be under a name that the reader may not see.
                profile = reviewed
                    .filter(|it| it.revision == profile.revision)
                    .unwrap_or(profile);
            }
            profiles.push(profile);
        }
        Ok(profiles)
    }
}

impl Commit {
    fn ids(&self, job: &JobKey) -> Vec<&str> {
        let records = self.jobs.get(job).into_iter().flatten();
        records.map(|summary| summary.id.as_str()).collect()
    }
}

fn is_known_to_github(summary: &ProfileSummary) -> bool {
    matches!(
        summary.identity(),
        Identity::Confirmed | Identity::Conflicting
    )
}

fn keep_best(best: &mut Vec<ProfileSummary>, candidate: ProfileSummary) {
    let rank = |summary: &ProfileSummary| {
        let attempt = summary
            .run
            .as_ref()
            .map(|run| (run.run_id, run.run_attempt));
        let is_recorded = summary.identity() != Identity::Imported;
        (is_known_to_github(summary), is_recorded, attempt)
    };
    match Some(rank(&candidate)).cmp(&best.first().map(rank)) {
        Ordering::Greater => *best = vec![candidate],
        Ordering::Equal => best.push(candidate),
        Ordering::Less => {}
    }
}
