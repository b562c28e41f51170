//! A profile as an in-toto statement with the runtime-trace predicate.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use runprint_model::{
    activity::{Activity, activities, target},
    actor::{Actor, package_label},
    capture::{causes, is_complete, sensors},
    destination::Destination,
    text::visible_json,
    time::to_instant,
    v1::{Identity, NameSource, Profile},
};
use serde_json::{Value, json};

use crate::public::Public;

const PREDICATE: &str = "https://in-toto.io/attestation/runtime-trace/v0.2";
const MONITOR: &str = "urn:runprint:agent:v1";
const WORKFLOW: &str = "https://actions.github.io/buildtypes/workflow/v1";
const COMMAND: &str = "urn:runprint:record:v1";

/// What the job built.
pub struct Subject {
    pub name: String,
    /// In-toto's name of the algorithm, and the digest in hex.
    pub digest: (&'static str, String),
}

pub fn attestation(profile: &Public<Profile>, identity: Identity, subjects: &[Subject]) -> String {
    let (run, all) = (profile.run.clone().unwrap_or_default(), activities(profile));
    let word = |name: &str| name.split_once('_').map(|(_, word)| word.to_lowercase());
    let time = |at: Option<_>| Some(to_instant(at?)?.to_string());
    let subject = |it: &Subject| json!({"name": it.name, "digest": {it.digest.0: it.digest.1}});
    let process = if run.run_id == 0 {
        json!({"hostID": COMMAND, "type": COMMAND, "event": format!("urn:uuid:{}", profile.id)})
    } else {
        let (server, repository) = (&run.server_url, &run.repository);
        let event = format!(
            "{server}/{repository}/actions/runs/{}/attempts/{}",
            run.run_id, run.run_attempt
        );
        json!({"hostID": server, "type": WORKFLOW, "event": event})
    };
    let has_file =
        |it: &&Activity| !it.path().is_empty() && (it.kind().has_paths || it.writer().is_some());
    let of_processes = all
        .iter()
        .filter(|it| it.destination().is_none() && it.kind().is_of_process());
    let steps = profile.steps.iter().filter(|it| !it.scaffolding);
    let steps = steps.map(|it| json!({"kind": "step", "step": it.name, "programs": it.programs}));
    let actions = profile.actions.iter().map(
        |it| json!({"action": it.package.as_ref().map(package_label), "commit": it.commit_sha}),
    );
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subjects.iter().map(subject).collect::<Vec<_>>(),
        "predicateType": PREDICATE,
        "predicate": {
            "monitor": {
                "type": MONITOR,
                "tracePolicy": {"sensors": sensors(profile).iter().map(|it| word(it.as_str_name())).collect::<Vec<_>>()},
            },
            "monitoredProcess": process,
            "monitorLog": {
                "network": all.iter().flat_map(network).collect::<Vec<_>>(),
                "fileAccess": all.iter().filter(has_file).map(file).collect::<Vec<_>>(),
                "process": steps.chain(of_processes.filter(|it| !has_file(it)).map(deed)).collect::<Vec<_>>(),
            },
            "metadata": {"buildStartedOn": time(profile.started_at), "buildFinishedOn": time(profile.ended_at)},
            "runprint": {
                "profileId": profile.id,
                "revision": profile.revision,
                "identity": word(identity.as_str_name()),
                "complete": is_complete(profile),
                "gaps": causes([&**profile]).iter().map(|it| it.text(str::to_owned)).collect::<Vec<_>>(),
                "job": run.job_name,
                "commit": run.commit_sha,
                "actions": actions.collect::<Vec<_>>(),
                "packages": profile.packages.iter().map(package_label).collect::<Vec<_>>(),
            },
        },
    });
    visible_json(&format!("{statement:#}\n"))
}

fn process(actor: &Actor) -> Value {
    json!({
        "pid": actor.pid(),
        "comm": actor.program(),
        "ancestry": actor.recorded_path(),
        "step": actor.step,
        "package": actor.package().map(package_label),
    })
}

fn deed(it: &Activity) -> Value {
    json!({"kind": it.kind().name, "name": it.name(), "way": it.way(), "invokingProcess": process(&it.actor)})
}

/// A descriptor needs a URI or a digest, and no content is read.
fn file(it: &Activity) -> Value {
    let names = it
        .path()
        .split('/')
        .map(|name| utf8_percent_encode(name, NON_ALPHANUMERIC).to_string());
    let encoded = names.collect::<Vec<_>>().join("/");
    json!({"name": it.path(), "uri": format!("file:{encoded}"), "annotations": deed(it)})
}

/// One entry for each port.
fn network(it: &Activity) -> Vec<Value> {
    let Some(destination) = it.destination() else {
        return Vec::new();
    };
    let hostname = matches!(destination, Destination::Host(_)).then(|| destination.to_string());
    let source = match it.name_source() {
        Some(NameSource::TlsSni) => "tls-sni",
        Some(NameSource::HttpHost) => "http-host",
        Some(NameSource::HostsFile) => "hosts-file",
        Some(NameSource::TrustedProxy | NameSource::ProxyRequest) => "proxy-request",
        _ => "dns",
    };
    let association = it.association();
    let address = association.and_then(target);
    let ports = it
        .ports()
        .iter()
        .map(Some)
        .chain(it.ports().is_empty().then_some(None));
    let entry = |port| {
        json!({
            "direction": "outbound",
            "kind": it.kind().name,
            "substrate": it.is_substrate(),
            "ip": address,
            "hostname": hostname,
            "hostnameSource": hostname.as_ref().map(|_| source),
            "port": port,
            "protocol": association.map(|it| it.protocol.to_lowercase()),
            "invokingProcess": process(&it.actor),
        })
    };
    ports.map(entry).collect()
}
