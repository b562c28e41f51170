//! Comparing two profiles, or two commits job by job.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use runprint_diff::{Aliases, HeadJob};
use runprint_model::{
    ProfileId,
    capture::is_whole,
    confirmation::reviewed,
    job::{Attempt, JobKey, latest_attempt},
    v1::{
        CompareCommitsRequest, CompareCommitsResponse, CompareProfilesRequest,
        CompareProfilesResponse, Comparison, Identity, Profile, ProfileSummary,
    },
};
use runprint_store::{
    StoreError,
    search::{Filter, Scope},
};
use tonic::Status;

use super::{Query, failure, request};
use crate::{access::Reader, work::Turn};

const LIST_PAGE: u32 = 1000;

/// Who vouches for each profile that was loaded, by its id.
pub(super) type Summaries = HashMap<String, ProfileSummary>;

/// The records of each job of a commit.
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
        let (_, aliases) = self.rules(&asked.aliases).await?;
        let job = self.store.job(head).await.map_err(failure)?;
        let turn = Turn::of(&job.map(|it| it.run.repository).unwrap_or_default()).await;
        let mut summaries = Summaries::new();
        let base = self.reviewed(reader, base, &mut summaries).await?;
        let head = self.reviewed(reader, head, &mut summaries).await?;
        let job = HeadJob {
            base: [base].into_iter().collect(),
            ..HeadJob::recorded([head])
        };
        let comparison = compare(turn, vec![job], aliases, summaries).await?.pop();
        Ok(CompareProfilesResponse { comparison })
    }

    pub async fn compare_commits(
        &self,
        reader: &Reader,
        asked: CompareCommitsRequest,
    ) -> Result<CompareCommitsResponse, Status> {
        let base = request::commit_prefix("base_sha", &asked.base_sha)?;
        let head = request::commit_prefix("head_sha", &asked.head_sha)?;
        let (_, aliases) = self.rules(&asked.aliases).await?;
        let name = request::repository(reader, &asked.repository)?;
        let scope = Scope {
            repositories: self.known_repositories(reader, name).await?,
            ..Scope::default()
        };
        let commits = self.in_turn(async {
            // First, so that a job that is sealed meanwhile is seen one way or the other.
            let mut running_jobs = 0;
            for commit in BTreeSet::from([&base, &head]) {
                running_jobs += self
                    .store
                    .running_jobs(&scope, commit)
                    .await
                    .map_err(failure)?;
            }
            let base = self.commit(&scope, "base_sha", base).await?;
            Ok::<_, Status>((
                running_jobs,
                base,
                self.commit(&scope, "head_sha", head).await?,
            ))
        });
        let (running_jobs, base, head) = commits.await?;
        let mut jobs = Vec::new();
        for key in base
            .jobs
            .keys()
            .chain(head.jobs.keys())
            .collect::<BTreeSet<_>>()
        {
            let (turn, mut summaries) = (Turn::of(name).await, Summaries::new());
            let (mut runs, earlier) = self.attempts(reader, &base, key, &mut summaries).await?;
            runs.extend(earlier.into_iter().filter(is_whole));
            let (latest, earlier) = self.attempts(reader, &head, key, &mut summaries).await?;
            let job = HeadJob {
                earlier: earlier.into_iter().map(Into::into).collect(),
                base: runs.into_iter().collect(),
                ..HeadJob::recorded(latest)
            };
            jobs.extend(compare(turn, vec![job], aliases.clone(), summaries).await?);
        }
        for job in &mut jobs {
            job.conclusive &= running_jobs == 0;
        }
        Ok(CompareCommitsResponse {
            base_sha: base.sha,
            head_sha: head.sha,
            jobs,
            running_jobs,
        })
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
                commit
                    .jobs
                    .entry(JobKey::of(&run))
                    .or_default()
                    .push(summary);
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

    /// A job's latest attempt, and the earlier ones for which somebody vouches as much.
    async fn attempts(
        &self,
        reader: &Reader,
        commit: &Commit,
        job: &JobKey,
        summaries: &mut Summaries,
    ) -> Result<(Vec<Profile>, Vec<Profile>), Status> {
        let all = commit.jobs.get(job).into_iter().flatten().collect();
        let (latest, mut earlier) = latest_attempt(all, |it| Attempt::of_summary(it));
        let witness = |it: &&ProfileSummary| Attempt::of_summary(it).witness;
        earlier.retain(|it| Some(witness(it)) == latest.first().map(witness));
        let mut profiles = Vec::new();
        for summary in latest.iter().chain(&earlier) {
            let id = summary
                .id
                .parse()
                .map_err(StoreError::from)
                .map_err(failure)?;
            profiles.push(self.reviewed(reader, id, summaries).await?);
        }
        let earlier = profiles.split_off(latest.len());
        Ok((profiles, earlier))
    }

    /// As the comment takes it: with GitHub's step names, cancellation and conflicts.
    pub(super) async fn reviewed(
        &self,
        reader: &Reader,
        id: ProfileId,
        summaries: &mut Summaries,
    ) -> Result<Profile, Status> {
        let (profile, summary, confirmation) = self.readable_profile(reader, id).await?;
        summaries.insert(profile.id.clone(), summary);
        Ok(reviewed(profile, confirmation.as_ref()))
    }
}

pub(super) async fn compare(
    turn: Turn,
    jobs: Vec<HeadJob>,
    aliases: Aliases,
    summaries: Summaries,
) -> Result<Vec<Comparison>, Status> {
    let compared = turn.run(move |wanted| {
        let summary = |profile: &Profile| summaries.get(&profile.id).cloned().unwrap_or_default();
        let one = |job: &HeadJob| wanted.check().map(|()| job.comparison(&aliases, summary));
        jobs.iter().map(one).collect()
    });
    Ok(compared.await?)
}
