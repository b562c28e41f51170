//! A job's comparison as the Query service gives it.

use std::collections::BTreeMap;

use runprint_model::{
    activity::Activity,
    capture::is_whole,
    v1::{Comparison, Delta, Difference, Profile, ProfileSummary, Review},
};

use crate::{
    aliases::Aliases,
    diff::{Diff, Status},
    group::Group,
    head::{Head, HeadJob},
};

impl HeadJob {
    /// `summary` knows who vouches for each profile.
    pub fn comparison(
        &self,
        aliases: &Aliases,
        summary: impl Fn(&Profile) -> ProfileSummary,
    ) -> Comparison {
        let diff = self.diff(aliases);
        let changes = |status| diff.changes(status).into_iter();
        let (substrate, added): (Vec<_>, Vec<_>) =
            changes(Status::New).partition(Group::is_substrate);
        let is_whole = |side: Vec<&Profile>| !side.is_empty() && side.into_iter().all(is_whole);
        Comparison {
            base: self.base.profiles().next().map(&summary),
            head: self.attempts().next().map(&summary),
            added: added.iter().map(difference).collect(),
            removed: changes(Status::Gone).map(|it| difference(&it)).collect(),
            unaccepted: changes(Status::Unaccepted)
                .map(|it| difference(&it))
                .collect(),
            added_substrate: substrate.iter().map(difference).collect(),
            unchanged: narrow(unchanged(&diff)),
            conclusive: is_whole(self.base.profiles().collect())
                && is_whole(self.latest().collect())
                && diff.lost_sensors.is_empty(),
            base_runs: narrow(self.base.runs.len()),
            uncompared_sensors: diff.uncompared_sensors().map(Into::into).collect(),
        }
    }
}

impl Head {
    /// To the recorded jobs of the review that it was made of.
    pub fn add_deltas(&self, review: &mut Review, aliases: &Aliases) {
        let delta = |job: &HeadJob| {
            let diff = job.diff(aliases);
            let count = |status| {
                let changes = diff.changes(status);
                narrow(changes.iter().filter(|it| !it.is_substrate()).count())
            };
            let (added, removed) = (count(Status::New), count(Status::Gone));
            Delta { added, removed }
        };
        let recorded = (self.jobs.iter()).filter_map(|job| Some((&job.latest.first()?.id, job)));
        let recorded: BTreeMap<_, _> = recorded.collect();
        for job in &mut review.jobs {
            let own = job.profile.as_ref().and_then(|it| recorded.get(&it.id));
            job.delta = own.copied().map(delta);
        }
    }
}

fn unchanged(diff: &Diff) -> usize {
    let known = (diff.entries.iter()).filter(|it| matches!(it.status, Status::Known { .. }));
    let known = known.map(|it| &it.activity).filter(|it| !it.is_substrate());
    let distinct: foldhash::HashSet<_> = known.map(Activity::to_message).collect();
    distinct.len()
}

pub(crate) fn difference(group: &Group) -> Difference {
    let particulars = group.particulars();
    Difference {
        paths: particulars.paths.into_iter().collect(),
        ways: particulars.ways.into_iter().collect(),
        activity: group
            .activities()
            .map(Activity::to_message)
            .min_by_key(|it| (it.path.clone(), it.script.clone(), it.writer.clone())),
        steps: group.steps().into_iter().map(Into::into).collect(),
        ports: group.ports().into_iter().collect(),
        instance_metadata: group.is_metadata(),
        moved_from: group.entries()[0].moved_from.unwrap_or_default().to_owned(),
    }
}

pub(crate) fn narrow(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
