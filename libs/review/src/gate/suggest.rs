//! A starting policy from recorded profiles.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use runprint_model::{
    text::visible,
    v1::{Profile, Scope},
};

use super::policy::is_destination;
use crate::{
    Aliases, JobName,
    destination::{Destination, Tag},
    escape::{CUT, cut, in_tree},
    names,
    record::{Actor, Record},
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
# What the recorded jobs reached. A rule here is only as good as those runs were:
# read each one, and delete what you do not expect.
";

/// A rule's conditions in the file's order; empty ones are left out.
type Conditions = [(&'static str, String); 5];

/// TOML that allows all the workload of these profiles, each destination only for the
/// workflow, job and process that reached it.
pub fn suggest_policy(profiles: &[Profile], detail: Detail, aliases: &Aliases) -> String {
    let mut rules: BTreeMap<Conditions, BTreeSet<Destination>> = BTreeMap::new();
    for profile in profiles {
        let record = Record::new(profile);
        let mut allow = |actor: &Actor, destination: Destination, reason| {
            if is_destination(&destination.to_string()) {
                let rule = rules.entry(conditions(profile, actor, detail, reason));
                rule.or_default().insert(destination);
            }
        };
        for contact in record.contacts().into_iter().filter(|c| !c.substrate) {
            let pattern = contact.destination.aliased(aliases);
            let (destination, reason) = match contact.tag {
                _ if contact.claimed => (pattern, "claimed by the job; no resolver backed it"),
                Some(Tag::InstanceMetadata) => (contact.destination, "instance metadata"),
                _ => (pattern, ""),
            };
            allow(&contact.actor, destination, reason);
        }
        for lookup in profile
            .lookups
            .iter()
            .filter(|l| l.scope() != Scope::Substrate)
        {
            let name = Destination::new(&lookup.name).aliased(aliases);
            let actor = record.actor(lookup.lineage.as_ref());
            allow(&actor, name, "looked up and never contacted");
        }
    }

    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut policy = HEADER.to_owned();
    for (conditions, destinations) in rules {
        policy.push_str("\n[[allow]]\n");
        for (key, value) in conditions.iter().filter(|(_, value)| !value.is_empty()) {
            let _ = writeln!(policy, "{key} = {}", quoted(value));
        }
        policy.push_str("destination = [\n");
        for destination in destinations {
            let _ = writeln!(policy, "    {},", quoted(&destination.to_string()));
        }
        policy.push_str("]\n");
    }
    policy
}

fn conditions(profile: &Profile, actor: &Actor, detail: Detail, reason: &str) -> Conditions {
    // The legs of a matrix share their rules; `runprint record` has no job to name.
    let job = profile.run.as_ref().map_or("", |run| &run.job);
    let process = actor.ancestry[actor.ancestry.len() - 1].replace('*', "?");
    let process = in_tree(&cut(names::process(&names::process_pattern(&process))));
    let package = actor.package.filter(|_| detail == Detail::Package);
    let package = package.map(|package| format!("{}:{}", package.ecosystem, package.name));
    [
        ("workflow", literal(&JobName::of(profile).workflow)),
        ("job", literal(job)),
        ("process", process.replace(CUT, "*")),
        ("package", literal(&package.unwrap_or_default())),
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
