//! What changed in a job, in two commits' jobs, or in a pull request.

use std::fmt::Write;

use runprint_diff::absence;
use runprint_model::{
    capture::sensor_names,
    destination::Tag,
    inert::in_tree,
    kind::Kind,
    particulars::Particulars,
    text::counted,
    v1::{
        CompareCommitsResponse, Comparison, Difference, GetReviewResponse, JobResult, JobState,
        ProfileSummary, ReviewState,
    },
};

use super::{
    leaves::{Leaf, draw},
    table::{ADDED, FAINT, PLAIN, REMOVED, STRONG, WARNING, paint, table},
    words::{self, list},
};

const UNACCEPTED: &str = "! ";

pub fn review(found: GetReviewResponse) -> String {
    let review = found.review.unwrap_or_default();
    let (style, state) = match review.state() {
        ReviewState::Complete => (PLAIN, "the record is complete"),
        ReviewState::Pending => (WARNING, "PENDING: jobs are still being recorded"),
        _ => (
            WARNING,
            "INCOMPLETE: the jobs may have done more than this shows",
        ),
    };
    let mut text = format!(
        "{}#{} at {}: {}\n",
        words::name(&review.repository),
        review.pull_request,
        words::commit(&review.head_sha),
        paint(style, state)
    );
    for job in review
        .jobs
        .iter()
        .filter(|it| it.state() != JobState::NoLongerRun)
    {
        let absence = match job.state() {
            JobState::Running | JobState::Awaited => Some("is not recorded yet"),
            state => absence(state, false),
        };
        if let Some(absence) = absence {
            let _ = writeln!(
                text,
                "- {} {absence}",
                words::job_in(&job.workflow, &job.name)
            );
        }
    }
    if found.jobs.is_empty() {
        return text;
    }
    text + "\n" + &comparisons(&found.jobs)
}

pub fn commits(found: &CompareCommitsResponse) -> String {
    let text = comparisons(&found.jobs);
    if found.running_jobs == 0 {
        return text;
    }
    let running = counted(found.running_jobs.try_into().unwrap_or(usize::MAX), "job");
    let warning = format!("PENDING: {running} of these commits still being recorded");
    format!("{}\n\n{text}", paint(WARNING, &warning))
}

pub fn comparisons(jobs: &[Comparison]) -> String {
    jobs.iter().map(comparison).collect::<Vec<_>>().join("\n")
}

fn comparison(job: &Comparison) -> String {
    let name = job.head.as_ref().or(job.base.as_ref()).map(words::job);
    let outcome = match (job.added.len(), job.removed.len()) {
        (0, 0) if !job.unaccepted.is_empty() => "nothing new of its own".to_owned(),
        (0, 0) if !job.added_substrate.is_empty() => {
            "only the background traffic differs".to_owned()
        }
        (0, 0) if job.conclusive => "no change".to_owned(),
        (0, 0) => "no difference was recorded".to_owned(),
        (added, removed) => format!("+{added} −{removed}, {} unchanged", job.unchanged),
    };
    let mut text = format!("{}: {outcome}\n", paint(STRONG, &name.unwrap_or_default()));
    let side = |label: &str, summary: &Option<ProfileSummary>| {
        let mut row = vec![(FAINT, format!("  {label}"))];
        let Some(summary) = summary else {
            row.extend([
                (PLAIN, words::NONE.to_owned()),
                (WARNING, "no record".to_owned()),
            ]);
            return row;
        };
        let commit = summary.run.as_ref().map_or("", |run| &run.commit_sha);
        row.extend([
            (PLAIN, words::commit(commit)),
            (PLAIN, words::name(&summary.id)),
            words::identity(summary.identity()),
        ]);
        if !summary.complete {
            row.push((WARNING, "INCOMPLETE: it may have done more".to_owned()));
        } else if summary.result() == JobResult::Cancelled {
            row.push((WARNING, "cancelled before its end".to_owned()));
        }
        row
    };
    text += &table(&[side("base", &job.base), side("head", &job.head)]);
    if job.base_runs > 1 {
        let _ = writeln!(text, "  The base is the newest of {} runs.", job.base_runs);
    }
    if !job.uncompared_sensors.is_empty() {
        let sensors = sensor_names(job.uncompared_sensors());
        let _ = writeln!(
            text,
            "  Only one side watched {sensors}, so those are not compared."
        );
    }
    for line in changes(job).lines() {
        let style = match line.as_bytes().first() {
            Some(b'+') => ADDED,
            Some(b'-') => REMOVED,
            _ => PLAIN,
        };
        let _ = writeln!(text, "{}", paint(style, line));
    }
    text
}

/// A tree in which each leaf's line starts with `+` or `-`.
pub fn changes(comparison: &Comparison) -> String {
    let added = comparison.added.iter().chain(&comparison.added_substrate);
    let added = added.filter_map(|it| leaf("+ ", it));
    let removed = comparison.removed.iter().filter_map(|it| leaf("- ", it));
    let unaccepted = comparison
        .unaccepted
        .iter()
        .filter_map(|it| leaf(UNACCEPTED, it));
    draw(added.chain(unaccepted).chain(removed).collect(), "  ")
}

fn leaf<'a>(mark: &'static str, difference: &'a Difference) -> Option<Leaf<'a>> {
    let activity = difference.activity.as_ref()?;
    let kind = Kind::of(activity.kind());
    let object = in_tree(&[&*activity.destination, &activity.name].concat());
    let mut text = format!(
        "{} {}",
        kind.sign,
        if object.is_empty() {
            words::NONE
        } else {
            &object
        }
    );
    let remarks = [
        (!kind.badge.is_empty()).then_some(kind.deed),
        (mark == UNACCEPTED).then_some("also on the base branch, not accepted"),
        activity.substrate.then_some("background"),
        (difference.instance_metadata).then_some(Tag::InstanceMetadata.text()),
    ];
    for remark in remarks.into_iter().flatten() {
        let _ = write!(text, " ({remark})");
    }
    if !difference.moved_from.is_empty() {
        let _ = write!(text, "  moved from {}", in_tree(&difference.moved_from));
    }
    if !difference.ports.is_empty() {
        let _ = write!(text, "  port {}", list(&difference.ports));
    }
    let particulars = Particulars {
        paths: difference.paths.iter().cloned().collect(),
        ways: difference.ways.iter().cloned().collect(),
        ..activity.into()
    };
    for phrase in particulars.phrases(words::LISTED, in_tree) {
        let _ = write!(text, " · {phrase}");
    }
    let path = activity.chain.iter().map(String::as_str).collect();
    let steps = difference.steps.iter().map(String::as_str);
    let mut leaf = Leaf::new(path, text, activity.package.as_ref(), steps);
    leaf.mark = mark;
    Some(leaf)
}
