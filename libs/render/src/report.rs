//! One profile in full, marked as its job's `Diff` has it: what a report page draws.

use std::{borrow::Cow, cmp::Ordering, ops::Deref};

use runprint_diff::{Diff, Group, Status, group};
use runprint_model::{
    activity::Activity,
    actor::Actor,
    destination::Destination,
    inert::cut,
    v1::{Profile, Sensor},
};

pub struct Report<'a> {
    /// The profile's contacts, lookups and accesses under their whole ancestry, in a tree's order.
    pub rows: Vec<Row<'a>>,
    /// What is new in any attempt of the job, with the substrate's last.
    pub added: Vec<Row<'a>>,
    /// What the base branch does too, and nobody has accepted.
    pub unaccepted: Vec<Row<'a>>,
    /// With the baseline's details.
    pub removed: Vec<Row<'a>>,
    /// Sensors that only one side had.
    pub uncompared: Vec<Sensor>,
}

impl<'a> Report<'a> {
    pub fn new(mut diff: Diff<'a>, profile: &Profile) -> Self {
        let rows = |groups: Vec<_>| groups.into_iter().map(Row::new).collect();
        let (added, removed) = (diff.changes(Status::New), diff.changes(Status::Gone));
        let unaccepted = rows(diff.changes(Status::Unaccepted));
        diff.entries.retain(|entry| {
            std::ptr::eq(entry.profile, profile) && entry.activity.kind().has_object()
        });
        Self {
            uncompared: diff.uncompared_sensors().collect(),
            rows: rows(group(diff.entries, order)),
            added: rows(added),
            unaccepted,
            removed: rows(removed),
        }
    }
}

/// A node of the tree. Siblings sort with the job's first, and steps as they ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process<'a> {
    is_outside_job: bool,
    /// Set on the first process of a named step.
    step: Result<u32, ()>,
    name: &'a str,
}

impl<'a> Process<'a> {
    /// A long name is cut in the middle, as in the comment.
    pub fn shown(&self) -> Cow<'a, str> {
        cut(self.name)
    }

    pub fn begins_step(&self) -> bool {
        self.step.is_ok()
    }
}

fn processes<'a>(actor: &Actor<'a>) -> impl Iterator<Item = Process<'a>> {
    let (root, last) = (actor.job_root(), actor.ancestry().len() - 1);
    let step_level = root.map_or(last, |root| last.min(root + 1));
    let step = actor.step.as_ref().and(actor.lineage).map(|it| it.step);
    (actor.ancestry().iter().enumerate()).map(move |(level, name)| Process {
        is_outside_job: root.is_none(),
        step: step.filter(|_| level == step_level).ok_or(()),
        name,
    })
}

/// Under a node, processes come before leaves.
fn order<'a>(a: &Activity<'a>, b: &Activity<'a>) -> Ordering {
    let fork = processes(&a.actor)
        .zip(processes(&b.actor))
        .find(|(a, b)| a != b);
    let depth = |it: &Activity| it.actor.ancestry().len();
    let class = |it: &Activity| (it.is_substrate(), it.kind().class);
    let rest = |it: &Activity<'a>| (it.kind().id, it.tag(), it.actor.package());
    fork.map_or(depth(b).cmp(&depth(a)), |(a, b)| a.cmp(&b))
        .then_with(|| {
            (class(a), a.destination(), a.name(), rest(a)).cmp(&(
                class(b),
                b.destination(),
                b.name(),
                rest(b),
            ))
        })
}

#[derive(Debug, Clone)]
pub struct Row<'a> {
    /// Root first. Never empty.
    pub path: Vec<Process<'a>>,
    group: Group<'a>,
}

impl<'a> Row<'a> {
    fn new(group: Group<'a>) -> Self {
        let path = processes(&group.actor).collect();
        Self { path, group }
    }

    /// From the job's root down; all of it for a process outside the job.
    pub fn job_path(&self) -> &[Process<'a>] {
        &self.path[self.actor.job_root().unwrap_or(0)..]
    }

    pub fn is_added(&self) -> bool {
        self.status() == Status::New
    }

    /// Its destination in ASCII and defanged, as in the comment but never cut, or else its name.
    pub fn defanged(&self) -> String {
        let destination = self.destination().map(Destination::defanged);
        destination.unwrap_or_else(|| self.name().to_owned())
    }
}

impl<'a> Deref for Row<'a> {
    type Target = Group<'a>;

    fn deref(&self) -> &Group<'a> {
        &self.group
    }
}
