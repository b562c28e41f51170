//! A starting policy from recorded profiles.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use runprint_diff::Aliases;
use runprint_model::{
    activity::{Activity, activities},
    actor::package_name,
    inert::{CUT, cut, shown_name},
    job::JobName,
    names,
    pattern::Pattern,
    text::visible,
    v1::{ActivityKind, Profile},
};

/// How narrow the suggested rules are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Workflow, job and process, which a comment states too.
    Process,
    /// The package as well, which only the gate on full profiles can check.
    Package,
}

const HEADER: &str = "\
# What the recorded jobs did. A rule here is only as good as those runs were:
# read each one, and delete what you do not expect.
";

/// A rule's conditions in the file's order; empty ones are left out.
type Conditions = [(&'static str, String); 5];

/// What one rule allows, by its keys.
type Objects = BTreeMap<&'static str, BTreeSet<String>>;

/// TOML that allows all that the workload of these profiles did, each thing only for the workflow,
/// job and process that did it. Access to the Worker's memory is left for a person to allow.
pub fn suggest_policy(profiles: &[Profile], detail: Detail, aliases: &Aliases) -> String {
    let mut rules: BTreeMap<Conditions, Objects> = BTreeMap::new();
    for profile in profiles {
        for activity in activities(profile) {
            let kind = activity.kind();
            let is_judged =
                kind.has_object() && !activity.is_substrate() && !activity.is_always_news();
            if let Some(pattern) = is_judged.then(|| pattern(&activity, aliases)).flatten() {
                let rule = rules.entry(conditions(profile, &activity, detail));
                rule.or_default()
                    .entry(kind.key)
                    .or_default()
                    .insert(pattern);
            }
        }
    }

    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut policy = HEADER.to_owned();
    for (conditions, jobs, objects) in merged(rules) {
        policy.push_str("\n[[allow]]\n");
        for (key, value) in conditions.iter().filter(|(_, value)| !value.is_empty()) {
            let _ = match *key {
                "job" if jobs.len() > 1 => {
                    writeln!(policy, "job = {}", toml::Value::from(jobs.clone()))
                }
                _ => writeln!(policy, "{key} = {}", quoted(value)),
            };
        }
        for (key, patterns) in objects {
            let _ = writeln!(policy, "{key} = [");
            for pattern in patterns {
                let _ = writeln!(policy, "    {},", quoted(&pattern));
            }
            policy.push_str("]\n");
        }
    }
    policy
}

fn pattern(activity: &Activity, aliases: &Aliases) -> Option<String> {
    let Some(destination) = activity.destination() else {
        let name = activity.name().replace('*', "?");
        return Some(names::process_pattern(&name).into_owned()).filter(|it| !it.trim().is_empty());
    };
    let alias = aliases.of(destination).filter(|_| !activity.is_metadata());
    let pattern = alias.map_or_else(|| destination.to_string(), str::to_owned);
    pattern.parse::<Pattern>().is_ok().then_some(pattern)
}

/// Jobs of one workflow that need the same rule share it.
fn merged(rules: BTreeMap<Conditions, Objects>) -> Vec<(Conditions, Vec<String>, Objects)> {
    let (mut all, mut places) = (Vec::<(_, Vec<_>, _)>::new(), BTreeMap::new());
    for (conditions, objects) in rules {
        let mut rest = conditions.clone();
        let job = std::mem::take(&mut rest[1].1);
        let place = places.entry((rest, job.is_empty(), objects.clone()));
        let place = *place.or_insert_with(|| {
            all.push((conditions, Vec::new(), objects));
            all.len() - 1
        });
        all[place].1.push(job);
    }
    all
}

fn conditions(profile: &Profile, activity: &Activity, detail: Detail) -> Conditions {
    let name = JobName::of_profile(profile);
    // The legs of a matrix share their rules; `runprint record` has no job to name.
    let has_job = profile.run.as_ref().is_some_and(|run| !run.job.is_empty());
    let job = if has_job {
        name.family()
    } else {
        String::new()
    };
    let process = activity.actor.program().replace('*', "?");
    let process = shown_name(names::process(&names::process_pattern(&process)));
    let package = activity
        .actor
        .package()
        .filter(|_| detail == Detail::Package);
    let reason = match activity.kind().id {
        ActivityKind::Claimed => "claimed by the job; no resolver backed it",
        ActivityKind::Contacted if activity.is_metadata() => "instance metadata",
        ActivityKind::Contacted => "",
        _ => activity.kind().deed,
    };
    [
        ("workflow", literal(&name.workflow)),
        ("job", literal(&job)),
        ("process", process.replace(CUT, "*")),
        (
            "package",
            literal(&package.map(package_name).unwrap_or_default()),
        ),
        ("reason", reason.to_owned()),
    ]
}

/// A glob for the name both as recorded and as a comment shows it.
fn literal(name: &str) -> String {
    let glob = |character: char| match character {
        '*' => '?',
        CUT => '*',
        _ if visible(character.encode_utf8(&mut [0; 4])).len() > character.len_utf8() => '*',
        _ => character,
    };
    let glob: String = cut(name).chars().map(glob).collect();
    if glob.trim().is_empty() {
        String::new()
    } else {
        glob
    }
}
