//! Garnet's profiles: the raw ones that its sensor writes, and its public ones.
//!
//! Neither says what is workload or whether the capture is complete, so both are decided here.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    scalars::{Address, Count, Id, Port, Spelled, Time},
    twins::unless_empty,
};
use crate::{names::WORKER, text::ip_literal, v1};

/// Where Garnet files the processes that it could not tie to a workflow step.
const PSEUDO_STEP: &str = "Runner Processes";

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a profile")]
pub struct Raw {
    timestamp: Time,
    scenarios: Scenarios,
    network: Option<Network>,
    telemetry: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Scenarios {
    github: Run,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Network {
    egress: Egress,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Egress {
    peers: Vec<Peer>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a profile")]
pub struct Public {
    timestamp: Time,
    run: Run,
    associations: Vec<PublicAssociation>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct PublicAssociation {
    #[serde(flatten)]
    peer: Peer,
    #[serde(flatten)]
    process: Process,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
#[expect(clippy::struct_field_names, reason = "the names are the JSON's")]
struct Run {
    profile_id: String,
    server_url: String,
    repository: String,
    repository_id: Id,
    /// Not always a number: Garnet also records outside GitHub Actions.
    run_id: Value,
    run_attempt: Count,
    workflow: String,
    workflow_ref: String,
    job: String,
    event_name: String,
    #[serde(rename = "ref")]
    git_ref: String,
    #[serde(alias = "commit_sha")]
    sha: String,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Peer {
    detections: Vec<String>,
    protocol: String,
    remote_address: Address,
    remote_names: Vec<String>,
    remote_ports: Vec<Port>,
    proc_trees: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Process {
    pid: Count,
    #[serde(rename = "process")]
    name: String,
    github_step: String,
    ancestry: Vec<String>,
    lineage_recorded: Option<bool>,
}

impl From<Raw> for v1::Profile {
    fn from(raw: Raw) -> Self {
        let (peers, nobody) = (raw.network.map(|it| it.egress.peers), [Process::default()]);
        let contacts = peers.iter().flatten().flat_map(|peer| {
            let is_unknown = peer.proc_trees.is_empty();
            let processes = if is_unknown {
                &nobody[..]
            } else {
                &peer.proc_trees
            };
            processes.iter().map(move |process| (peer, process))
        });
        let contacts: Vec<_> = contacts.collect();
        let mut profile = Import::of(raw.scenarios.github, raw.timestamp, &contacts);
        let counted = raw.telemetry["network"]["egress"]["total_connections"].as_u64();
        if peers.is_none() || (contacts.is_empty() && counted.is_some_and(|it| it > 0)) {
            let capture = profile.capture.get_or_insert_default();
            capture.complete = false;
            capture.gaps.push(v1::Gap {
                kind: v1::GapKind::EventsLost.into(),
                count: 1,
                detail: "the file has no list of connections".to_owned(),
            });
        }
        profile
    }
}

impl From<Public> for v1::Profile {
    fn from(public: Public) -> Self {
        let contacts = public.associations.iter().map(|it| (&it.peer, &it.process));
        Import::of(public.run, public.timestamp, &contacts.collect::<Vec<_>>())
    }
}

impl From<Run> for v1::Run {
    fn from(run: Run) -> Self {
        // "owner/name/.github/workflows/ci.yml@refs/pull/1/merge"
        let file = run.workflow_ref.split('@').next().unwrap_or("");
        Self {
            workflow_path: file.splitn(3, '/').nth(2).unwrap_or("").to_owned(),
            server_url: run.server_url,
            repository_id: run.repository_id.0,
            repository: run.repository,
            run_id: Id::try_from(run.run_id).map_or(0, |id| id.0),
            run_attempt: run.run_attempt.0,
            workflow: run.workflow,
            job: run.job,
            event: run.event_name,
            git_ref: run.git_ref,
            commit_sha: run.sha.to_ascii_lowercase(),
            ..Self::default()
        }
    }
}

struct Import {
    profile: v1::Profile,
    step_ids: HashMap<String, u32>,
    /// Early profiles name no step, and some not even the Worker.
    has_steps: bool,
    has_worker: bool,
}

impl Import {
    fn of(run: Run, timestamp: Time, contacts: &[(&Peer, &Process)]) -> v1::Profile {
        let profile = v1::Profile {
            id: run.profile_id.clone(),
            revision: 1,
            run: unless_empty(run),
            ended_at: timestamp.0,
            capture: Some(v1::Capture {
                complete: true,
                sensors: vec![v1::Sensor::Connections.into()],
                ..v1::Capture::default()
            }),
            ..v1::Profile::default()
        };
        let mut processes = contacts.iter().map(|(_, process)| process);
        let mut import = Self {
            profile,
            step_ids: HashMap::new(),
            has_steps: processes
                .clone()
                .any(|it| !it.github_step.trim().is_empty()),
            has_worker: processes.any(|it| it.ancestry.iter().any(|name| name == WORKER)),
        };
        for (peer, process) in contacts {
            import.add(peer, process);
        }
        import.profile
    }

    fn add(&mut self, peer: &Peer, process: &Process) {
        let mut ancestry = process.ancestry.clone();
        if ancestry.is_empty() && !process.name.is_empty() {
            ancestry.push(process.name.clone());
        }
        let below_worker = below_worker(&ancestry);
        let label = process.github_step.trim();
        let has_name = !matches!(split_ordinal(label).1, "" | PSEUDO_STEP);
        // Outside the Worker's tree the pseudo-step holds the host's own daemons.
        let in_step = has_name || (!label.is_empty() && below_worker > 0);
        let detected = |kind: &String| !kind.is_empty() && !kind.eq_ignore_ascii_case("flow");
        let attributed = usize::max(
            if in_step { below_worker } else { 0 },
            peer.detections.iter().any(detected).into(),
        );

        // Early profiles have the address only among the names.
        let mut spellings = std::iter::once(&peer.remote_address.0).chain(&peer.remote_names);
        let address = spellings.find_map(|text| ip_literal(text));
        // The substrate is not judged, so nothing is put there for lack of a word on it.
        let may_be_of_job = !self.has_steps && (below_worker > 0 || !self.has_worker);
        let scope = if (in_step || may_be_of_job)
            && !address.is_some_and(|address| address.is_loopback())
        {
            v1::Scope::Workload
        } else {
            v1::Scope::Substrate
        };
        let mut names = peer.remote_names.clone();
        names.retain(|name| !name.is_empty() && ip_literal(name).is_none());
        let mut ports: Vec<_> = peer.remote_ports.iter().map(|port| port.0).collect();
        ports.sort_unstable();
        ports.dedup();

        let lineage = v1::Lineage {
            pid: process.pid.0,
            attributed: narrow(attributed.min(ancestry.len())),
            recorded: process.lineage_recorded.unwrap_or(!ancestry.is_empty()),
            ancestry,
            step: if in_step { self.step(label) } else { 0 },
            package: None,
            script: None,
        };
        self.profile.associations.push(v1::Association {
            flow_id: narrow(self.profile.associations.len() + 1),
            lineage: unless_empty(lineage),
            remote_address: address.map(|ip| ip.to_string()).unwrap_or_default(),
            protocol: peer.protocol.clone(),
            remote_ports: ports,
            remote_names: zip_names(names, &[]),
            scope: scope.into(),
            ..v1::Association::default()
        });
    }

    fn step(&mut self, label: &str) -> u32 {
        let steps = &mut self.profile.steps;
        *self.step_ids.entry(label.to_owned()).or_insert_with(|| {
            let id = narrow(steps.len() + 1);
            steps.push(step(id, label));
            id
        })
    }
}

/// The step that a `github_step` names.
pub fn step(id: u32, label: &str) -> v1::Step {
    let (number, name) = match split_ordinal(label) {
        (_, PSEUDO_STEP) => (0, ""),
        step => step,
    };
    v1::Step {
        id,
        number,
        name: name.to_owned(),
        ..v1::Step::default()
    }
}

pub fn below_worker(ancestry: &[String]) -> usize {
    let worker = ancestry.iter().position(|name| name == WORKER);
    worker.map_or(0, |index| ancestry.len() - index - 1)
}

fn split_ordinal(label: &str) -> (u32, &str) {
    let parts = label.split_once(". ");
    let numbered = parts.and_then(|(number, name)| Some((number.parse().ok()?, name.trim())));
    numbered.unwrap_or((0, label))
}

pub fn narrow(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

pub fn zip_names(names: Vec<String>, sources: &[String]) -> Vec<v1::RemoteName> {
    let sources = sources.iter().map(|source| v1::NameSource::value(source));
    let pairs = names.into_iter().zip(sources.chain(std::iter::repeat(0)));
    pairs
        .map(|(name, source)| v1::RemoteName { name, source })
        .collect()
}
