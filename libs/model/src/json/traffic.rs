//! The parts of our JSON that carry a lineage, whose fields stand beside their own.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{
    garnet::{below_worker, narrow, step, zip_names},
    scalars::{Address, Count, Port, Spelled, Time, Word},
    twins::{Package, unless_empty},
};
use crate::{text::ip_literal, v1};

/// Each step's `github_step`, such as `3. Install dependencies`.
pub struct StepLabels(HashMap<u32, String>);

impl StepLabels {
    pub fn new(steps: &[v1::Step]) -> Self {
        let named = steps.iter().filter(|step| !step.name.is_empty());
        let labels = named.map(|step| match step.number {
            0 => (step.id, step.name.clone()),
            number => (step.id, format!("{number}. {}", step.name)),
        });
        Self(labels.collect())
    }
}

/// `process` and `github_step` repeat what `ancestry` and `step_id` say, for Garnet's readers.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
#[expect(clippy::struct_field_names, reason = "the names are the JSON's")]
pub struct Lineage {
    lineage_recorded: bool,
    pid: Count,
    process: String,
    ancestry: Vec<String>,
    attributed: Option<Count>,
    github_step: String,
    step_id: Count,
    package: Option<Package>,
    /// An install script has a `script` of its own.
    interpreted: Option<Script>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
struct Script {
    program: String,
    path: String,
    package: Option<Package>,
}

impl Lineage {
    pub fn new(lineage: Option<&v1::Lineage>, labels: &StepLabels) -> Self {
        let lineage = lineage.cloned().unwrap_or_default();
        Self {
            lineage_recorded: lineage.recorded,
            pid: Count(lineage.pid),
            process: lineage.ancestry.last().cloned().unwrap_or_default(),
            ancestry: lineage.ancestry,
            attributed: Some(Count(lineage.attributed)),
            github_step: labels.0.get(&lineage.step).cloned().unwrap_or_default(),
            step_id: Count(lineage.step),
            package: lineage.package.map(Package::from),
            interpreted: lineage.script.map(|it| Script {
                program: it.program,
                path: it.path,
                package: it.package.map(Package::from),
            }),
        }
    }
}

/// Gives a step to each lineage that names one only by its `github_step`.
pub fn adopt_steps<'a>(steps: &mut Vec<v1::Step>, lineages: impl Iterator<Item = &'a mut Lineage>) {
    let listed = StepLabels::new(steps).0;
    let mut last_id = steps.iter().map(|step| step.id).max().unwrap_or(0);
    let mut ids: HashMap<_, _> = listed
        .iter()
        .map(|(id, label)| (label.clone(), *id))
        .collect();
    for lineage in lineages {
        if lineage.github_step.is_empty() || listed.contains_key(&lineage.step_id.0) {
            continue;
        }
        let id = ids.entry(lineage.github_step.clone()).or_insert_with(|| {
            last_id = last_id.saturating_add(1);
            steps.push(step(last_id, &lineage.github_step));
            last_id
        });
        lineage.step_id = Count(*id);
    }
}

impl From<Lineage> for v1::Lineage {
    fn from(mut json: Lineage) -> Self {
        if json.ancestry.is_empty() && !json.process.is_empty() {
            json.ancestry.push(json.process);
        }
        let in_step = if json.step_id.0 == 0 {
            0
        } else {
            below_worker(&json.ancestry)
        };
        Self {
            pid: json.pid.0,
            ancestry: json.ancestry,
            attributed: json.attributed.map_or(narrow(in_step), |count| count.0),
            recorded: json.lineage_recorded,
            step: json.step_id.0,
            package: json.package.map(v1::Package::from),
            script: json.interpreted.map(|it| v1::Script {
                program: it.program,
                path: it.path,
                package: it.package.map(v1::Package::from),
            }),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Association {
    flow_id: Count,
    remote_address: Address,
    remote_names: Vec<String>,
    remote_name_sources: Vec<String>,
    claimed_names: Vec<String>,
    claimed_name_sources: Vec<String>,
    remote_ports: Vec<Port>,
    protocol: String,
    proxy_port: Count,
    scope: String,
    first_contact_at: Time,
    #[serde(flatten)]
    pub lineage: Lineage,
}

impl Association {
    pub fn new(association: &v1::Association, labels: &StepLabels) -> Self {
        let (remote_names, remote_name_sources) = unzip_names(&association.remote_names);
        let (claimed_names, claimed_name_sources) = unzip_names(&association.claimed_names);
        Self {
            flow_id: Count(association.flow_id),
            remote_address: Address(association.remote_address.clone()),
            remote_names,
            remote_name_sources,
            claimed_names,
            claimed_name_sources,
            remote_ports: association.remote_ports.iter().copied().map(Port).collect(),
            protocol: association.protocol.clone(),
            proxy_port: Count(association.proxy_port),
            scope: v1::Scope::spell(association.scope),
            first_contact_at: Time(association.first_contact_at),
            lineage: Lineage::new(association.lineage.as_ref(), labels),
        }
    }
}

impl From<Association> for v1::Association {
    fn from(json: Association) -> Self {
        // With no word on its scope, only what cannot be a proxy request is left uncompared.
        let local = json.scope.is_empty()
            && json.claimed_names.is_empty()
            && json.remote_names.iter().all(|name| name == "localhost")
            && ip_literal(&json.remote_address.0).is_some_and(|ip| ip.is_loopback());
        let scope = if local {
            v1::Scope::Substrate.into()
        } else {
            v1::Scope::value(&json.scope)
        };
        Self {
            flow_id: json.flow_id.0,
            lineage: unless_empty(json.lineage),
            remote_address: json.remote_address.0,
            protocol: json.protocol,
            remote_ports: json.remote_ports.iter().map(|port| port.0).collect(),
            remote_names: zip_names(json.remote_names, &json.remote_name_sources),
            claimed_names: zip_names(json.claimed_names, &json.claimed_name_sources),
            scope,
            proxy_port: json.proxy_port.0,
            first_contact_at: json.first_contact_at.0,
        }
    }
}

fn unzip_names(names: &[v1::RemoteName]) -> (Vec<String>, Vec<String>) {
    let pair = |name: &v1::RemoteName| (name.name.clone(), v1::NameSource::spell(name.source));
    names.iter().map(pair).unzip()
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Lookup {
    name: String,
    addresses: Vec<String>,
    scope: String,
    first_asked_at: Time,
    #[serde(flatten)]
    pub lineage: Lineage,
}

impl Lookup {
    pub fn new(lookup: &v1::Lookup, labels: &StepLabels) -> Self {
        Self {
            name: lookup.name.clone(),
            addresses: lookup.addresses.clone(),
            scope: v1::Scope::spell(lookup.scope),
            first_asked_at: Time(lookup.first_asked_at),
            lineage: Lineage::new(lookup.lineage.as_ref(), labels),
        }
    }
}

impl From<Lookup> for v1::Lookup {
    fn from(json: Lookup) -> Self {
        Self {
            name: json.name,
            lineage: unless_empty(json.lineage),
            addresses: json.addresses,
            scope: v1::Scope::value(&json.scope),
            first_asked_at: json.first_asked_at.0,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct InstallScript {
    script: String,
    #[serde(flatten)]
    pub lineage: Lineage,
}

impl InstallScript {
    pub fn new(script: &v1::InstallScript, labels: &StepLabels) -> Self {
        Self {
            script: script.script.clone(),
            lineage: Lineage::new(script.lineage.as_ref(), labels),
        }
    }
}

impl From<InstallScript> for v1::InstallScript {
    fn from(json: InstallScript) -> Self {
        Self {
            lineage: unless_empty(json.lineage),
            script: json.script,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Access {
    kind: Word<v1::AccessKind>,
    name: String,
    path: String,
    way: Word<v1::AccessWay>,
    pub writer: Option<Lineage>,
    first_at: Time,
    #[serde(flatten)]
    pub lineage: Lineage,
}

impl Access {
    pub fn new(access: &v1::Access, labels: &StepLabels) -> Self {
        Self {
            kind: access.kind.into(),
            name: access.name.clone(),
            path: access.path.clone(),
            way: access.way.into(),
            writer: access
                .writer
                .as_ref()
                .map(|it| Lineage::new(Some(it), labels)),
            first_at: Time(access.first_at),
            lineage: Lineage::new(access.lineage.as_ref(), labels),
        }
    }
}

impl From<Access> for v1::Access {
    fn from(json: Access) -> Self {
        Self {
            kind: json.kind.into(),
            lineage: unless_empty(json.lineage),
            name: json.name,
            path: json.path,
            way: json.way.into(),
            writer: json.writer.map(Into::into),
            first_at: json.first_at.0,
        }
    }
}
