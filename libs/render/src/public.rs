//! What may be written where others can read it.

use std::{ops::Deref, sync::Arc};

use runprint_diff::{Baseline, Head, HeadJob};
use runprint_model::{
    activity::target,
    destination::Destination,
    job::JobName,
    text::ip_literal,
    v1::{Activity, AlertedJob, Association, Profile, Review, Run, Sighting},
};
use runprint_policy::{Finding, Verdict};

use crate::masks::Masks;

/// A value with the masks of its audience applied. Whatever writes a comment, a check run, a log
/// or a page takes only this, so that a forgotten mask does not compile.
#[derive(Debug, Clone, PartialEq)]
pub struct Public<T>(T);

impl<T: Mask> Public<T> {
    pub fn new(mut value: T, masks: &Masks) -> Self {
        if !masks.is_empty() {
            value.mask(masks);
        }
        Self(value)
    }
}

impl<T> Public<T> {
    /// What is made of it alone is public too.
    pub fn map<U>(&self, make: impl FnOnce(&T) -> U) -> Public<U> {
        Public(make(&self.0))
    }

    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Public<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Whatever may name a host. The names of programs and packages stay, since they are compared and
/// are no hosts.
pub trait Mask {
    fn mask(&mut self, masks: &Masks);
}

impl Mask for String {
    fn mask(&mut self, masks: &Masks) {
        *self = masks.text(self);
    }
}

impl Mask for Destination {
    fn mask(&mut self, masks: &Masks) {
        if let Some(stand_in) = masks.stand_in(self) {
            *self = Self::Host(stand_in);
        }
    }
}

impl<T: Mask> Mask for Vec<T> {
    fn mask(&mut self, masks: &Masks) {
        mask_all(self, masks);
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self, masks: &Masks) {
        mask_all(self, masks);
    }
}

impl<T: Mask + Clone> Mask for Arc<T> {
    fn mask(&mut self, masks: &Masks) {
        Self::make_mut(self).mask(masks);
    }
}

pub fn mask_all<'a, T: Mask + 'a>(values: impl IntoIterator<Item = &'a mut T>, masks: &Masks) {
    for value in values {
        value.mask(masks);
    }
}

/// Masks recorded names and addresses, each as a whole.
fn mask_names<'a>(names: impl IntoIterator<Item = &'a mut String>, masks: &Masks) {
    for name in names {
        if let Some(stand_in) = masks.stand_in(&Destination::new(name)) {
            *name = stand_in;
        }
    }
}

impl Mask for Profile {
    fn mask(&mut self, masks: &Masks) {
        // Every field is named, so that one which is added cannot be overlooked.
        let Self {
            run,
            recorder,
            capture,
            steps,
            associations,
            lookups,
            id: _,
            revision: _,
            started_at: _,
            ended_at: _,
            result: _,
            install_scripts,
            survivors,
            accesses,
            actions: _,
            packages: _,
        } = self;
        mask_all(accesses.iter_mut().map(|it| &mut it.path), masks);
        let lineages = (associations.iter_mut().map(|it| &mut it.lineage))
            .chain(lookups.iter_mut().map(|it| &mut it.lineage))
            .chain(install_scripts.iter_mut().map(|it| &mut it.lineage))
            .chain(
                accesses
                    .iter_mut()
                    .flat_map(|it| [&mut it.lineage, &mut it.writer]),
            );
        let scripts = lineages
            .flatten()
            .chain(survivors)
            .filter_map(|it| it.script.as_mut());
        mask_all(scripts.map(|it| &mut it.path), masks);
        run.mask(masks);
        associations.mask(masks);
        for lookup in lookups {
            mask_names(lookup.addresses.iter_mut().chain([&mut lookup.name]), masks);
        }
        let steps = steps
            .iter_mut()
            .flat_map(|it| [&mut it.name, &mut it.action]);
        mask_all(capture.iter_mut().flat_map(|it| &mut it.began_after), masks);
        let gaps = capture.iter_mut().flat_map(|it| &mut it.gaps);
        let agent = recorder.iter_mut().map(|by| &mut by.agent);
        mask_all(
            steps.chain(gaps.map(|gap| &mut gap.detail)).chain(agent),
            masks,
        );
    }
}

impl Mask for Association {
    fn mask(&mut self, masks: &Masks) {
        // Once an address looks like a name, it must not become a leaf that it was not before.
        let hidden =
            |name: &str| ip_literal(name).filter(|ip| masks.hides(&Destination::Address(*ip)));
        let target = target(self);
        (self.claimed_names)
            .retain(|claim| hidden(&claim.name).is_none_or(|ip| Some(ip) != target));
        self.remote_names
            .sort_by_key(|it| hidden(&it.name).is_some());
        let names = self.remote_names.iter_mut().chain(&mut self.claimed_names);
        mask_names(
            names
                .map(|it| &mut it.name)
                .chain([&mut self.remote_address]),
            masks,
        );
    }
}

impl Mask for Run {
    fn mask(&mut self, masks: &Masks) {
        let names = [
            &mut self.workflow,
            &mut self.job,
            &mut self.job_name,
            &mut self.runner_name,
        ];
        let values = self.matrix.iter_mut().map(|leg| &mut leg.value);
        mask_all(values.chain(names), masks);
    }
}

impl Mask for Review {
    fn mask(&mut self, masks: &Masks) {
        let jobs = self.jobs.iter_mut();
        mask_all(
            jobs.flat_map(|job| [&mut job.workflow, &mut job.name]),
            masks,
        );
    }
}

impl Mask for Sighting {
    fn mask(&mut self, masks: &Masks) {
        mask_all([&mut self.workflow, &mut self.job], masks);
        self.activity.mask(masks);
    }
}

impl Mask for Activity {
    fn mask(&mut self, masks: &Masks) {
        mask_names([&mut self.destination, &mut self.address], masks);
        mask_all([&mut self.name, &mut self.path, &mut self.script], masks);
    }
}

impl Mask for AlertedJob {
    fn mask(&mut self, masks: &Masks) {
        self.run.mask(masks);
        mask_all(self.reasons.iter_mut().chain([&mut self.pattern]), masks);
        for it in &mut self.activities {
            it.activity.mask(masks);
            mask_all([&mut it.steps, &mut it.paths], masks);
        }
    }
}

impl Mask for JobName {
    fn mask(&mut self, masks: &Masks) {
        mask_all(
            [
                &mut self.workflow,
                &mut self.callers,
                &mut self.key,
                &mut self.leg,
            ],
            masks,
        );
    }
}

impl Mask for Baseline {
    fn mask(&mut self, masks: &Masks) {
        mask_all(self.runs.iter_mut().map(|run| &mut run.profile), masks);
        self.unaccepted.mask(masks);
    }
}

impl Mask for HeadJob {
    fn mask(&mut self, masks: &Masks) {
        self.name.mask(masks);
        mask_all([&mut self.latest, &mut self.earlier], masks);
        mask_all([&mut self.base, &mut self.previous], masks);
    }
}

impl Mask for Head {
    fn mask(&mut self, masks: &Masks) {
        self.jobs.mask(masks);
        self.base_branch.mask(masks);
    }
}

impl Mask for Finding {
    fn mask(&mut self, masks: &Masks) {
        self.job.mask(masks);
        self.destination.mask(masks);
        for list in [&mut self.particulars.paths, &mut self.particulars.scripts] {
            *list = list.iter().map(|it| masks.text(it)).collect();
        }
        let steps = self.step.iter_mut().chain(&mut self.candidate_steps);
        mask_all(steps.chain([&mut self.name]), masks);
    }
}

/// A verdict is made of the real names, and only then masked.
impl Mask for Verdict {
    fn mask(&mut self, masks: &Masks) {
        mask_all([&mut self.reasons, &mut self.notes], masks);
        mask_all(
            [&mut self.findings, &mut self.allowed, &mut self.reported],
            masks,
        );
    }
}
