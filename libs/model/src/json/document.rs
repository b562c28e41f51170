//! One profile in our JSON, to and from protobuf.

use serde::{Deserialize, Serialize};

use super::{
    scalars::{Count, Time, Word},
    traffic::{Access, Association, InstallScript, Lineage, Lookup, StepLabels, adopt_steps},
    twins::{Capture, Package, Recorder, Run, Step, convert, unless_empty},
};
use crate::{inventory::ACTION, v1};

pub const SCHEMA_VERSION: &str = "runprint.v1";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a profile")]
pub struct Document {
    schema_version: String,
    timestamp: Time,
    started_at: Time,
    revision: Count,
    result: Word<v1::JobResult>,
    run: Run,
    recorder: Recorder,
    capture: Capture,
    steps: Vec<Step>,
    associations: Vec<Association>,
    lookups: Vec<Lookup>,
    install_scripts: Vec<InstallScript>,
    survivors: Vec<Lineage>,
    accesses: Vec<Access>,
    actions: Vec<UsedAction>,
    packages: Vec<Package>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
struct UsedAction {
    name: String,
    #[serde(rename = "ref")]
    reference: String,
    commit_sha: String,
}

impl From<v1::UsedAction> for UsedAction {
    fn from(used: v1::UsedAction) -> Self {
        let package = used.package.unwrap_or_default();
        Self {
            name: package.name,
            reference: package.version,
            commit_sha: used.commit_sha,
        }
    }
}

impl From<UsedAction> for v1::UsedAction {
    fn from(json: UsedAction) -> Self {
        let package = v1::Package {
            ecosystem: ACTION.to_owned(),
            name: json.name,
            version: json.reference,
        };
        Self {
            package: Some(package),
            commit_sha: json.commit_sha,
        }
    }
}

impl From<&v1::Profile> for Document {
    fn from(profile: &v1::Profile) -> Self {
        let labels = &StepLabels::new(&profile.steps);
        let associations = profile.associations.iter();
        let (lookups, scripts) = (profile.lookups.iter(), profile.install_scripts.iter());
        let survivors = profile.survivors.iter();
        Self {
            schema_version: SCHEMA_VERSION.to_owned(),
            timestamp: Time(profile.ended_at),
            started_at: Time(profile.started_at),
            revision: Count(profile.revision),
            result: profile.result.into(),
            run: Run {
                profile_id: profile.id.clone(),
                ..profile.run.clone().unwrap_or_default().into()
            },
            recorder: profile.recorder.clone().unwrap_or_default().into(),
            capture: profile.capture.clone().unwrap_or_default().into(),
            steps: convert(profile.steps.clone()),
            associations: associations.map(|a| Association::new(a, labels)).collect(),
            lookups: lookups.map(|l| Lookup::new(l, labels)).collect(),
            install_scripts: scripts.map(|s| InstallScript::new(s, labels)).collect(),
            accesses: profile
                .accesses
                .iter()
                .map(|a| Access::new(a, labels))
                .collect(),
            actions: convert(profile.actions.clone()),
            packages: convert(profile.packages.clone()),
            survivors: survivors.map(|s| Lineage::new(Some(s), labels)).collect(),
        }
    }
}

impl From<Document> for v1::Profile {
    fn from(mut document: Document) -> Self {
        let mut steps = convert(document.steps);
        let lineages = (document.associations.iter_mut().map(|a| &mut a.lineage))
            .chain(document.lookups.iter_mut().map(|l| &mut l.lineage))
            .chain(document.install_scripts.iter_mut().map(|s| &mut s.lineage))
            .chain(
                document
                    .accesses
                    .iter_mut()
                    .flat_map(|a| a.writer.iter_mut().chain([&mut a.lineage])),
            )
            .chain(&mut document.survivors);
        adopt_steps(&mut steps, lineages);
        Self {
            id: std::mem::take(&mut document.run.profile_id),
            revision: document.revision.0,
            run: unless_empty(document.run),
            recorder: unless_empty(document.recorder),
            started_at: document.started_at.0,
            ended_at: document.timestamp.0,
            result: document.result.into(),
            capture: unless_empty(document.capture),
            steps,
            associations: convert(document.associations),
            lookups: convert(document.lookups),
            install_scripts: convert(document.install_scripts),
            survivors: convert(document.survivors),
            accesses: convert(document.accesses),
            actions: convert(document.actions),
            packages: convert(document.packages),
        }
    }
}
