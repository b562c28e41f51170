//! Stored tokens: what an agent's lets it report, and what it does not.

use std::fs;

use runprint_model::{
    JobId, ProfileId, batch,
    v1::{
        Envelope, GapKind, GetProfileRequest, Grant, Profile, event::Kind,
        query_service_client::QueryServiceClient,
    },
};
use runprint_rig::postgres::Postgres;
use serde_json::Value;
use tonic::{Code, Request};

use super::harness::*;

impl Host {
    pub fn succeed(&self, line: &str) -> String {
        let output = self.run(line);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{line}: {error}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn agent_token(&self, rest: &str) -> String {
        self.succeed(&format!("token create --role agent {rest}"))
    }
}

/// The job, as run for that repository on that runner.
fn job_in(number: u8, repository: &str, runner: &str) -> [Envelope; 2] {
    let [mut first, last] = job(number);
    let mut opened = batch::open(&first).unwrap();
    for event in &mut opened.events {
        if let Some(Kind::JobIdentified(identified)) = &mut event.kind {
            let run = identified.run.as_mut().unwrap();
            (run.repository, run.runner_name) = (repository.into(), runner.into());
        }
    }
    let (compression, payload) = batch::pack(&opened);
    (first.compression, first.payload) = (compression.into(), payload);
    [first, last]
}

pub async fn send(token: &str, envelopes: &[Envelope]) -> Code {
    match submit_as(AGENT, Some(token), envelopes).await {
        Ok(rejections) if rejections.is_empty() => Code::Ok,
        Ok(rejections) => panic!("{rejections:?}"),
        Err(status) => status.code(),
    }
}

pub async fn sealed_under(token_name: &str, job: u8) -> Profile {
    let job = JobId::from([job; 16]).under_token(token_name);
    let id = ProfileId::derive(&AGENT.parse().unwrap(), job).to_string();
    eventually("a profile", async || get_profile(&id).await.ok()).await
}

pub fn gaps(profile: &Profile) -> Vec<(GapKind, &str)> {
    let gaps = &profile.capture.as_ref().unwrap().gaps;
    gaps.iter().map(|gap| (gap.kind(), &*gap.detail)).collect()
}

async fn until_refused(token: &str, code: Code) {
    let refused = async || (send(token, &[]).await == code).then_some(());
    eventually("a refusal", refused).await;
}

#[tokio::test]
async fn a_job_outside_the_tokens_scope_has_no_identity_and_says_why() {
    let host = Host::new();
    let token = host.agent_token("vms --repository acme/* --runner build-* --agent vm-*");
    let reader = host.succeed("token create people --role reader");
    let mut serve = host.start("serve");

    let [mut first, last] = job_in(2, "other/shop", "build-1");
    first.grant = Some(Grant::default());
    assert_eq!(send(&token, &[last, first]).await, Code::Ok);
    assert_eq!(send(&token, &job_in(3, "acme/shop", "x")).await, Code::Ok);
    for (job, objection) in [
        (
            2,
            "the token vms does not cover the repository \"other/shop\"",
        ),
        (3, "the token vms does not cover the runner \"x\""),
    ] {
        let profile = sealed_under("vms", job).await;
        assert_eq!(gaps(&profile), [(GapKind::NotAuthorized, objection)]);
        assert_eq!(
            (profile.run, profile.capture.unwrap().complete),
            (None, false)
        );
    }
    serve.wait_for_output("a job is outside its token's patterns");
    let covered = job_in(1, "Acme/shop", "build-1");
    assert_eq!(send(&token, &covered).await, Code::Ok);
    let profile = sealed_under("vms", 1).await;
    assert_eq!(gaps(&profile), []);
    assert_eq!(profile.run.unwrap().repository, "Acme/shop");

    let renamed = submit_as("node-1", Some(&token), &[]).await.unwrap_err();
    assert_eq!(renamed.code(), Code::PermissionDenied);
    assert_eq!(send(&reader, &covered).await, Code::PermissionDenied);
    assert_eq!(send(TOKEN, &covered).await, Code::Unauthenticated);
}

#[tokio::test]
async fn only_a_readers_token_reads_and_only_its_repositories() {
    let host = Host::new();
    let agent = host.agent_token("default --repository acme/*");
    let reader = host.succeed("token create people --role reader --repository acme/shop,other/*");
    let _serve = host.start("serve --require-reader-token");
    for (job, repository) in [(3, "other/shop"), (2, "acme/labs"), (1, "acme/shop")] {
        assert_eq!(send(&agent, &job_in(job, repository, "x")).await, Code::Ok);
    }
    let read = async |job, token: Option<&str>| {
        let client = QueryServiceClient::connect("http://127.0.0.1:7411").await;
        let id = id(job).to_string();
        let mut request = Request::new(GetProfileRequest { id });
        if let Some(token) = token {
            let bearer = format!("Bearer {token}").parse().unwrap();
            request.metadata_mut().insert("authorization", bearer);
        }
        let found = client.unwrap().get_profile(request).await;
        found.map_or_else(|status| status.code(), |_| Code::Ok)
    };
    let until = async |job, token, code| {
        let attempt = async || (read(job, Some(token)).await == code).then_some(());
        eventually("an answer", attempt).await;
    };
    let everything = host.succeed("token create operator --role reader");
    for job in 1..=3 {
        until(job, &everything, Code::Ok).await;
    }
    for (job, token, expected) in [
        (1, Some(&*reader), Code::Ok),
        (2, Some(&reader), Code::NotFound),
        (3, Some(&reader), Code::NotFound),
        (1, Some(&agent), Code::PermissionDenied),
        (1, None, Code::Unauthenticated),
    ] {
        assert_eq!(read(job, token).await, expected, "{job}");
    }
    host.succeed("token revoke people");
    until(1, &reader, Code::Unauthenticated).await;
}

#[tokio::test]
async fn a_job_outlives_a_rotation_and_no_other_token_reaches_it() {
    let host = Host::new();
    let _serve = host.start("serve --agent-token-file token");
    let (old, rival) = (host.agent_token("vms"), host.agent_token("pods"));
    let [first, last] = job(7);
    assert_eq!(send(&old, &[first]).await, Code::Ok);

    // Under the same agent's name, with the job's id as it is sent and as it is kept.
    let kept = JobId::from([7; 16]).under_token("vms");
    let forged = [&[7; 16], kept.as_bytes()].map(|id| Envelope {
        job_id: id.to_vec(),
        ..job(9)[1].clone()
    });
    assert_eq!(send(&rival, &forged).await, Code::Ok);
    assert_eq!(send(TOKEN, &forged).await, Code::Ok);

    let listed: Value = serde_json::from_str(&host.succeed("token list --json")).unwrap();
    let new = host.agent_token("vms --rotate");
    host.succeed(&format!(
        "token revoke {}",
        listed[0]["id"].as_str().unwrap()
    ));
    until_refused(&old, Code::Unauthenticated).await;
    assert_eq!(send(&new, &[last]).await, Code::Ok);
    let profile = sealed_under("vms", 7).await;
    assert_eq!((gaps(&profile), profile.revision), (vec![], 1));
    let reached = profile.associations.iter().map(|it| &it.remote_address);
    assert_eq!(reached.collect::<Vec<_>>(), ["198.51.100.7"]);

    let [first, last] = job(8);
    submit(&[first]).await;
    assert_eq!(send(&host.agent_token("default"), &[last]).await, Code::Ok);
    assert_whole(8).await;
}

#[tokio::test]
async fn without_the_database_known_agents_go_on_for_a_time_and_strangers_stay_out() {
    let host = Host::new();
    let mut postgres = Postgres::start();
    let database = format!("--database {}", postgres.url());
    let token = host.agent_token(&format!("vms {database}"));
    let ingest = format!("ingest {database} --data-dir data");
    let stranger = "a-token-that-nobody-made";

    let patient = host.start(&ingest);
    assert_eq!(send(&token, &[]).await, Code::Ok);
    assert_eq!(send(stranger, &[]).await, Code::Unauthenticated);
    let strict = format!("{ingest} --ingest-listen 127.0.0.1:7420 --token-outage-grace 0s");
    let _strict = host.start(&strict);
    let ask_strict = async || submit_at(7420, AGENT, Some(&token), &[]).await.err();
    assert!(ask_strict().await.is_none());

    postgres.kill();
    let refusal = eventually("the grace to end", ask_strict);
    let (refusal, unknown) = tokio::join!(refusal, send(stranger, &[]));
    assert_eq!([refusal.code(), unknown], [Code::Unavailable; 2]);
    assert_eq!(send(&token, &job(7)).await, Code::Ok);
    drop(patient);

    let _with_file = host.start(&format!("{ingest} --agent-token-file token"));
    submit(&job(8)).await;
    postgres.restart();
    eventually("the database", async || {
        let is_back = ask_strict().await.is_none() && send(&token, &[]).await == Code::Ok;
        is_back.then_some(())
    })
    .await;
    let _serve = host.start("serve --data-dir data --ingest-listen 127.0.0.1:7430");
    assert_eq!(gaps(&sealed_under("vms", 7).await), []);
    assert_whole(8).await;
}

#[test]
fn a_secret_is_shown_once_and_bad_input_changes_nothing() {
    let host = Host::new();
    let fails = |line: &str, expected: &str| {
        let output = host.run(line);
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{line}: {error}");
        assert!(error.contains(expected), "{line}: {error}");
        assert!(
            output.stdout.is_empty() && !error.contains(TOKEN),
            "{error}"
        );
    };
    fails("token list", "there is no store");
    let made = host.succeed("token create vms --role agent --repository acme/*,labs/x --json");
    let made: Value = serde_json::from_str(&made).unwrap();
    assert_eq!(
        made["repositories"],
        serde_json::json!(["acme/*", "labs/x"])
    );
    let secret = made["secret"].as_str().unwrap();
    let saved_by_notepad = format!("\u{feff}{TOKEN}\r\n");
    fs::write(host.folder.path().join("saved"), saved_by_notepad).unwrap();
    for file in ["token", "saved"] {
        assert_eq!(host.agent_token(&format!("chart --from-file {file}")), "");
    }
    fs::write(host.folder.path().join("short"), "hunter2").unwrap();
    for (rest, expected) in [
        ("vms --role agent", "--rotate"),
        ("VMs --role agent", "lower-case"),
        ("x --role agent --repository acme", "OWNER/NAME"),
        ("x --role reader --runner a", "by repository alone"),
        ("x --role agent --from-file short", "at least 16"),
        ("x --role reader --from-file token", "the token chart"),
    ] {
        fails(&format!("token create {rest}"), expected);
    }
    fails(&format!("token revoke {TOKEN}"), "no token has");

    let listed = host.succeed("token list");
    assert_eq!(listed.lines().count(), 3, "{listed}");
    let files = fs::read_dir(host.folder.path().join("runprint-data")).unwrap();
    let stored = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&stored.collect::<Vec<_>>()).into_owned();
    for text in [stored, listed, host.succeed("token list --json")] {
        assert!(text.contains("labs/x") && !text.contains(secret) && !text.contains(TOKEN));
    }
}
