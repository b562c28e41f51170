//! Profiles as lines that a test can compare.

use std::collections::BTreeSet;

use runprint_diff::{Baseline, Head, HeadJob};
use runprint_model::{
    activity::{Activity, activities},
    v1::{Association, Lineage, Profile, Scope},
};
use runprint_render::{Masks, Options, Public, render};

pub trait Describe {
    /// The workload's associations, sorted: `Step: dash > curl [package] -> TCP name=address:ports ?claimed`.
    fn workload(&self) -> Vec<String>;
    fn substrate(&self) -> Vec<String>;
    /// The same without their lineage.
    fn destinations(&self) -> Vec<String>;
    /// Each as `KIND` or `KIND: detail`. Empty only if the capture is complete.
    fn gaps(&self) -> Vec<String>;
    /// Sorted, each as `Step: key:name path way`.
    fn accesses(&self) -> Vec<String>;
    fn lineage(&self, lineage: Option<&Lineage>) -> String;
    /// The pull request comment for this job alone.
    fn comment(&self, previous: Option<&Profile>) -> String;
}

impl Describe for Profile {
    fn workload(&self) -> Vec<String> {
        lines(self, Scope::Workload, true)
    }

    fn comment(&self, previous: Option<&Profile>) -> String {
        render(
            &Public::new(head_of(self, previous), Masks::NONE),
            &Options::default(),
        )
        .into_inner()
    }

    fn accesses(&self) -> Vec<String> {
        let line = |it: &Activity| {
            let (step, way) = (it.actor.step.as_deref().unwrap_or_default(), it.way()?);
            // The rig's own folder has another name each time.
            let path = it
                .path()
                .strip_prefix("/tmp/runprint-rig-")
                .map(|rest| format!("~{}", &rest[6..]));
            Some(format!(
                "{step}: {}:{} {} {way}",
                it.kind().key,
                it.name(),
                path.as_deref().unwrap_or(it.path())
            ))
        };
        let lines: BTreeSet<_> = activities(self).iter().filter_map(line).collect();
        lines.into_iter().collect()
    }

    fn substrate(&self) -> Vec<String> {
        lines(self, Scope::Substrate, true)
    }

    fn destinations(&self) -> Vec<String> {
        lines(self, Scope::Workload, false)
    }

    fn gaps(&self) -> Vec<String> {
        let capture = self.capture.as_ref().expect("a capture");
        assert_eq!(capture.complete, capture.gaps.is_empty());
        let line = |gap: &runprint_model::v1::Gap| {
            let kind = gap.kind().as_str_name().trim_start_matches("GAP_KIND_");
            format!("{kind}: {}", gap.detail)
                .trim_end_matches([':', ' '])
                .to_owned()
        };
        capture.gaps.iter().map(line).collect()
    }

    fn lineage(&self, lineage: Option<&Lineage>) -> String {
        let lineage = lineage.expect("a lineage");
        let step = self
            .steps
            .iter()
            .find(|step| step.id == lineage.step)
            .map_or("", |step| &step.name);
        let below_root = lineage.ancestry.strip_prefix(&["Runner.Worker".to_owned()]);
        let path = below_root.map_or_else(
            || format!("/{}", lineage.ancestry.join(" > ")),
            |path| path.join(" > "),
        );
        let package = lineage.package.as_ref().map(|package| {
            format!(
                " [{} {}@{}]",
                package.ecosystem, package.name, package.version
            )
        });
        format!("{step}: {path}{}", package.unwrap_or_default())
    }
}

/// A commit whose only job is this one.
pub fn head_of(profile: &Profile, previous: Option<&Profile>) -> Head {
    let baseline: Baseline = previous.into_iter().cloned().collect();
    let job = HeadJob {
        base: baseline.clone(),
        previous: baseline,
        ..HeadJob::recorded([profile.clone()])
    };
    Head {
        commit: "a".repeat(40).parse().expect("a commit id"),
        jobs: vec![job],
        ..Head::default()
    }
}

fn lines(profile: &Profile, scope: Scope, with_lineage: bool) -> Vec<String> {
    let line = |association: &Association| {
        let lineage = with_lineage.then(|| profile.lineage(association.lineage.as_ref()) + " -> ");
        lineage.unwrap_or_default() + &destination(association)
    };
    let in_scope = profile
        .associations
        .iter()
        .filter(|association| association.scope() == scope);
    let mut lines: Vec<_> = in_scope.map(line).collect();
    lines.sort();
    lines.dedup();
    lines
}

fn destination(association: &Association) -> String {
    let mut parts = vec![association.protocol.clone(), " ".into()];
    parts.extend(
        association
            .remote_names
            .iter()
            .map(|name| format!("{}=", name.name)),
    );
    parts.push(association.remote_address.clone());
    parts.extend(
        association
            .remote_ports
            .iter()
            .map(|port| format!(":{port}")),
    );
    parts.extend(
        association
            .claimed_names
            .iter()
            .map(|name| format!(" ?{}", name.name)),
    );
    parts.concat()
}
