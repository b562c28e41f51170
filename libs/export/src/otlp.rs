//! Activities and alerts as OTLP's log records, in its JSON encoding.

use runprint_model::{
    Timestamp,
    activity::{Activity, activities},
    capture::causes,
    job::JobName,
    text::visible,
    time::to_instant,
    v1::{AlertEvent, Profile, ProfileSummary, Run, alert_event::Change},
};
use serde_json::{Value, json};

/// A profile's are sent in several requests, so that none is refused for its size.
const RECORDS_AT_ONCE: usize = 500;
const INFO: (u8, &str) = (9, "INFO");
const WARN: (u8, &str) = (13, "WARN");

fn any_value(value: Value) -> Option<Value> {
    Some(match value {
        Value::String(text) if !text.is_empty() => json!({"stringValue": visible(&text)}),
        Value::Number(number) if number.as_u64() != Some(0) => {
            json!({"intValue": number.to_string()})
        }
        Value::Bool(truth) => json!({"boolValue": truth}),
        Value::Array(items) if !items.is_empty() => {
            json!({"arrayValue": {"values": items.into_iter().filter_map(any_value).collect::<Vec<_>>()}})
        }
        _ => return None,
    })
}

/// From an object. What is empty or zero is unknown, and is left out.
fn attributes(object: Value) -> Vec<Value> {
    let Value::Object(fields) = object else {
        return Vec::new();
    };
    let attribute = |(key, value)| Some(json!({"key": key, "value": any_value(value)?}));
    fields.into_iter().filter_map(attribute).collect()
}

fn record(
    name: &str,
    time: Option<Timestamp>,
    severity: (u8, &str),
    body: &str,
    fields: Value,
) -> Value {
    let nanoseconds = time
        .and_then(to_instant)
        .map_or(0, jiff::Timestamp::as_nanosecond);
    json!({
        "eventName": name,
        "timeUnixNano": nanoseconds.max(0).to_string(),
        "severityNumber": severity.0,
        "severityText": severity.1,
        "body": {"stringValue": visible(body)},
        "attributes": attributes(fields),
    })
}

/// The job is the resource.
fn request(run: &Run, profile_id: &str, records: &[Value]) -> String {
    let name = JobName::of(run);
    let resource = attributes(json!({
        "service.name": "runprint",
        "vcs.repository.url.full": (!run.repository.is_empty()).then(|| format!("{}/{}", run.server_url, run.repository)),
        "vcs.ref.head.revision": run.commit_sha,
        "vcs.change.id": (run.pull_request != 0).then(|| run.pull_request.to_string()),
        "cicd.pipeline.name": name.workflow,
        "cicd.pipeline.run.id": (run.run_id != 0).then(|| run.run_id.to_string()),
        "cicd.pipeline.task.name": name.label(),
        "cicd.worker.name": run.runner_name,
        "runprint.repository": run.repository,
        "runprint.event": run.event,
        "runprint.ref": run.git_ref,
        "runprint.run_attempt": run.run_attempt,
        "runprint.profile.id": profile_id,
    }));
    let scope = json!({"name": "runprint", "version": env!("CARGO_PKG_VERSION")});
    let logs = json!([{"scope": scope, "logRecords": records}]);
    json!({"resourceLogs": [{"resource": {"attributes": resource}, "scopeLogs": logs}]}).to_string()
}

fn word(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).to_lowercase()
}

pub fn of_event(event: &AlertEvent) -> String {
    let (job, decision) = (
        event.job.clone().unwrap_or_default(),
        event.decision.clone().unwrap_or_default(),
    );
    let fields = json!({
        "log.record.uid": event.id,
        "runprint.alert.id": event.alert_id,
        "runprint.alert.change": word(event.change().as_str_name(), "CHANGE_"),
        "runprint.alert.kind": word(job.kind().as_str_name(), "ALERT_KIND_"),
        "runprint.alert.url": event.url,
        "runprint.alert.decided_by": decision.by,
        "runprint.alert.reason": decision.reason,
    });
    let severity = if event.change() == Change::Accepted {
        INFO
    } else {
        WARN
    };
    let record = record(
        "runprint.alert",
        event.time,
        severity,
        &event.summary,
        fields,
    );
    request(&job.run.unwrap_or_default(), &job.profile_id, &[record])
}

/// One record says whether the profile is complete, and each of the rest is an activity.
pub fn of_profile(profile: &Profile, summary: &ProfileSummary) -> Vec<String> {
    let uid = |place: usize| format!("{}/{}/{place}", profile.id, profile.revision);
    let gaps: Vec<_> = causes([profile])
        .iter()
        .map(|it| it.text(str::to_owned))
        .collect();
    let (severity, body) = if summary.complete {
        (INFO, "the record is complete")
    } else {
        (WARN, "the record is incomplete")
    };
    let fields = json!({
        "log.record.uid": uid(0),
        "runprint.profile.revision": profile.revision,
        "runprint.profile.complete": summary.complete,
        "runprint.profile.gaps": gaps,
        "runprint.profile.identity": word(summary.identity().as_str_name(), "IDENTITY_"),
    });
    let mut records = vec![record(
        "runprint.profile",
        profile.ended_at,
        severity,
        body,
        fields,
    )];
    for (activity, place) in activities(profile).iter().zip(1..) {
        let body = format!(
            "{} {} {}",
            activity.actor.label(),
            activity.kind().name,
            activity.object()
        );
        let time = activity.time().or(profile.ended_at);
        records.push(record(
            "runprint.activity",
            time,
            INFO,
            &body,
            fields_of(activity, &uid(place)),
        ));
    }
    let run = summary.run.clone().unwrap_or_default();
    records
        .chunks(RECORDS_AT_ONCE)
        .map(|some| request(&run, &profile.id, some))
        .collect()
}

fn fields_of(activity: &Activity, uid: &str) -> Value {
    let (did, association) = (activity.to_message(), activity.association());
    let package = did.package.unwrap_or_default();
    json!({
        "log.record.uid": uid,
        "runprint.activity.kind": activity.kind().name,
        "runprint.activity.name": activity.name(),
        "runprint.activity.way": activity.way(),
        "runprint.activity.substrate": did.substrate,
        "runprint.activity.writer": did.writer,
        "runprint.step": activity.actor.step,
        "runprint.chain": did.chain,
        "runprint.package.ecosystem": package.ecosystem,
        "runprint.package.name": package.name,
        "runprint.package.version": package.version,
        "runprint.package.commit": did.commit_sha,
        "runprint.ports": activity.ports().iter().take(64).collect::<Vec<_>>(),
        "process.executable.name": did.program,
        "process.pid": activity.actor.pid(),
        "server.address": did.destination,
        "network.peer.address": association.map(|it| &it.remote_address),
        "network.transport": association.map(|it| it.protocol.to_lowercase()),
        "file.path": activity.path(),
    })
}
