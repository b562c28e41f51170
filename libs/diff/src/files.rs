//! Makes a head out of loose profiles, as `runprint render` gets them.

use std::collections::{BTreeMap, BTreeSet};

use runprint_model::{
    BaseUrl, CommitSha,
    capture::is_whole,
    job::{Attempt, JobKey, JobName, latest_attempt},
    v1::Profile,
};

use crate::{
    baseline::{Baseline, BaselineRun},
    head::{Head, HeadJob},
};

/// A profile, and what diagnostics call it.
#[derive(Debug, Clone)]
pub struct Source {
    pub name: String,
    pub profile: Profile,
}

/// What the caller knows better than the profiles do.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub commit: Option<CommitSha>,
    pub previous_commit: Option<CommitSha>,
    pub repository_url: Option<BaseUrl>,
    /// Otherwise a record of the head's own pull request vouches for nothing.
    pub trusts_earlier_pushes: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FilesError {
    #[error("{name}: the run's {field}: {cause}")]
    Identity {
        name: String,
        field: &'static str,
        cause: String,
    },
    #[error(
        "a comment covers one commit, but {} is of {} and {} of {}; \
         pass the older one with --previous, or name the commit with --commit",
        .0[0].1, .0[0].0.short(), .0[1].1, .0[1].0.short()
    )]
    SeveralCommits([(CommitSha, String); 2]),
}

/// The profiles of one commit, each job's with its earlier records.
#[derive(Debug)]
pub struct Files {
    pub head: Head,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

impl Files {
    pub fn new(
        head: Vec<Source>,
        mut previous: Vec<Source>,
        overrides: Overrides,
    ) -> Result<Self, FilesError> {
        let mut notes = Vec::new();
        let commit = overrides
            .commit
            .map_or_else(|| only_commit(&head), |c| Ok(Some(c)))?;
        let repository_url = match overrides.repository_url {
            None => repository_url(&head)?,
            given => given,
        };
        previous.retain(|Source { name, profile }| {
            let usable = is_whole(profile);
            if !usable {
                notes.push(format!(
                    "{name} is incomplete or cancelled, so it is no baseline"
                ));
            }
            usable
        });

        let key = key_function(&head, &previous);
        let mut previous = by_job(previous, &key);
        let baseline = |sources: Vec<Source>| {
            let run = |source: Source| {
                let commit = match &overrides.previous_commit {
                    None => commit_of(&source)?.unwrap_or_default(),
                    Some(given) => given.clone(),
                };
                let profile = source.profile.into();
                Ok(BaselineRun { commit, profile })
            };
            let runs: Result<_, FilesError> = sources.into_iter().map(run).collect();
            runs.map(Baseline::of)
        };
        let runs: Vec<_> = head
            .iter()
            .filter_map(|it| it.profile.run.clone())
            .collect();
        let is_earlier_push = |earlier: &BaselineRun| {
            let number = earlier
                .profile
                .run
                .as_ref()
                .map_or(0, |run| run.pull_request);
            number != 0 && runs.iter().any(|run| run.pull_request == number)
        };
        let baselines = |sources: Vec<Source>| {
            let (latest, earlier) = latest_attempt(sources, Source::attempt);
            let previous = baseline(latest)?;
            let mut runs = [previous.runs.clone(), baseline(earlier)?.runs].concat();
            runs.retain(|run| overrides.trusts_earlier_pushes || !is_earlier_push(run));
            Ok((previous, Baseline::of(runs)))
        };
        let mut jobs = Vec::new();
        for (key, sources) in by_job(head, &key) {
            let (latest, earlier) = latest_attempt(sources, Source::attempt);
            let kept = &latest[0].name;
            let twins = latest[1..].iter().map(|it| &it.name);
            notes.extend(twins.map(|name| format!("{name} and {kept} are shown as one job")));
            notes.extend(
                earlier
                    .iter()
                    .map(|it| format!("{} is replaced by {kept}", it.name)),
            );
            let (previous, base) = baselines(previous.remove(&key).unwrap_or_default())?;
            jobs.push(HeadJob {
                earlier: earlier.into_iter().map(|it| it.profile.into()).collect(),
                previous,
                base,
                ..HeadJob::recorded(latest.into_iter().map(|it| it.profile))
            });
        }
        for sources in previous.into_values() {
            jobs.push(HeadJob::no_longer_run(baselines(sources)?.0));
        }
        let head = Head {
            commit: commit.unwrap_or_default(),
            repository_url,
            base_branch: runs
                .iter()
                .map(|run| run.base_ref.clone())
                .max()
                .unwrap_or_default(),
            jobs,
            ..Head::default()
        };
        Ok(Self { head, notes })
    }
}

impl Source {
    fn attempt(&self) -> Attempt {
        Attempt::of(self.profile.run.as_ref(), self.profile.result())
    }
}

fn commit_of(source: &Source) -> Result<Option<CommitSha>, FilesError> {
    let text = source.profile.run.as_ref().map(|run| run.commit_sha.trim());
    let commit = text.filter(|text| !text.is_empty()).map(str::parse);
    commit
        .transpose()
        .map_err(|error| identity_error(source, "commit", &error))
}

fn identity_error(source: &Source, field: &'static str, cause: &impl ToString) -> FilesError {
    let (name, cause) = (source.name.clone(), cause.to_string());
    FilesError::Identity { name, field, cause }
}

fn only_commit(head: &[Source]) -> Result<Option<CommitSha>, FilesError> {
    let mut commits = BTreeMap::new();
    for source in head {
        commits.extend(commit_of(source)?.map(|commit| (commit, source.name.clone())));
    }
    match (commits.pop_first(), commits.pop_first()) {
        (Some(one), Some(other)) => Err(FilesError::SeveralCommits([one, other])),
        (one, _) => Ok(one.map(|(commit, _)| commit)),
    }
}

fn repository_url(head: &[Source]) -> Result<Option<BaseUrl>, FilesError> {
    let urls = head.iter().filter_map(|source| {
        let run = source.profile.run.as_ref()?;
        let server = match run.server_url.trim_end_matches('/') {
            "" => "https://github.com",
            server => server,
        };
        let url = format!("{server}/{}", run.repository);
        (!run.repository.is_empty()).then_some((url, source))
    });
    let first = urls.min_by(|(a, _), (b, _)| a.cmp(b)).map(|(url, source)| {
        url.parse()
            .map_err(|error| identity_error(source, "server_url and repository", &error))
    });
    first.transpose()
}

/// Older profiles lack the workflow's file and `runprint record`'s have no job, so jobs
/// match on as much as all of them have.
fn key_function(head: &[Source], previous: &[Source]) -> impl Fn(&Profile) -> JobKey + use<> {
    let run_of = |profile: &Profile| profile.run.clone().unwrap_or_default();
    let runs: Vec<_> = head
        .iter()
        .chain(previous)
        .map(|s| run_of(&s.profile))
        .collect();
    let by_file = runs.iter().all(|run| !run.workflow_path.is_empty());
    let commands: BTreeSet<_> = previous
        .iter()
        .map(|it| JobName::of_profile(&it.profile))
        .collect();
    let one_command =
        (head.len(), commands.len()) == (1, 1) && runs.iter().all(|r| r.job.is_empty());
    move |profile| {
        let mut run = run_of(profile);
        let name = JobName::of_profile(profile);
        if !by_file {
            (run.workflow, run.workflow_path) = (name.workflow, String::new());
        }
        if run.job.is_empty() {
            run.job_name = if one_command { String::new() } else { name.key };
        }
        JobKey::of(&run)
    }
}

/// Each job's, the one that ended last first.
fn by_job(
    mut sources: Vec<Source>,
    key: impl Fn(&Profile) -> JobKey,
) -> BTreeMap<JobKey, Vec<Source>> {
    sources.sort_by_cached_key(|Source { profile, .. }| {
        let ended = profile.ended_at.map(|at| (at.seconds, at.nanos));
        let commit = profile.run.as_ref().map(|run| run.commit_sha.clone());
        (ended, commit, profile.id.clone())
    });
    let mut jobs = BTreeMap::<_, Vec<_>>::new();
    for source in sources.into_iter().rev() {
        jobs.entry(key(&source.profile)).or_default().push(source);
    }
    jobs
}
