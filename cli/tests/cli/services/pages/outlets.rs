//! What leaves Runprint: webhooks, OTLP, and a statement to sign.

use std::{fs, process::Command};

use nix::sys::signal::Signal;
use ring::hmac;
use runprint_rig::{
    inbox::{Inbox, Post},
    tools::{Daemon, installed},
};
use serde_json::Value;
use tokio::runtime::Handle;

use super::{alerts::reaching, samples, world::World};
use crate::services::{harness::eventually, maintenance::refuse};

const SECRET: &str = "made-up secret";

async fn posts(inbox: &Inbox, count: usize) -> Vec<Post> {
    let enough = async || Some(inbox.posts()).filter(|it| it.len() >= count);
    eventually("the posts", enough).await
}

fn write(world: &World, name: &str, text: &str) {
    fs::write(world.host.folder.path().join(name), text).unwrap();
}

/// Commands block their thread, so the inboxes need another.
fn inboxes<const N: usize>() -> (std::mem::ManuallyDrop<tokio::runtime::Runtime>, [Inbox; N]) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let handle: &Handle = runtime.handle();
    let inboxes = std::array::from_fn(|_| Inbox::start(handle));
    (std::mem::ManuallyDrop::new(runtime), inboxes)
}

#[tokio::test]
async fn a_webhook_gets_every_event_signed_and_in_order_across_an_outage_and_a_kill() {
    let world = World::new().await;
    let (_runtime, [hook, slack]) = inboxes();
    // As an editor on Windows saves them.
    write(&world, "hook-secret", &format!("\u{feff}{SECRET}\r\n"));
    write(&world, "slack", &format!("\u{feff}{}\r\n", slack.url));
    let flags = format!(
        "--alert-webhook-url {} --alert-webhook-secret-file hook-secret --alert-slack-url-file slack",
        hook.url
    );
    let tested = world.host.succeed(&format!("alerts test {flags}"));
    assert_eq!(tested, "webhook: delivered\nslack: delivered");
    hook.set_down(true);
    refuse(
        &world.host,
        &format!("alerts test {flags}"),
        "webhook: it answered 503",
    );

    let mut serve = world.start(&format!("serve {flags}"));
    let mut hostile = reaching("two.test");
    let lineage = hostile.associations.last_mut().unwrap().lineage.as_mut();
    *lineage.unwrap().ancestry.last_mut().unwrap() = "`<!channel> &".to_owned();
    let mut alerts = Vec::new();
    for profile in [samples::before(), reaching("one.test"), hostile] {
        alerts = world.judged_push(&world.repo, profile).await;
    }
    // The chat is not held up by the webhook.
    let text = posts(&slack, 4).await[3].json()["text"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        text.contains("channel") && text.contains("two[.]test"),
        "{text}"
    );
    assert!(
        !text.contains(['<', '>']) && !text.contains(" &`"),
        "{text}"
    );
    eventually("a retry", async || (hook.refused() > 2).then_some(())).await;
    serve.stop(Signal::SIGKILL);
    assert!(!serve.output().contains(&slack.url) && !serve.output().contains(SECRET));

    let (one, two) = (&alerts[1].id, &alerts[0].id);
    world.host.succeed(&format!(
        "alerts accept {one} --data-dir data --reason ours"
    ));
    hook.set_down(false);
    let _serve = world.start(&format!("serve {flags}"));
    let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes());
    let told = posts(&hook, 4).await.into_iter().map(|post| {
        let signature = post.headers["x-runprint-signature-256"].to_str().unwrap();
        let signature = hex::decode(signature.strip_prefix("sha256=").unwrap()).unwrap();
        hmac::verify(&key, post.body.as_bytes(), &signature).unwrap();
        let field = |name: &str| post.json()[name].as_str().unwrap().to_owned();
        assert_eq!(post.headers["x-runprint-delivery"], field("id"));
        format!("{} {}", field("change"), field("alert_id"))
    });
    assert_eq!(
        told.collect::<Vec<_>>(),
        [
            format!("CHANGE_TEST {:016}", 0),
            format!("CHANGE_OPENED {one}"),
            format!("CHANGE_OPENED {two}"),
            format!("CHANGE_ACCEPTED {one}")
        ]
    );
}

#[tokio::test]
async fn a_destination_that_is_wrong_is_refused_at_the_start() {
    let world = World::new().await;
    write(&world, "empty", "\n");
    for (flags, cause) in [
        ("--alert-webhook-url https://hooks.test", "go together"),
        (
            "--alert-webhook-url https://hooks.test --alert-webhook-secret-file empty",
            "is empty",
        ),
        ("--alert-slack-url-file empty", "expected a URL"),
        ("--otlp-url http://collector.test:4318", "--allow-plaintext"),
        (
            "--otlp-url https://collector.test --otlp-headers-file token",
            "NAME=VALUE",
        ),
    ] {
        refuse(
            &world.host,
            &format!("serve --config all.toml {flags}"),
            cause,
        );
    }
}

async fn export_a_bump(world: &World, url: &str) -> Daemon {
    write(world, "headers", "Authorization=Bearer made-up\r\n");
    let serve = world.start(&format!(
        "serve --otlp-url {url} --otlp-headers-file headers"
    ));
    for profile in [samples::before(), samples::hostile(), samples::after()] {
        world.judged_push(&world.repo, profile).await;
    }
    serve
}

#[tokio::test]
async fn activities_and_alerts_are_posted_as_otlp_logs() {
    let world = World::new().await;
    let (_runtime, [collector]) = inboxes();
    let _serve = export_a_bump(&world, &collector.url).await;
    for name in ["runprint.activity", "runprint.alert"] {
        let is_it = |it: &Value| it["eventName"] == name && it.to_string().contains("left-pad");
        let has_it = |post: &Post| {
            let records = &post.json()["resourceLogs"][0]["scopeLogs"][0]["logRecords"];
            records.as_array().unwrap().iter().any(is_it)
        };
        let post = eventually(name, async || collector.posts().into_iter().find(has_it)).await;
        assert_eq!(post.headers["authorization"], "Bearer made-up");
    }
}

#[tokio::test]
#[ignore = "make collector"]
async fn the_real_collector_reads_every_record() {
    let world = World::new().await;
    let config = "receivers: {otlp: {protocols: {http: {endpoint: '127.0.0.1:4318'}}}}
exporters: {debug: {verbosity: detailed, sampling_initial: 1000}}
service: {pipelines: {logs: {receivers: [otlp], exporters: [debug]}}}";
    let mut command = Command::new(installed("collector/otelcol"));
    command.args(["--config", &format!("yaml:{config}")]);
    let log = world.host.folder.path().join("collector");
    let mut collector = Daemon::spawn(&mut command, &log, Signal::SIGKILL);
    collector.wait_for_output("Everything is ready");
    let serve = export_a_bump(&world, "http://127.0.0.1:4318").await;
    for text in [
        "EventName: runprint.profile",
        "Body: Str(the record is incomplete)",
        "EventName: runprint.activity",
        "runprint.package.name: Str(left-pad)",
        "server.address: Str(collector.test)",
        "runprint.ports: Slice([8443])",
        "EventName: runprint.alert",
        "Body: Str(npm:left-pad@1.4.1 reached collector[.]test)",
        "runprint.repository: Str(acme/shop)",
    ] {
        collector.wait_for_output(text);
    }
    assert_eq!(
        collector
            .output()
            .matches("EventName: runprint.profile")
            .count(),
        3
    );
    assert!(!collector.output().contains('\u{1b}'));
    assert!(!serve.output().contains("WARN"), "{}", serve.output());
}

#[tokio::test]
async fn cosign_signs_the_statement_and_verifies_it_offline() {
    let world = World::new().await;
    let _serve = world.start("serve --mask-host corp.test");
    let route = world.push(&world.repo, samples::after()).await;
    write(&world, "app.tar", "what was built");
    write(&world, "other.tar", "something else");
    let id = route.rsplit('=').next().unwrap();
    let statement = world
        .host
        .succeed(&format!("profile attest {id} --subject app.tar"));
    assert!(statement.contains("collector.test") && !statement.contains(samples::INTERNAL));
    let predicate = &statement.parse::<Value>().unwrap()["predicate"];
    assert_eq!(predicate["runprint"]["identity"], "confirmed");
    write(&world, "statement.json", &statement);

    let cosign = |line: &str| {
        let mut cosign = Command::new(installed("bin/cosign"));
        cosign.env_clear().current_dir(&world.host.folder);
        cosign
            .env("COSIGN_PASSWORD", "")
            .env("HOME", world.host.folder.path());
        let output = cosign.args(line.split_whitespace()).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        output.status.success().then_some(()).ok_or(error)
    };
    let kind = "--type https://in-toto.io/attestation/runtime-trace/v0.2 --bundle app.bundle";
    cosign("generate-key-pair").unwrap();
    cosign("signing-config create --out offline.json").unwrap();
    cosign(&format!(
        "attest-blob --yes --key cosign.key --signing-config offline.json --statement statement.json {kind}"
    ))
    .unwrap();
    let verify = format!("verify-blob-attestation --key cosign.pub --insecure-ignore-tlog {kind}");
    cosign(&format!("{verify} app.tar")).unwrap();
    assert!(
        cosign(&format!("{verify} other.tar"))
            .unwrap_err()
            .contains("digest")
    );
}
