//! A real runner's job becomes a pull request comment, on each pair of back ends.

use std::process::Command;

use runprint_e2e::{API_URL, Backends, INGEST_URL, World, story};
use runprint_fake_github::FakeGitHub;
use runprint_model::v1::{
    Compression, Envelope, GetProfileRequest, Profile, SubmitRequest,
    ingest_service_client::IngestServiceClient, query_service_client::QueryServiceClient,
};
use runprint_rig::{Rig, rig, runner::Job, tools};

const SECRET: &str = "s3cr3t-made-up";

/// The story's job, and a connection by a process that is gone in a few milliseconds.
fn job(version: &str) -> Job {
    let blink = format!(
        "workload tcp blink.test 80; curl -s -u me:{SECRET} -H 'X-Token: {SECRET}' http://blink.test/?{SECRET}"
    );
    story::job(version)
        .run("Blink", &blink)
        .with_env(&[("TOKEN", SECRET)])
}

fn fetch_profile(world: &World, comment: &str) -> Profile {
    let id = comment.split_once("?profile=").unwrap().1[..36].to_owned();
    world.rig.runtime.block_on(async {
        let mut request = tonic::Request::new(GetProfileRequest { id });
        let bearer = format!("Bearer {}", tools::local_token(7411).unwrap());
        (request.metadata_mut()).insert("authorization", bearer.parse().unwrap());
        let mut query = QueryServiceClient::connect(API_URL).await.unwrap();
        query
            .get_profile(request)
            .await
            .unwrap()
            .into_inner()
            .profile
            .unwrap()
    })
}

/// One envelope that ingest can refuse, and one whose fault only the profiler can see.
fn send_rubbish(world: &World) {
    let undecodable = Envelope {
        job_id: vec![7; 16],
        epoch: 1,
        sequence: 1,
        total: 1,
        compression: Compression::Zstd.into(),
        payload: b"not a batch".to_vec(),
        grant: None,
    };
    let nameless = Envelope {
        job_id: vec![],
        ..undecodable.clone()
    };
    let mut request = tonic::Request::new(SubmitRequest {
        agent: "rig".into(),
        envelopes: vec![undecodable, nameless],
    });
    request.metadata_mut().insert(
        "authorization",
        "Bearer made-up-agent-token".parse().unwrap(),
    );
    let response = world.rig.runtime.block_on(async {
        IngestServiceClient::connect(INGEST_URL)
            .await
            .unwrap()
            .submit(request)
            .await
    });
    let refused: Vec<_> = response
        .unwrap()
        .into_inner()
        .rejections
        .iter()
        .map(|rejection| rejection.index)
        .collect();
    assert_eq!(refused, [1]);
}

fn two_commits_become_one_comment(rig: Rig, backends: Backends) {
    let github = FakeGitHub::new().checking_schemas();
    let world = World::start(
        rig,
        backends,
        github,
        "--public-url https://runprint.example.org",
    );
    story::publish_packages(&world.rig);
    world.rig.dns.host("blink.test", "198.51.100.77");

    world.run_on_base(job(story::BEFORE));
    let first = world.run(job(story::BEFORE), |_| {});
    let tree = "<em>Runner.Worker</em>
└─ <strong>bash</strong>
   ├─ <strong>curl</strong>
   │  └─ → blink[.]test
   ├─ <strong>node</strong>
   │  └─ → registry[.]test
   └─ <strong>workload</strong>
      └─ → blink[.]test
";
    assert!(
        first.body.contains(tree) && first.body.contains("Blink reached 1\u{a0}destination"),
        "{}",
        first.body
    );

    send_rubbish(&world);
    let head = world.pull.push();
    let second = world.run(job(story::AFTER), |_| {});
    let branch = "
     ├─ node
     │  ├─ dash
     │  │  └─ node
+    │  │     ├─ → collector[.]test
+    │  │     └─ → aws (credential)
     │  └─ → registry[.]test
";
    let sentence = "Install dependencies reached 2\u{a0}destinations";
    for expected in [
        branch,
        sentence,
        "* `npm:tiny-color@2.0.1` reached **`collector[.]test`** · step `Install dependencies`",
        "<b>+2&nbsp;−0</b>",
        "* `npm:tiny-color@2.0.1` read credentials: **`aws`**",
        &format!("<!-- garnet:commit {head} -->"),
    ] {
        assert!(
            second.body.contains(expected),
            "{expected} is not in:\n{}",
            second.body
        );
    }
    assert!(
        world
            .rig
            .web
            .requests()
            .contains(&format!("{}/", story::HIDDEN_HOST))
    );
    assert_eq!((world.pull.comments().len(), second.id), (1, first.id));
    assert_eq!(world.github.violations(), [""; 0]);

    let profile = fetch_profile(&world, &second.body);
    let hidden = profile
        .associations
        .iter()
        .find(|found| found.remote_address == "198.51.100.66")
        .unwrap();
    let lineage = hidden.lineage.as_ref().unwrap();
    assert_eq!(
        lineage.ancestry,
        ["Runner.Worker", "bash", "node", "dash", "node"]
    );
    assert_eq!(
        lineage
            .package
            .as_ref()
            .map(|package| (&*package.name, &*package.version)),
        Some(("tiny-color", "2.0.1"))
    );
    assert_eq!(
        profile
            .steps
            .iter()
            .find(|step| step.id == lineage.step)
            .unwrap()
            .name,
        story::STEP
    );
    assert!(profile.capture.as_ref().unwrap().complete);
    assert!(!format!("{profile:?}{}{}", second.body, world.logs()).contains(SECRET));

    let saved = world.rig.write("comment.md", &second.body);
    let gate = Command::new(tools::built("runprint"))
        .args(["gate", "--head", &head, "--comment"])
        .arg(saved)
        .output()
        .unwrap();
    assert_eq!(gate.status.code(), Some(1), "the gate holds: {gate:?}");
}

#[test]
fn on_the_embedded_default() {
    two_commits_become_one_comment(rig!(), Backends::Embedded);
}

#[test]
fn on_separate_processes_with_kafka_and_postgres() {
    two_commits_become_one_comment(rig!(), Backends::KafkaAndPostgres);
}
