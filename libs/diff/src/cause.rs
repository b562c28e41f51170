//! What is new in a job, gathered by cause. Each cause is one alert, wherever it shows.

use std::collections::{BTreeMap, BTreeSet};

use runprint_model::{
    actor::package_label,
    bundle::{bundles, domain_of},
    v1::{AlertKind, AlertedJob},
};

use crate::{
    aliases::Aliases,
    deed::{Breadth, Deed, Deeds, deed, digest, object, who},
    diff::{Diff, Entry, Status},
    message::{difference, narrow},
};

/// More causes of one kind, from one package or program in one job, are one cause.
const MAX_OF_ONE: usize = 20;
/// More than these in one job are one cause too.
const MAX_OF_JOB: usize = 100;
const MAX_LISTED: usize = 20;
const MAX_DEEDS: usize = 1024;

#[derive(Debug, Clone)]
pub struct Cause {
    /// The same in every job that it shows in.
    pub key: Deed,
    /// What stays out of baselines until it is accepted.
    pub deeds: Deeds,
    /// Without its job.
    pub shown: AlertedJob,
}

impl Cause {
    /// One that is about a job's record, and no activity.
    pub fn of_record(kind: AlertKind, reasons: Vec<String>, deeds: Deeds) -> Self {
        Self {
            key: digest(&[kind.as_str_name(), &reasons.join("\n")]),
            deeds,
            shown: AlertedJob {
                kind: kind.into(),
                reasons,
                ..AlertedJob::default()
            },
        }
    }

    pub fn is_of_package(&self) -> bool {
        let first = self.shown.activities.first();
        first.is_some_and(|it| it.activity.as_ref().is_some_and(|it| it.package.is_some()))
    }
}

#[derive(Default)]
struct Gathered<'d, 'a> {
    entries: Vec<(&'d Entry<'a>, Breadth)>,
    pattern: String,
}

/// Of the `wanted` entries that are new or not accepted, and that a gate would hold on. A moved
/// action is the one cause of all that it newly does. If its ref is meant to move and it does
/// nothing new, it is none.
pub fn causes(diff: &Diff, aliases: &Aliases, wanted: impl Fn(&Entry) -> bool) -> Vec<Cause> {
    let is_news = |it: &&Entry| {
        matches!(it.status, Status::New | Status::Unaccepted) && !it.activity.is_substrate()
    };
    let news = diff.entries.iter().filter(is_news).filter(|it| wanted(it));
    let (moves, rest): (Vec<_>, Vec<_>) = news.partition(|it| it.activity.kind().is_action());
    let mut rest: Vec<_> = rest
        .into_iter()
        .filter(|it| it.activity.kind().holds)
        .collect();

    let mut found = BTreeMap::<Deed, Gathered>::new();
    for entry in moves {
        let (action, commit) = (entry.activity.actor.package(), entry.activity.name());
        let own: Vec<_> =
            (rest.extract_if(.., |it| it.activity.actor.package() == action)).collect();
        if entry.activity.kind().holds || entry.status == Status::Unaccepted || !own.is_empty() {
            let key = digest(&[
                "moved",
                &action.map(package_label).unwrap_or_default(),
                commit,
            ]);
            let all = [entry]
                .into_iter()
                .chain(own)
                .map(|it| (it, Breadth::Exact));
            found.entry(key).or_default().entries.extend(all);
        }
    }
    let mut by_doer = BTreeMap::<_, Vec<_>>::new();
    for entry in rest {
        let doer = (entry.activity.kind().finding, who(&entry.activity));
        by_doer.entry(doer).or_default().push(entry);
    }
    for ((kind, who), entries) in by_doer {
        let own = of_one_doer(&entries, aliases);
        if own.len() > MAX_OF_ONE {
            let flood = found.entry(digest(&["flood", kind, &who])).or_default();
            flood.entries = entries.into_iter().map(|it| (it, Breadth::Kind)).collect();
            continue;
        }
        found.extend(
            own.into_iter()
                .map(|(what, it)| (digest(&[kind, &who, &what]), it)),
        );
    }
    if found.len() > MAX_OF_JOB {
        let all = std::mem::take(&mut found)
            .into_values()
            .flat_map(|it| it.entries);
        let flood = found.entry(digest(&["flood"])).or_default();
        flood.entries = all.map(|(it, _)| (it, Breadth::Profile)).collect();
    }
    found
        .into_iter()
        .map(|(key, it)| it.into_cause(key))
        .collect()
}

/// By what it was done to. A sweep of many credentials is one cause, as are many names under one
/// domain, and the hosts of one alias.
fn of_one_doer<'d, 'a>(
    entries: &[&'d Entry<'a>],
    aliases: &Aliases,
) -> BTreeMap<String, Gathered<'d, 'a>> {
    let mut found = BTreeMap::<_, Gathered>::new();
    for bundle in bundles(entries.iter().map(|it| (it.activity.destination(), ()))) {
        let first = &entries[bundle.members[0]].activity;
        let (what, breadth) = match (first.destination(), &bundle.pattern) {
            (Some(host), Some(_)) => (
                format!("*.{}", domain_of(host).unwrap_or("")),
                Breadth::Domain,
            ),
            (Some(host), None) => (
                aliases
                    .of(host)
                    .map_or_else(|| object(first), str::to_owned),
                Breadth::Exact,
            ),
            (None, _) => (String::new(), Breadth::Exact),
        };
        let gathered = found.entry(what).or_default();
        gathered
            .entries
            .extend(bundle.members.iter().map(|it| (entries[*it], breadth)));
        gathered.pattern = bundle.pattern.map(|it| it.to_string()).unwrap_or_default();
    }
    found
}

impl Gathered<'_, '_> {
    fn into_cause(self, key: Deed) -> Cause {
        let deeds = |least: Breadth| -> BTreeSet<_> {
            let each = self.entries.iter();
            each.filter_map(|(it, own)| deed(&it.activity, it.port, it.profile, least.max(*own)))
                .collect()
        };
        let mut deeds_kept = deeds(Breadth::Exact);
        if deeds_kept.len() > MAX_DEEDS {
            deeds_kept = deeds(Breadth::Kind);
        }
        let is_move = self.entries[0].0.activity.kind().is_action();
        let entries = self.entries.iter().map(|(it, _)| Entry::clone(it));
        let all = Diff {
            entries: entries.map(|it| it.with(Status::New)).collect(),
            ..Diff::default()
        };
        let mut groups = all.changes(Status::New);
        groups.sort_by_key(|it| !(is_move && it.kind().is_action()));
        let kind = if is_move {
            AlertKind::MovedAction
        } else {
            AlertKind::NewActivity
        };
        Cause {
            key,
            deeds: Deeds(deeds_kept),
            shown: AlertedJob {
                kind: kind.into(),
                activities: groups.iter().take(MAX_LISTED).map(difference).collect(),
                activity_count: narrow(groups.len()),
                pattern: self.pattern,
                ..AlertedJob::default()
            },
        }
    }
}
