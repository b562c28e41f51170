//! Two profiles' comparison as data.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashSet},
};

use runprint_model::v1::{Activity, ActivityKind, Comparison, Difference, Profile, Scope};

use crate::{
    Aliases, can_be_baseline,
    destination::{Destination, Tag},
    record::{self, Actor, Record},
    search::{activity, summarize},
};

/// What two records compare.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key<'a> {
    /// The same as the comment's: the path, the name, and whether it is instance metadata.
    Contact(Destination, Vec<Cow<'a, str>>, bool),
    Lookup(Destination),
    Script(String, String),
    Substrate(Destination),
}

impl Key<'_> {
    fn is_workload(&self) -> bool {
        !matches!(self, Self::Substrate(_))
    }
}

#[derive(Default)]
struct Side<'a> {
    /// One key can have several: under an alias, or from several packages.
    done: BTreeMap<Key<'a>, BTreeMap<Variant, Details>>,
    /// Contacted or looked up, by anyone.
    names: HashSet<Destination>,
}

/// The destination, the kind and the package.
type Variant = (Destination, ActivityKind, Option<String>);

struct Details {
    difference: Difference,
    steps: BTreeSet<String>,
    ports: BTreeSet<u32>,
}

impl<'a> Side<'a> {
    fn new(profiles: &'a [Profile], aliases: &Aliases) -> Self {
        let mut side = Self::default();
        for profile in profiles {
            side.learn(profile, aliases);
        }
        side
    }

    fn learn(&mut self, profile: &'a Profile, aliases: &Aliases) {
        let record = Record::new(profile);
        for contact in record.contacts() {
            let name = contact.destination.aliased(aliases);
            self.names.insert(name.clone());
            let kind = if contact.claimed {
                ActivityKind::Claimed
            } else {
                ActivityKind::Contacted
            };
            let is_metadata = contact.tag == Some(Tag::InstanceMetadata);
            let key = if contact.substrate {
                Key::Substrate(name)
            } else {
                Key::Contact(name, contact.actor.path_key(), is_metadata)
            };
            let details = self.add(key, kind, &contact.actor, contact.destination);
            details.difference.instance_metadata = is_metadata;
            let ports = contact.association.remote_ports.iter();
            details.ports.extend(ports.filter(|port| **port != 0));
        }
        for lookup in &profile.lookups {
            let name = Destination::new(&lookup.name);
            self.names.insert(name.aliased(aliases));
            let key = match lookup.scope() {
                Scope::Substrate => Key::Substrate(name.aliased(aliases)),
                _ => Key::Lookup(name.aliased(aliases)),
            };
            let actor = record.actor(lookup.lineage.as_ref());
            self.add(key, ActivityKind::LookedUp, &actor, name);
        }
        for script in &profile.install_scripts {
            let actor = record.actor(script.lineage.as_ref());
            let package = actor.package.cloned().unwrap_or_default();
            let key = Key::Script(package.ecosystem, package.name);
            self.add(
                key,
                ActivityKind::InstallScript,
                &actor,
                Destination::Unknown,
            );
        }
    }

    fn add(
        &mut self,
        key: Key<'a>,
        kind: ActivityKind,
        actor: &Actor,
        name: Destination,
    ) -> &mut Details {
        let variant = (name, kind, actor.package.map(record::package_label));
        let substrate = !key.is_workload();
        let variants = self.done.entry(key).or_default();
        let details = variants
            .entry(variant)
            .or_insert_with_key(|(name, ..)| Details {
                difference: Difference {
                    activity: Some(Activity {
                        substrate,
                        ..activity(kind, actor, name)
                    }),
                    ..Difference::default()
                },
                steps: BTreeSet::new(),
                ports: BTreeSet::new(),
            });
        details
            .steps
            .extend(actor.step.as_deref().map(str::to_owned));
        details
    }

    fn has(&self, key: &Key<'a>) -> bool {
        match key {
            Key::Lookup(name) | Key::Substrate(name) => self.names.contains(name),
            _ => self.done.contains_key(key),
        }
    }

    fn beyond(&self, other: &Self, of_workload: bool) -> Vec<Difference> {
        let own = self.done.iter();
        let own = own.filter(|(key, _)| key.is_workload() == of_workload && !other.has(key));
        let all = own.flat_map(|(_, variants)| variants.values());
        all.map(|details| Difference {
            steps: details.steps.iter().cloned().collect(),
            ports: details.ports.iter().copied().collect(),
            ..details.difference.clone()
        })
        .collect()
    }
}

/// Each side's profiles count as one, under the first one's summary. The summaries are on
/// the agents' word alone.
pub fn compare_profiles(base: &[Profile], head: &[Profile], aliases: &Aliases) -> Comparison {
    let (before, after) = (Side::new(base, aliases), Side::new(head, aliases));
    let workload = after.done.keys().filter(|key| key.is_workload());
    let unchanged = workload.filter(|key| before.has(key)).count();
    let is_whole = |side: &[Profile]| !side.is_empty() && side.iter().all(can_be_baseline);
    Comparison {
        base: base.first().map(summarize),
        head: head.first().map(summarize),
        added: after.beyond(&before, true),
        removed: before.beyond(&after, true),
        added_substrate: after.beyond(&before, false),
        unchanged: u32::try_from(unchanged).unwrap_or(u32::MAX),
        conclusive: is_whole(base) && is_whole(head),
    }
}
