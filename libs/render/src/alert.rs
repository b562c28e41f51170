//! An alert in words. `code` makes a job's text inert for the place where they will stand.

use std::{collections::BTreeSet, fmt::Write};

use runprint_model::{
    actor::package_label,
    destination::Destination,
    job::JobName,
    kind::Kind,
    particulars::Particulars,
    text::counted,
    v1::{Activity, AlertKind, AlertedJob, Difference},
};

const MAX_NAMED: usize = 6;

/// Who did what.
pub fn sentence(job: &AlertedJob, code: impl Fn(&str) -> String) -> String {
    let reasons = job
        .reasons
        .iter()
        .map(|it| code(it))
        .collect::<Vec<_>>()
        .join(", ");
    match (job.kind(), job.activities.split_first()) {
        (AlertKind::NotRecorded, _) => {
            format!("A job that used to be recorded left no record, on a runner labelled {reasons}")
        }
        (AlertKind::MovedAction, Some((moved, rest))) => {
            let did = activity(moved);
            let mut text = format!(
                "{} moved to commit {}",
                code(&who(&did)),
                code(&did.commit_sha)
            );
            if !moved.moved_from.is_empty() {
                let _ = write!(text, " from {}", code(&moved.moved_from));
            }
            if !rest.is_empty() {
                let _ = write!(text, ", and {}", deeds(job, rest, &code));
            }
            text
        }
        (_, Some((first, _))) => {
            format!(
                "{} {}",
                code(&who(&activity(first))),
                deeds(job, &job.activities, &code)
            )
        }
        (_, None) => format!("A job's record is incomplete run after run: {reasons}"),
    }
}

/// The same with nothing escaped, for JSON.
pub fn summary(job: Option<&AlertedJob>) -> String {
    job.map(|it| sentence(it, str::to_owned))
        .unwrap_or_default()
}

/// Such as `job CI / build, schedule on main at 1a2b3c4`.
pub fn place(job: &AlertedJob, code: impl Fn(&str) -> String) -> String {
    let run = job.run.clone().unwrap_or_default();
    let name = run.git_ref.splitn(3, '/').last().unwrap_or_default();
    let occasion = match run.pull_request {
        0 => format!("{} on {}", code(&run.event), code(name)),
        number => format!("merged pull request {number}"),
    };
    let commit: String = run.commit_sha.chars().take(7).collect();
    format!(
        "job {}, {occasion} at {}",
        code(&JobName::of(&run).to_string()),
        code(&commit)
    )
}

/// One line for each activity, with its step, chain and files.
pub fn details(job: &AlertedJob, code: impl Fn(&str) -> String) -> Vec<String> {
    let line = |it: &Difference| {
        let did = activity(it);
        let particulars = Particulars {
            paths: it.paths.iter().cloned().collect(),
            ways: it.ways.iter().cloned().collect(),
            ..(&did).into()
        };
        let chain: Vec<_> = did.chain.iter().map(|it| code(it)).collect();
        let mut parts = vec![format!(
            "{} {} {}",
            chain.join(" → "),
            Kind::of(did.kind()).verb,
            code(&object(&did))
        )];
        parts.extend(
            it.ports
                .iter()
                .take(MAX_NAMED)
                .map(|port| format!("port {port}")),
        );
        parts.extend(particulars.phrases(MAX_NAMED, &code));
        parts.extend(
            it.steps
                .iter()
                .take(MAX_NAMED)
                .map(|step| format!("step {}", code(step))),
        );
        parts.join(" · ")
    };
    let of_processes = job
        .activities
        .iter()
        .filter(|it| !Kind::of(activity(it).kind()).is_action());
    let mut lines: Vec<_> = of_processes.map(line).collect();
    if let more @ 1.. = unlisted(job) {
        lines.push(format!("and {more} more, which the job's report lists"));
    }
    lines
}

fn activity(difference: &Difference) -> Activity {
    difference.activity.clone().unwrap_or_default()
}

fn unlisted(job: &AlertedJob) -> usize {
    (job.activity_count as usize).saturating_sub(job.activities.len())
}

fn who(did: &Activity) -> String {
    did.package
        .as_ref()
        .map_or_else(|| did.program.clone(), package_label)
}

/// A host is defanged, so that nothing makes a link of it.
fn object(did: &Activity) -> String {
    match did.destination.as_str() {
        "" => did.name.clone(),
        destination => Destination::from_shown(destination).defanged(),
    }
}

/// What was done in the first kind of activity, and how much else there is.
fn deeds(job: &AlertedJob, all: &[Difference], code: &impl Fn(&str) -> String) -> String {
    let all: Vec<_> = all.iter().map(activity).collect();
    let kind = Kind::of(all[0].kind());
    if !job.pattern.is_empty() {
        let names = counted(job.activity_count as usize, "name");
        return format!(
            "{} {names} like {}",
            kind.verb,
            code(&job.pattern.replace('.', "[.]").replacen("*[.]", "*.", 1))
        );
    }
    let (own, others): (Vec<_>, Vec<_>) = all
        .iter()
        .partition(|it| Kind::of(it.kind()).class == kind.class);
    let objects: BTreeSet<_> = own.into_iter().map(object).collect();
    let named: Vec<_> = objects.iter().take(MAX_NAMED).map(|it| code(it)).collect();
    match objects.len() - named.len() + others.len() + unlisted(job) {
        0 => format!("{} {}", kind.verb, named.join(", ")),
        more => format!("{} {} and {more} more", kind.verb, named.join(", ")),
    }
}
