//! The profile's JSON: the round trip, the schema, Garnet's formats and bad input.

use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use runprint_model::{Timestamp, json, v1};
use serde_json::{Value, json};

fn text() -> impl Strategy<Value = String> + Clone {
    vec(any::<char>(), 1..6).prop_map(String::from_iter)
}

fn time() -> impl Strategy<Value = Option<Timestamp>> {
    let parts = (-1_000_000_000..200_000_000_000_i64, 0..1_000_000_000);
    option::of(parts.prop_map(|(seconds, nanos)| Timestamp { seconds, nanos }))
}

/// Known values of every enum, and some from a later release.
fn enum_value() -> impl Strategy<Value = i32> {
    0..20
}

prop_compose! {
    fn package()([ecosystem, name, version] in [text(), text(), text()]) -> v1::Package {
        v1::Package { ecosystem, name, version }
    }
}

prop_compose! {
    fn lineage()(
        [pid, attributed, step] in any::<[u32; 3]>(),
        ancestry in vec(text(), 1..4),
        recorded in any::<bool>(),
        package in option::of(package()),
        script in option::of([text(), text()]),
    ) -> v1::Lineage {
        let script = script.map(|[program, path]| v1::Script { program, path, package: package.clone() });
        v1::Lineage { pid, ancestry, attributed, recorded, step: step % 3, package, script }
    }
}

fn names() -> impl Strategy<Value = Vec<v1::RemoteName>> {
    let name = (text(), enum_value()).prop_map(|(name, source)| v1::RemoteName { name, source });
    vec(name, 0..3)
}

prop_compose! {
    fn association()(
        [flow_id, proxy_port] in any::<[u32; 2]>(),
        lineage in option::of(lineage()),
        address in any::<std::net::IpAddr>(),
        protocol in text(),
        remote_ports in vec(0..=65_535_u32, 0..3),
        remote_names in names(),
        claimed_names in names(),
        scope in enum_value(),
        first_contact_at in time(),
    ) -> v1::Association {
        v1::Association {
            flow_id, lineage, remote_address: address.to_string(), protocol, remote_ports,
            remote_names, claimed_names, scope, proxy_port, first_contact_at,
        }
    }
}

prop_compose! {
    fn run()(
        [repository_id, run_id, github_job_id, pull_request] in any::<[u64; 4]>(),
        run_attempt in any::<u32>(),
        [server_url, repository, workflow, workflow_path, job, job_name, event, git_ref,
         commit_sha, checkout_sha, head_ref, base_ref, runner_name] in proptest::array::uniform13(text()),
        matrix in vec((text(), text()).prop_map(|(key, value)| v1::MatrixValue { key, value }), 0..3),
    ) -> v1::Run {
        v1::Run {
            server_url, repository_id, repository, run_id, run_attempt, github_job_id, workflow,
            workflow_path, job, job_name, matrix, event, git_ref, commit_sha, checkout_sha,
            pull_request, head_ref, base_ref, runner_name,
        }
    }
}

prop_compose! {
    fn capture()(
        complete in any::<bool>(),
        gaps in vec((enum_value(), any::<u64>(), text()), 0..3),
        [attempted, recorded, folded, lost] in any::<[u64; 4]>(),
        (sensors, began_after) in (vec(enum_value(), 0..3), vec(text(), 0..2)),
    ) -> v1::Capture {
        let gaps = gaps.into_iter().map(|(kind, count, detail)| v1::Gap { kind, count, detail });
        v1::Capture { complete, gaps: gaps.collect(), attempted, recorded, folded, lost, sensors, began_after }
    }
}

prop_compose! {
    fn step()(
        [id, number] in [0..3_u32, 0..3_u32],
        [name, action] in [text(), text()],
        name_source in enum_value(),
        scaffolding in any::<bool>(),
        (started_at, ended_at) in (time(), time()),
        programs in vec(text(), 0..3),
    ) -> v1::Step {
        v1::Step { id, number, name, name_source, action, scaffolding, started_at, ended_at, programs }
    }
}

prop_compose! {
    fn lookup()(
        name in text(),
        lineage in option::of(lineage()),
        addresses in vec(text(), 0..3),
        scope in enum_value(),
        first_asked_at in time(),
    ) -> v1::Lookup {
        v1::Lookup { name, lineage, addresses, scope, first_asked_at }
    }
}

prop_compose! {
    fn access()(
        [kind, way] in [enum_value(), enum_value()],
        [name, path] in [text(), text()],
        (lineage, writer) in (option::of(lineage()), option::of(lineage())),
        first_at in time(),
    ) -> v1::Access {
        v1::Access { kind, lineage, name, path, way, writer, first_at }
    }
}

// No field is defaulted, so that a new one cannot be left out of the round trip.
prop_compose! {
    fn profile()(
        (id, revision, result) in (text(), any::<u32>(), enum_value()),
        run in option::of(run().boxed()),
        recorder in option::of([text(), text(), text()]),
        (started_at, ended_at) in (time(), time()),
        capture in option::of(capture().boxed()),
        steps in vec(step(), 0..3),
        associations in vec(association(), 0..3),
        lookups in vec(lookup(), 0..2),
        scripts in vec((option::of(lineage()), text()), 0..2),
        (survivors, accesses) in (vec(lineage().boxed(), 0..2), vec(access().boxed(), 0..2)),
        (actions, packages) in (vec((package(), text()).boxed(), 0..2), vec(package().boxed(), 0..2)),
    ) -> v1::Profile {
        let recorder = recorder.map(|[agent, agent_version, kernel_release]| {
            v1::Recorder { agent, agent_version, kernel_release }
        });
        let scripts = scripts.into_iter().map(|(lineage, script)| v1::InstallScript { lineage, script });
        let actions = actions.into_iter().map(|(package, commit_sha)| v1::UsedAction {
            package: Some(v1::Package { ecosystem: "action".into(), ..package }), commit_sha,
        });
        v1::Profile {
            actions: actions.collect(), packages,
            id, revision, run, recorder, started_at, ended_at, result, capture, steps,
            associations, lookups, install_scripts: scripts.collect(), survivors, accesses,
        }
    }
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// The published schema lets later releases add fields. This one does not, so that a
/// field which it fails to describe is found.
fn closed_schema() -> jsonschema::Validator {
    let mut schema: Value = serde_json::from_str(json::SCHEMA).unwrap();
    let closed = "profile run capture step association lookup install_script access";
    for name in closed.split(' ') {
        schema["$defs"][name]["unevaluatedProperties"] = false.into();
    }
    let options = jsonschema::options().should_validate_formats(true);
    options.build(&schema).unwrap()
}

#[test]
fn any_profile_comes_back_whole_and_fits_the_schema() {
    let schema = closed_schema();
    proptest!(config(), |(profile in profile())| {
        let written = json::write(&profile);
        let errors: Vec<_> = schema
            .iter_errors(&serde_json::from_str(&written).unwrap())
            .map(|error| format!("{}: {error}", error.instance_path))
            .collect();
        prop_assert_eq!(errors, Vec::<String>::new());
        prop_assert_eq!(json::read(written.as_bytes()).unwrap(), [profile]);
    });
}

#[test]
fn the_schema_refuses_a_profile_that_does_not_state_its_capture() {
    let mut written: Value = serde_json::from_str(&json::write(&v1::Profile::default())).unwrap();
    assert!(closed_schema().is_valid(&written));
    written["profile"]["capture"] = json!({});
    assert!(!closed_schema().is_valid(&written));
}

fn read(value: &Value) -> v1::Profile {
    let [profile] = json::read(value.to_string().as_bytes())
        .unwrap()
        .try_into()
        .unwrap();
    profile
}

fn raw(peers: &Value) -> Value {
    json!({
        "timestamp": "2026-05-01T23:45:34.5+02:00",
        "scenarios": {"github": {
            "repository": "acme/app", "workflow": "CI", "job": "test", "run_id": "77",
            "run_attempt": "2", "sha": "AB".repeat(20),
            "workflow_ref": "acme/app/.github/workflows/ci.yml@refs/pull/5/merge",
        }},
        "network": {"egress": {"peers": peers}},
    })
}

fn tree(step: &str, ancestry: &str) -> Value {
    json!({"pid": 9.0, "github_step": step, "ancestry": ancestry.split(' ').collect::<Vec<_>>()})
}

#[test]
fn a_raw_profile_is_written_in_garnets_public_shape() {
    let profile = read(&json!({"id": "p-1", "data": raw(&json!([{
        "protocol": "TCP",
        "remote_names": ["::ffff:198.51.100.7", "registry.test"],
        "remote_ports": ["443 (https)", 80, 80.0],
        "proc_trees": [tree("3. Install", "systemd Runner.Worker bash node")],
    }]))}));
    let written: Value = serde_json::from_str(&json::write(&profile)).unwrap();
    assert_eq!(written["count"], 1);
    assert_eq!(written["profiles"], json!([written["profile"]]));
    for (pointer, expected) in [
        ("/timestamp", json!("2026-05-01T21:45:34.5Z")),
        ("/run/profile_id", json!("p-1")),
        ("/run/run_id", json!("77")),
        ("/run/run_attempt", json!(2)),
        ("/run/commit_sha", json!("ab".repeat(20))),
        ("/run/workflow_path", json!(".github/workflows/ci.yml")),
        ("/capture/complete", json!(true)),
        ("/associations/0/remote_address", json!("198.51.100.7")),
        ("/associations/0/remote_names", json!(["registry.test"])),
        ("/associations/0/remote_ports", json!(["80", "443"])),
        ("/associations/0/pid", json!(9)),
        ("/associations/0/process", json!("node")),
        ("/associations/0/github_step", json!("3. Install")),
        ("/associations/0/lineage_recorded", json!(true)),
    ] {
        let found = written["profile"].pointer(pointer);
        assert_eq!(found, Some(&expected), "{pointer}");
    }
}

#[test]
fn scope_and_bold_of_a_raw_chain_follow_its_step() {
    use v1::Scope::{Substrate, Workload};
    let (far, near) = ("198.51.100.7", "127.0.0.53");
    let (inside, outside) = ("systemd Runner.Worker bash node", "systemd sudo agent");
    let pseudo = "99. Runner Processes";
    for (address, step, ancestry, detection, expected) in [
        (far, "1. Build", inside, "flow", (Workload, 2)),
        (far, pseudo, inside, "flow", (Workload, 2)),
        (far, "1. Build", outside, "flow", (Workload, 0)),
        (far, "", inside, "flow", (Substrate, 0)),
        (far, pseudo, outside, "flow", (Substrate, 0)),
        (far, pseudo, outside, "odd_exec", (Substrate, 1)),
        (near, "1. Build", inside, "flow", (Substrate, 2)),
    ] {
        let profile = read(&raw(&json!([{
            "remote_address": address,
            "detections": [detection],
            "proc_trees": [tree(step, ancestry), tree("2. Another", inside)],
        }])));
        let association = &profile.associations[0];
        let bold = association.lineage.as_ref().unwrap().attributed;
        assert_eq!((association.scope(), bold), expected, "{step} {ancestry}");
        assert!(profile.steps.iter().all(|s| !s.name.contains("Runner")));
    }
}

#[test]
fn a_peer_with_no_process_is_kept() {
    let peers = json!([{"remote_address": "198.51.100.7", "proc_trees": null}]);
    assert_eq!(read(&raw(&peers)).associations.len(), 1);
}

#[test]
fn garnets_public_profile_is_read_as_its_raw_one() {
    let mut association = tree("3. Install", "Runner.Worker node");
    association["remote_address"] = "198.51.100.7".into();
    let mut peer = association.clone();
    peer["proc_trees"] = json!([association]);
    let public = read(&json!({"profile": {
        "schema_version": "1",
        "run": {"profile_id": "p-1", "commit_sha": "ab".repeat(20)},
        "associations": [association],
    }}));
    assert_eq!(public.associations, read(&raw(&json!([peer]))).associations);
    assert_eq!(public.id, "p-1");
    assert_eq!(public.run.unwrap().commit_sha, "ab".repeat(20));
}

#[test]
fn our_profile_without_a_capture_is_not_complete() {
    let profile = read(&json!({"schema_version": "runprint.v1", "associations": []}));
    assert_eq!(profile.capture, None);
}

#[test]
fn a_profile_with_a_capture_and_only_the_public_fields_keeps_its_gaps_and_steps() {
    let at = |address: &str| {
        let mut association = tree("3. Install", "Runner.Worker bash node");
        association["remote_address"] = address.into();
        association
    };
    let profile = read(&json!({
        "schema_version": "1",
        "capture": {"complete": false},
        "associations": [at("198.51.100.7"), at("127.0.0.53")],
    }));
    assert!(!profile.capture.unwrap_or_default().complete);
    let [step] = &profile.steps[..] else {
        panic!("{:?}", profile.steps)
    };
    assert_eq!((step.number, &*step.name), (3, "Install"));
    let facts = profile.associations.iter().map(|association| {
        let lineage = association.lineage.as_ref().unwrap();
        (lineage.step, lineage.attributed, association.scope())
    });
    let expected = [v1::Scope::Unspecified, v1::Scope::Substrate].map(|scope| (step.id, 2, scope));
    assert_eq!(facts.collect::<Vec<_>>(), expected);
}

#[test]
fn profiles_may_stand_in_a_list_or_follow_one_another() {
    let one = raw(&json!([]));
    for text in [
        format!("\u{feff}[{one},\r\n{one}]"),
        format!("{one}\n{one}"),
    ] {
        assert_eq!(
            json::read(text.as_bytes()).unwrap(),
            [read(&one), read(&one)]
        );
    }
}

#[test]
fn bad_input_is_refused_with_its_place_and_cause() {
    let peer = |peer: Value| raw(&json!([{}, peer])).to_string();
    let ours = json::write(&v1::Profile::default());
    for (text, expected) in [
        (String::new(), "it holds no profile"),
        (
            "{\n\"network\": ".to_owned(),
            "it is not JSON: EOF while parsing a value at line 2 column 11",
        ),
        ("{\"name\": \"app\"}".to_owned(), "at $: this is no profile"),
        (
            peer(json!({"remote_ports": ["https"]})),
            "at $.network.egress.peers[1].remote_ports[0]: \"https\" is not a port",
        ),
        (
            peer(json!({"remote_address": "\u{1b}[2J"})),
            "at $.network.egress.peers[1].remote_address: \"\\u{1b}[2J\" is not an IP address",
        ),
        (
            ours.replace("runprint.v1", "runprint.v2"),
            "at $.profile.schema_version: this release reads only",
        ),
        (
            ours.replace("associations", "asociations"),
            "at $.profile: `associations` is missing",
        ),
        (
            ours.replacen("\"job\": \"\"", "\"job\": \"a\"", 1),
            "at $.profile: it differs from its copy in `profiles`",
        ),
        (
            ours.replace("\"count\": 1", "\"count\": 2"),
            "at $.count: it is 2, but `profiles` holds 1",
        ),
    ] {
        let refusal = json::read(text.as_bytes()).unwrap_err().to_string();
        assert!(refusal.starts_with(expected), "{refusal}");
    }
}
