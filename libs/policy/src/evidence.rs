//! What there is to judge of a head.

use std::{borrow::Borrow, collections::BTreeSet};

use runprint_diff::{Aliases, Diff, Head, HeadJob, Status};
use runprint_model::{
    CommitSha,
    capture::{causes, is_purged, sensor_names},
    v1::Profile,
};
use serde::Serialize;

use crate::finding::Finding;

/// What the gate read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// A comment's trees.
    Comment,
    /// A comment's JSON marker, which states each finding in full.
    #[serde(rename = "comment")]
    Marker,
    #[default]
    Profiles,
}

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    pub head: CommitSha,
    pub basis: Basis,
    /// Jobs that have yet to land can still supply what is lacking.
    pub is_pending: bool,
    /// Why there may be more than `findings`.
    pub lacks: Vec<String>,
    /// What it does and does not cover.
    pub notes: Vec<String>,
    /// All that is new, sorted.
    pub findings: Vec<Finding>,
    /// Findings that may hold the merge, for which a comment had no room.
    pub unlisted: usize,
}

impl Evidence {
    /// When the record could not be had at all.
    pub fn lacking(head: &CommitSha, basis: Basis, reason: String) -> Self {
        Self {
            head: head.clone(),
            basis,
            lacks: vec![reason],
            ..Self::default()
        }
    }

    pub fn of(head: &Head, aliases: &Aliases) -> Self {
        Self::of_diffs(head, head.jobs.iter().map(|job| job.diff(aliases)), aliases)
    }

    /// For a caller that has other uses for each job's [`HeadJob::diff`].
    pub fn of_diffs<'a>(
        head: &Head,
        diffs: impl IntoIterator<Item = impl Borrow<Diff<'a>>>,
        aliases: &Aliases,
    ) -> Self {
        let mut evidence = Self {
            head: head.commit.clone(),
            is_pending: head.pending,
            ..Self::default()
        };
        for (job, diff) in head.jobs.iter().zip(diffs) {
            evidence.add_gaps(job);
            evidence.add_news(job, diff.borrow(), aliases);
        }
        if head.base_has_expired {
            let note = "records of the base branch have expired: run its workflows again";
            evidence.notes.push(note.to_owned());
        }
        evidence.lacks.sort();
        evidence.notes.sort();
        evidence.findings.sort();
        if head.nothing_ran() {
            evidence
                .lacks
                .insert(0, "no job ran for this commit".to_owned());
        } else if head.has_no_record() {
            evidence.lacks.insert(0, "no job was recorded".to_owned());
        }
        evidence.lacks.splice(0..0, head.doubts.iter().cloned());
        evidence
    }

    fn add_gaps(&mut self, job: &HeadJob) {
        let name = &job.name;
        let absence = job
            .absence(self.is_pending)
            .map(|words| format!("{name}: {words}"));
        if job.is_incomplete(self.is_pending) {
            self.lacks
                .extend(absence.or_else(|| describe_gaps(job, job.latest())));
        } else {
            self.notes.extend(absence);
        }
        for profile in &job.earlier {
            let attempt = profile.run.as_ref().map_or(0, |run| run.run_attempt);
            let gaps = describe_gaps(job, [&**profile]);
            // Its findings would have held the merge, and a purge must not lift that.
            let list = if is_purged(profile) {
                &mut self.lacks
            } else {
                &mut self.notes
            };
            list.extend(gaps.map(|gaps| format!("attempt {attempt} of {gaps}")));
        }
    }

    fn add_news(&mut self, job: &HeadJob, diff: &Diff, aliases: &Aliases) {
        let mut findings = Finding::all_of(job, diff, |it| it <= Status::Unaccepted);
        if let Some(previous) = job.previous.newest().filter(|_| !findings.is_empty()) {
            let repeated = Finding::all_of(job, &job.repeated(diff, aliases), |_| true);
            let repeated: BTreeSet<_> = repeated.into_iter().collect();
            for finding in findings.iter_mut().filter(|it| repeated.contains(it)) {
                finding.since = Some(previous.commit.clone());
            }
        }
        self.findings.extend(findings);
        for (sensors, side) in [
            (&diff.new_sensors, "no run on the base branch"),
            (&diff.lost_sensors, "not every attempt"),
        ] {
            if !sensors.is_empty() {
                let (name, sensors) = (&job.name, sensor_names(sensors.iter().copied()));
                self.notes.push(format!(
                    "{name}: {side} watched {sensors}, so those are not compared"
                ));
            }
        }
    }
}

fn describe_gaps<'a>(
    job: &HeadJob,
    profiles: impl IntoIterator<Item = &'a Profile>,
) -> Option<String> {
    let causes = causes(profiles);
    let causes: Vec<_> = causes.iter().map(|c| c.text(str::to_owned)).collect();
    (!causes.is_empty()).then(|| format!("{}: capture incomplete: {}", job.name, causes.join("; ")))
}
