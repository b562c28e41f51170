//! What each of a head's jobs is compared with.

use std::collections::{BTreeMap, BTreeSet};

use runprint_github::PullRequest;
use runprint_model::{
    job::JobKey,
    review::BASELINE_RUNS,
    v1::{JobState, ProfileRef, ReviewedJob},
};
use runprint_render::Layout;
use runprint_store::{RepoId, github::BaselineRecord};

use crate::{
    Commenter, Compare, Error,
    jobs::{ListedJob, ListedRun},
};

/// Each list is newest first.
#[derive(Default)]
pub(crate) struct Baselines {
    earlier: Vec<(JobKey, BaselineRecord)>,
    base: Vec<(JobKey, BaselineRecord)>,
}

impl Commenter {
    pub(crate) async fn baselines(
        &self,
        repo: &RepoId,
        pull: &PullRequest,
        runs: &[ListedRun],
    ) -> Result<Baselines, Error> {
        let Some(last) = runs
            .iter()
            .map(|listed| &listed.run)
            .max_by_key(|run| run.id)
        else {
            return Ok(Baselines::default());
        };
        let (store, head) = (&self.store, &pull.head.sha);
        let earlier = match (self.settings.comment.layout, self.settings.compare) {
            (Layout::Contract, Compare::Base) => Vec::new(),
            _ => {
                store
                    .earlier_records(repo, pull.number, head, last.id)
                    .await?
            }
        };
        // A pull request's run tests its merge into the base branch as that stood then.
        let then = (last.created_at.as_millisecond(), last.id);
        let base = store.branch_records(repo, &pull.base.name, head, then, BASELINE_RUNS);
        let keyed = |record: BaselineRecord| (JobKey::of(&record.run), record);
        Ok(Baselines {
            earlier: earlier.into_iter().map(keyed).collect(),
            base: base.await?.into_iter().map(keyed).collect(),
        })
    }
}

impl Baselines {
    /// A job with no record has no key, so its name has to do.
    pub fn of(&self, job: &ListedJob) -> Option<ProfileRef> {
        let key = job.key();
        let mut records = self.earlier.iter().chain(&self.base);
        let found = records.find(|(other, record)| match &key {
            Some(key) => key == other,
            None => is_named(job, record),
        });
        found.map(|(_, record)| as_it_was(record))
    }

    pub fn base_records(&self, jobs: &[ListedJob]) -> Vec<ProfileRef> {
        let keys: BTreeSet<_> = jobs.iter().filter_map(ListedJob::key).collect();
        let records = self.base.iter().filter(|(key, _)| keys.contains(key));
        records.map(|(_, record)| record.profile.clone()).collect()
    }

    /// Whether a workflow that was recorded for pull requests before has no run here.
    pub fn has_other_workflow_than(&self, runs: &[ListedRun]) -> bool {
        let merged = self
            .base
            .iter()
            .filter(|(_, record)| record.run.pull_request != 0);
        self.earlier.iter().chain(merged).any(|(_, record)| {
            (runs.iter()).all(|listed| listed.workflow_path() != record.run.workflow_path)
        })
    }

    /// The jobs that the previous commit ran and this one does not.
    pub fn no_longer_run(&self, jobs: &[ListedJob]) -> Vec<ReviewedJob> {
        let on_base = self.earlier.is_empty();
        let records = if on_base { &self.base } else { &self.earlier };
        let previous = records
            .first()
            .map(|(_, record)| &record.profile.commit_sha);
        let keys: Vec<_> = jobs.iter().map(ListedJob::key).collect();
        let mut gone = BTreeMap::new();
        for (key, record) in records {
            let run = &record.run;
            // The base branch has workflows and jobs that are only for pushes.
            let is_due =
                !on_base || (jobs.iter()).any(|j| j.listed.workflow_path() == run.workflow_path);
            let is_here = jobs.iter().zip(&keys).any(|(job, own)| match own {
                Some(own) => own == key,
                None => is_named(job, record) && (on_base || !job.job.never_ran()),
            });
            if Some(&record.profile.commit_sha) == previous && is_due && !is_here {
                gone.entry(key).or_insert_with(|| ReviewedJob {
                    state: JobState::NoLongerRun.into(),
                    workflow: run.workflow.clone(),
                    workflow_path: run.workflow_path.clone(),
                    name: run.job_name.clone(),
                    baseline: Some(as_it_was(record)),
                    ..ReviewedJob::default()
                });
            }
        }
        gone.into_values().collect()
    }
}

/// A job's previous record only says what came with this push, and vouches for nothing.
fn as_it_was(record: &BaselineRecord) -> ProfileRef {
    ProfileRef {
        unaccepted: Vec::new(),
        ..record.profile.clone()
    }
}

fn is_named(job: &ListedJob, record: &BaselineRecord) -> bool {
    record.run.job_name == job.job.name && record.run.workflow_path == job.listed.workflow_path()
}
