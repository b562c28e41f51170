//! Entries that a view shows as one.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeSet, ops::Deref};

use runprint_model::{
    activity::Activity,
    destination::Tag,
    particulars::Particulars,
    v1::{Association, Package},
};

use crate::diff::{Diff, Entry, Status};

/// Never empty. It stands for its first activity in all that its entries have in common.
#[derive(Debug, Clone)]
pub struct Group<'a> {
    entries: Vec<Entry<'a>>,
    /// Kept, since views ask for it once for each entry.
    status: Status,
}

/// Sorts by `order`, and joins those that it takes for equal. What is gone joins nothing that is not.
pub fn group<'a>(
    mut entries: Vec<Entry<'a>>,
    order: impl Fn(&Activity<'a>, &Activity<'a>) -> Ordering,
) -> Vec<Group<'a>> {
    let is_gone = |entry: &Entry| entry.status == Status::Gone;
    let order = |a: &Entry<'a>, b: &Entry<'a>| {
        order(&a.activity, &b.activity).then(is_gone(a).cmp(&is_gone(b)))
    };
    entries.sort_by(order);
    let mut groups: Vec<Group> = Vec::with_capacity(entries.len());
    for entry in entries {
        match groups.last_mut() {
            Some(last) if order(&last.entries[0], &entry).is_eq() => {
                last.status = last.status.min(entry.status);
                last.entries.push(entry);
            }
            _ => groups.push(Group {
                status: entry.status,
                entries: vec![entry],
            }),
        }
    }
    groups
}

impl<'a> Diff<'a> {
    /// What is new, or what is gone, with one group for all that differs only in port, process id,
    /// address, step or attempt. The workload comes first.
    pub fn changes(&self, status: Status) -> Vec<Group<'a>> {
        group(self.with_status(status).cloned().collect(), |a, b| {
            let class = |it: &Activity| (it.is_substrate(), it.kind().class);
            let rest = |it: &Activity<'a>| (it.kind().id, it.tag(), it.actor.package());
            (
                class(a),
                a.destination(),
                a.name(),
                a.actor.path_key(),
                rest(a),
            )
                .cmp(&(
                    class(b),
                    b.destination(),
                    b.name(),
                    b.actor.path_key(),
                    rest(b),
                ))
        })
    }
}

impl<'a> Deref for Group<'a> {
    type Target = Activity<'a>;

    fn deref(&self) -> &Activity<'a> {
        &self.entries[0].activity
    }
}

/// All of these give the same in any order of the entries, so a profile's order never shows.
impl<'a> Group<'a> {
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    pub fn activities(&self) -> impl Iterator<Item = &Activity<'a>> + Clone {
        self.entries.iter().map(|entry| &entry.activity)
    }

    /// New if any is, and otherwise as the rarest.
    pub fn status(&self) -> Status {
        self.status
    }

    pub fn is_substrate(&self) -> bool {
        self.activities().all(Activity::is_substrate)
    }

    /// Whatever else went to a resolver's name or address must not look like resolver chatter.
    pub fn tag(&self) -> Option<Tag> {
        if self.is_metadata() {
            return Some(Tag::InstanceMetadata);
        }
        self.activities().map(Activity::tag).min()?
    }

    pub fn is_metadata(&self) -> bool {
        self.activities().any(Activity::is_metadata)
    }

    /// How many names of the path, from its end, are the workload's.
    pub fn attributed(&self) -> usize {
        let each = self.activities().map(|it| it.actor.attributed());
        each.max().unwrap_or(0)
    }

    pub fn steps(&self) -> BTreeSet<Cow<'a, str>> {
        let each = self.activities().filter_map(|it| it.actor.step.clone());
        each.collect()
    }

    pub fn packages(&self) -> BTreeSet<&'a Package> {
        let each = self.activities().filter_map(|it| it.actor.package());
        each.collect()
    }

    pub fn particulars(&self) -> Particulars {
        Particulars::of(self.activities())
    }

    pub fn ports(&self) -> BTreeSet<u32> {
        self.entries
            .iter()
            .flat_map(Entry::ports)
            .copied()
            .collect()
    }

    /// One activity for each association, lookup or script, whatever its ports.
    pub fn sources(&self) -> impl Iterator<Item = &Activity<'a>> + Clone {
        let place = |it: &Entry| {
            it.activity
                .association()
                .map(std::ptr::from_ref::<Association>)
        };
        let same = move |a: &Entry, b: &Entry| place(a).is_some() && place(a) == place(b);
        self.entries.chunk_by(same).map(|ports| &ports[0].activity)
    }
}
