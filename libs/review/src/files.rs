//! Makes a head out of loose profiles, as `runprint render` gets them.

use std::collections::BTreeMap;

use runprint_model::{
    CommitSha,
    v1::{Capture, Profile},
};

use crate::{BaseUrl, Baseline, Head, Job, JobKey, JobName, can_be_baseline};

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

/// The profiles of one commit, each paired with its job's previous record.
#[derive(Debug)]
pub struct Files {
    commit: CommitSha,
    repository_url: Option<BaseUrl>,
    jobs: BTreeMap<JobKey, Profile>,
    previous: BTreeMap<JobKey, (CommitSha, Profile)>,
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
        if commit.is_none() {
            notes.push("no profile names a commit, so zeros stand for it; see --commit".into());
        }
        let repository_url = match overrides.repository_url {
            None => repository_url(&head)?,
            given => given,
        };
        previous.retain(|Source { name, profile }| {
            let usable = can_be_baseline(profile);
            if !usable {
                notes.push(format!(
                    "{name} is incomplete or cancelled, so it is no baseline"
                ));
            }
            usable
        });

        let key = key_function(&head, &previous);
        let jobs = latest(head, &key, &mut notes);
        let jobs = jobs.into_iter().map(|(key, source)| (key, source.profile));
        let previous = latest(previous, &key, &mut notes)
            .into_iter()
            .map(|(key, source)| {
                let commit = match &overrides.previous_commit {
                    None => commit_of(&source)?.unwrap_or_else(no_commit),
                    Some(given) => given.clone(),
                };
                Ok((key, (commit, source.profile)))
            });
        Ok(Self {
            commit: commit.unwrap_or_else(no_commit),
            repository_url,
            jobs: jobs.collect(),
            previous: previous.collect::<Result<_, FilesError>>()?,
            notes,
        })
    }

    pub fn head(&self) -> Head<'_> {
        let baseline = |key| {
            let (commit, profile) = self.previous.get(key)?;
            let commit = commit.clone();
            Some(Baseline { commit, profile })
        };
        let recorded = self.jobs.iter().map(|(key, profile)| Job::Recorded {
            profile,
            baseline: baseline(key),
        });
        let gone = self
            .previous
            .keys()
            .filter(|key| !self.jobs.contains_key(key));
        let gone = gone
            .filter_map(baseline)
            .map(|baseline| Job::NoLongerRun { baseline });
        Head {
            commit: self.commit.clone(),
            repository_url: self.repository_url.clone(),
            pending: false,
            explainer_open: true,
            jobs: recorded.chain(gone).collect(),
        }
    }
}

/// Git's own spelling of "none", which no gate takes for a real head.
fn no_commit() -> CommitSha {
    "0".repeat(40).parse().expect("forty zeros are a commit id")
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
    let one_command =
        (head.len(), previous.len()) == (1, 1) && runs.iter().all(|r| r.job.is_empty());
    move |profile| {
        let mut run = run_of(profile);
        let name = JobName::of(profile);
        if !by_file {
            (run.workflow, run.workflow_path) = (name.workflow, String::new());
        }
        run.job_name = if one_command { String::new() } else { name.job };
        JobKey::of(&run)
    }
}

/// Each job's latest attempt. Records of one attempt that nothing tells apart, such as
/// matrix legs in Garnet's format, become one, so that none is lost.
fn latest(
    mut sources: Vec<Source>,
    key: &impl Fn(&Profile) -> JobKey,
    notes: &mut Vec<String>,
) -> BTreeMap<JobKey, Source> {
    let attempt = |source: &Source| {
        let run = source.profile.run.clone().unwrap_or_default();
        (
            run.run_id,
            run.run_attempt.max(1),
            run.commit_sha.to_ascii_lowercase(),
        )
    };
    sources.sort_by_cached_key(|source| {
        let (run, attempt, commit) = attempt(source);
        let ended = source.profile.ended_at.map(|at| (at.seconds, at.nanos));
        (run, attempt, ended, commit, source.profile.id.clone())
    });
    let mut jobs: BTreeMap<JobKey, Source> = BTreeMap::new();
    for source in sources.into_iter().rev() {
        let key = key(&source.profile);
        match jobs.get_mut(&key) {
            None => drop(jobs.insert(key, source)),
            Some(kept) if attempt(kept) == attempt(&source) => {
                notes.push(format!(
                    "{} and {} are shown as one job",
                    source.name, kept.name
                ));
                merge(&mut kept.profile, source.profile);
            }
            Some(kept) => notes.push(format!("{} is replaced by {}", source.name, kept.name)),
        }
    }
    jobs
}

/// Adds what a comment shows of `other`.
fn merge(kept: &mut Profile, mut other: Profile) {
    let offset = kept.steps.iter().map(|step| step.id).max().unwrap_or(0);
    let lineages = other
        .associations
        .iter_mut()
        .filter_map(|a| a.lineage.as_mut());
    let uses = lineages.map(|lineage| &mut lineage.step);
    for id in uses.chain(other.steps.iter_mut().map(|step| &mut step.id)) {
        if *id != 0 {
            *id = id.saturating_add(offset);
        }
    }
    kept.steps.append(&mut other.steps);
    kept.associations.append(&mut other.associations);
    let Capture {
        complete,
        gaps,
        lost,
        ..
    } = other.capture.unwrap_or_default();
    let capture = kept.capture.get_or_insert_default();
    capture.complete &= complete;
    capture.gaps.extend(gaps);
    capture.lost = capture.lost.saturating_add(lost);
}
