//! Which artifacts are read. A workflow's token has 1,000 requests an hour, so an earlier run is
//! read only for the jobs that still have something new.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use runprint_diff::{Aliases, Baseline, Diff, KeySpec, Status};
use runprint_github::{Artifact, PullRequest, Repository, Run, WorkflowJob};
use runprint_model::{
    JobId, ProfileId,
    artifact::{self as layout, AGENT},
    capture::{is_complete, is_whole},
    review::BASELINE_RUNS,
    v1::{self, Capture, Gap, GapKind, Profile, Recorder},
};
use runprint_render::Rules;
use runprint_store::github::{Judged, Judgement, TaskLease};

use super::artifact::{self, EXPIRED};
use crate::{
    Commenter, Error,
    drift::{has_no_pull_request, own_line},
    origin::is_from_branch_of,
};

/// Of all profiles' JSON together.
const ROOM_BYTES: u64 = 512 << 20;
/// A job with no record should have one if it had one in any of so many runs.
const RUNS_THAT_EXPECT: usize = 3;

pub struct Gathering<'a> {
    pub commenter: &'a Commenter,
    pub lease: &'a TaskLease,
    pub api: Repository<'a>,
    /// By GitHub's id of the job.
    read: HashMap<u64, Arc<Profile>>,
    room: u64,
}

/// The jobs of one name in a run, and their earlier records.
#[derive(Default)]
struct Named {
    ids: Vec<u64>,
    own: Vec<Arc<Profile>>,
    earlier: Vec<Arc<Profile>>,
}

type Jobs = BTreeMap<String, Named>;

impl Named {
    fn baseline(&self) -> Baseline {
        let whole = self.earlier.iter().filter(|it| is_whole(it));
        whole.map(|it| Profile::clone(it)).collect()
    }

    /// Whether more earlier runs could change what is said of it.
    fn is_open(&self, aliases: &Aliases) -> bool {
        if self.own.is_empty() {
            return self.earlier.is_empty() || self.has_expired();
        }
        let (baseline, own) = (self.baseline(), self.own.iter().map(|it| &**it));
        let diff = Diff::new(&baseline, own, KeySpec::exact(aliases));
        let mut entries = diff.entries.iter();
        baseline.runs.is_empty()
            || entries.any(|it| it.status == Status::New && !it.activity.is_substrate())
    }

    fn has_expired(&self) -> bool {
        let mut gaps = self
            .earlier
            .iter()
            .flat_map(|it| &it.capture)
            .flat_map(|it| &it.gaps);
        gaps.any(|it| it.detail == EXPIRED) && !self.earlier.iter().any(|it| is_whole(it))
    }
}

impl<'a> Gathering<'a> {
    pub fn new(commenter: &'a Commenter, lease: &'a TaskLease, api: Repository<'a>) -> Self {
        Self {
            commenter,
            lease,
            api,
            read: HashMap::new(),
            room: ROOM_BYTES,
        }
    }

    /// A run of a pull request's head. Returns the jobs whose baselines have expired.
    pub async fn gather_with_base(
        &mut self,
        run: &Run,
        pull: &PullRequest,
    ) -> Result<Vec<u64>, Error> {
        let mut jobs = self.gather(run, None).await?;
        self.gather_line(run, ("push", &pull.base.name), &mut jobs)
            .await?;
        let expired = jobs.values().filter(|it| it.has_expired());
        let expired = expired.flat_map(|it| it.ids.clone()).collect();
        // The previous push tells what came with this one, and which jobs had the action then.
        if !jobs.is_empty() {
            let earlier = self
                .api
                .runs_before(run, &run.event, &run.head_branch)
                .await?;
            let is_previous =
                |it: &&Run| it.head_sha != run.head_sha && is_from_branch_of(it, pull);
            if let Some(previous) = earlier.iter().find(is_previous) {
                self.gather(previous, Some(&jobs)).await?;
            }
        }
        Ok(expired)
    }

    /// A run with no pull request.
    pub async fn gather_with_lines(
        &mut self,
        run: &Run,
        default_branch: &str,
    ) -> Result<(), Error> {
        let mut jobs = self.gather(run, None).await?;
        let is_of_tag = jobs.values().flat_map(|it| &it.own).any(|it| is_of_tag(it));
        let branch = if is_of_tag { "" } else { &run.head_branch };
        let mut lines = vec![
            (&*run.event, branch),
            (&run.event, default_branch),
            ("push", default_branch),
        ];
        lines.dedup();
        for line in lines {
            self.gather_line(run, line, &mut jobs).await?;
        }
        Ok(())
    }

    /// Reads the earlier runs of an event and a branch, and drops each job that they settle.
    async fn gather_line(
        &mut self,
        own: &Run,
        (event, branch): (&str, &str),
        jobs: &mut Jobs,
    ) -> Result<(), Error> {
        if jobs.is_empty() {
            return Ok(());
        }
        let rules = Rules::of_stored(self.commenter.store.rules().await?)?;
        let mut runs = self.api.runs_before(own, event, branch).await?;
        runs.retain(|it| has_no_pull_request(it) && it.event == event);
        for (depth, run) in runs.iter().take(BASELINE_RUNS as usize).enumerate() {
            if jobs
                .values()
                .all(|it| it.own.is_empty() && depth >= RUNS_THAT_EXPECT)
            {
                break;
            }
            for (name, found) in self.gather(run, Some(jobs)).await? {
                for profile in &found.own {
                    self.enter(run, profile).await?;
                }
                // A tag can have a branch's name.
                let on_line = found
                    .own
                    .into_iter()
                    .filter(|it| branch.is_empty() || !is_of_tag(it));
                jobs.entry(name).or_default().earlier.extend(on_line);
            }
            jobs.retain(|_, it| it.is_open(&rules.aliases));
        }
        Ok(())
    }

    /// Nothing is stored in which an alert could stay open, so a run is a baseline as it is.
    async fn enter(&self, run: &Run, profile: &Profile) -> Result<(), Error> {
        let (store, made_ms) = (&self.commenter.store, run.created_at.as_millisecond());
        let id = profile
            .id
            .parse()
            .map_err(runprint_store::StoreError::from)?;
        let Some(confirmed) = store.confirmation(id).await?.filter(|it| it.run.is_some()) else {
            return Ok(());
        };
        let (line, cancelled) = (own_line(run, is_of_tag(profile)), confirmed.cancelled);
        let judged = Judged {
            run: confirmed.run.unwrap_or_default(),
            profile_id: profile.id.clone(),
            entered_ms: (!cancelled).then_some(made_ms),
            judgement: Some(Judgement {
                profile_id: profile.id.clone(),
                revision: 1,
                complete: is_complete(profile),
                cancelled,
                made_ms,
                lines: vec![line.clone()],
                baseline_runs: 0,
            }),
            line,
            raised: Vec::new(),
        };
        Ok(store.put_judged(self.lease, &judged, made_ms).await?)
    }

    /// Stores and confirms the records of a run's completed jobs: of all, or of the `wanted` names.
    async fn gather(&mut self, run: &Run, wanted: Option<&Jobs>) -> Result<Jobs, Error> {
        // The jobs first, so that one which is seen completed has its artifact listed.
        let (listed, artifacts) = (
            self.api.jobs(run.id).await?,
            self.api.artifacts(run.id).await?,
        );
        let (mut jobs, known) = (Jobs::new(), self.read.len());
        for job in listed
            .iter()
            .filter(|it| it.is_completed() && !it.never_ran())
        {
            if wanted.is_some_and(|it| !it.contains_key(&job.name)) {
                continue;
            }
            let (named, name) = (
                jobs.entry(job.name.clone()).or_default(),
                layout::name(job.id),
            );
            let own: Vec<_> = artifacts.iter().filter(|it| it.name == name).collect();
            if !own.is_empty() && !self.read.contains_key(&job.id) {
                let profile = self.profile(run, job, &own).await?;
                self.commenter.store.put_profile(&profile).await?;
                self.read.insert(job.id, Arc::new(profile));
            }
            named.ids.push(job.id);
            named.own.extend(self.read.get(&job.id).cloned());
        }
        if self.read.len() > known {
            self.commenter.confirm_claims(self.lease, run.id).await?;
        }
        Ok(jobs)
    }

    /// An artifact that cannot be used becomes an empty record that says why.
    async fn profile(
        &mut self,
        run: &Run,
        job: &WorkflowJob,
        artifacts: &[&Artifact],
    ) -> Result<Profile, Error> {
        let on_github = self.commenter.run_of(run, job);
        let read = match artifacts {
            [one] => match artifact::check(one, job) {
                Ok(()) => (self.api.artifact(one.id).await?.ok_or(EXPIRED))
                    .and_then(|zip| artifact::read(&zip, &on_github, &mut self.room)),
                Err(reason) => Err(reason),
            },
            _ => Err("there are several"),
        };
        let profile = read.unwrap_or_else(|reason| unusable(on_github, reason));
        let agent = AGENT.parse().expect("it is an agent's name");
        Ok(Profile {
            id: ProfileId::derive(&agent, JobId::from(u128::from(job.id).to_be_bytes()))
                .to_string(),
            recorder: Some(Recorder {
                agent: AGENT.to_owned(),
                ..profile.recorder.unwrap_or_default()
            }),
            ..profile
        })
    }
}

fn is_of_tag(profile: &Profile) -> bool {
    profile
        .run
        .as_ref()
        .is_some_and(|it| it.git_ref.starts_with("refs/tags/"))
}

fn unusable(run: v1::Run, reason: &str) -> Profile {
    let gap = Gap {
        kind: GapKind::ArtifactUnusable.into(),
        count: 1,
        detail: reason.to_owned(),
    };
    Profile {
        run: Some(run),
        capture: Some(Capture {
            gaps: vec![gap],
            ..Capture::default()
        }),
        ..Profile::default()
    }
}
