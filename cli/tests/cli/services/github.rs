//! From `runprint github setup` to a comment, against the fake GitHub.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    sync::mpsc,
    thread,
};

use nix::sys::signal::Signal;
use reqwest::{Client, StatusCode, redirect::Policy};
use runprint_fake_github::{FakeGitHub, Repository, TOKEN};
use runprint_model::v1::{Capture, Profile};
use runprint_rig::tools::Daemon;
use runprint_store::{DatabaseUrl, Store};

use super::{
    harness::{self, Host},
    pages::Guest,
};

const QUICK: &str = "--settle-wait 0s --recheck-interval 50ms";
const WEBHOOKS: &str = "http://127.0.0.1:7413/github/webhook";

fn browser() -> Client {
    let builder = Client::builder().no_proxy().redirect(Policy::none());
    builder.build().unwrap()
}

fn between<'a>(text: &'a str, start: &str, end: char) -> &'a str {
    let (_, rest) = text.split_once(start).expect(start);
    rest.split(end).next().unwrap()
}

fn outcome(host: &Host, line: &str) -> (i32, String) {
    let output = host.run(line);
    let text = String::from_utf8([output.stdout, output.stderr].concat());
    (output.status.code().unwrap(), text.unwrap())
}

/// Does what the operator's browser does, and returns the manifest that GitHub got.
async fn set_up(host: &Host, github: &FakeGitHub, flags: &str) -> serde_json::Value {
    let api = github.api_url();
    let mut command = host.command(&format!("github setup --github-api-url {api} {flags}"));
    let mut setup = Daemon::spawn(
        &mut command,
        &host.folder.path().join("setup"),
        Signal::SIGKILL,
    );
    setup.wait_for_output("?state=");
    let start = format!("http://{}", between(&setup.output(), "http://", '\n'));
    let browser = browser();
    let page = browser
        .get(&start)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    let action = between(&page, "action=\"", '"');
    assert!(action.contains("/organizations/acme/settings/apps/new?state="));
    let manifest = between(&page, "value=\"", '"').replace("&quot;", "\"");
    let accepted = browser
        .post(action)
        .form(&[("manifest", &manifest)])
        .send()
        .await;
    let back = accepted.unwrap().headers()["location"]
        .to_str()
        .unwrap()
        .to_owned();

    let forged = browser.get(format!("{back}0")).send().await.unwrap();
    assert_eq!(forged.status(), StatusCode::FORBIDDEN);
    let done = browser.get(back).send().await.unwrap();
    let next = done.headers()["location"].to_str().unwrap();
    assert!(next.ends_with("/apps/runprint/installations/new"), "{next}");
    setup.wait_for_output("runprint github check --config");
    serde_json::from_str(&manifest).unwrap()
}

/// A job starts and is sealed in the store of `runprint-data`, and its comment follows.
async fn record_a_pull_request(
    host: &Host,
    repo: &Repository,
) -> runprint_fake_github::PullRequest {
    let file = host.folder.path().join("runprint-data/store.db");
    let store = Store::open(&DatabaseUrl::sqlite(&file)).await.unwrap();
    let pull = repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let job = run.job("build").start("vm-1");
    let (id, agent) = (harness::id(1), harness::AGENT.parse().unwrap());
    store.put_job(id, &agent, &job.identity()).await.unwrap();
    pull.wait_for_comment(|body| body.contains("still being recorded"));

    let profile = Profile {
        id: id.to_string(),
        run: Some(job.identity()),
        capture: Some(Capture {
            complete: true,
            ..Capture::default()
        }),
        ..Profile::default()
    };
    store.put_profile(&profile).await.unwrap();
    job.complete(&[]);
    run.complete();
    let comment = pull.wait_for_comment(|body| body.contains("recorded for 1 job"));
    assert!(
        comment
            .body
            .contains(&format!("<!-- garnet:commit {} -->", pull.head()))
    );
    assert_eq!(comment.history.len(), 2);
    pull
}

#[tokio::test]
async fn an_app_is_set_up_checked_and_served() {
    let host = Host::new();
    let github = FakeGitHub::new().enterprise().checking_schemas();
    let _server = github.listen("127.0.0.1:0");
    let repo = github.repository("acme/shop");
    let manifest = set_up(
        &host,
        &github,
        "--org acme --webhook-url http://127.0.0.1:7413 --public-url http://127.0.0.1:7414/",
    )
    .await;
    let least = r#"{"actions":"read","issues":"read","metadata":"read","pull_requests":"write"}"#;
    assert_eq!(manifest["default_permissions"].to_string(), least);
    assert_eq!(manifest["hook_attributes"]["url"], WEBHOOKS);
    let callback = "http://127.0.0.1:7414/auth/callback";
    assert_eq!(manifest["callback_urls"], serde_json::json!([callback]));
    let folder = host.folder.path().join("runprint-github");
    let key = fs::metadata(folder.join("app-key.pem")).unwrap();
    assert_eq!(key.permissions().mode() & 0o777, 0o600);
    let (code, text) = outcome(
        &host,
        &format!("github setup --github-url {}", github.url()),
    );
    assert!(code == 2 && text.contains("File exists"), "{text}");

    let check = "github check --config runprint-github/github.toml --repo acme/shop";
    let (code, text) = outcome(&host, check);
    assert!(
        code == 1 && text.contains("FAIL the App is not installed"),
        "{text}"
    );
    github.install_app("acme");
    let (code, text) = outcome(&host, check);
    assert!(code == 0 && text.contains("ok   acme/shop"), "{text}");
    let (code, text) = outcome(&host, &format!("{check} --check-run --json"));
    assert!(
        code == 1 && text.contains("lacks checks: write, contents: read"),
        "{text}"
    );

    let secret = fs::read_to_string(folder.join("webhook-secret")).unwrap();
    github.send_webhooks(WEBHOOKS, &secret);
    let serve = host.start(&format!(
        "serve --agent-token-file token --config runprint-github/github.toml {QUICK} \
         --sweep-interval 1h --metrics-listen 127.0.0.1:7412 --web-listen 127.0.0.1:7414"
    ));
    Guest::at("http://127.0.0.1:7414")
        .sign_in(&github, "alice")
        .await;
    let pull = record_a_pull_request(&host, &repo).await;
    // With the next sweep an hour away, only a webhook can tell of this.
    let comment = pull.comments().remove(0);
    pull.edit_comment(comment.id, "Tampered");
    pull.wait_for_comment(|body| body == comment.body);
    let writes = "runprint_commenter_comment_writes_total 3";
    let timed = "runprint_commenter_time_to_comment_seconds_count 1";
    harness::assert_metrics(&[writes, timed, "runprint_github_quota_remaining 4999"]).await;
    let log = harness::terminate(serve).await;
    assert!(!log.contains(&secret) && !log.contains("ghs_"), "{log}");
    assert_eq!(github.violations(), [""; 0]);
}

#[tokio::test]
async fn a_commenter_of_its_own_works_with_a_token_and_no_webhooks() {
    let host = Host::new();
    let github = FakeGitHub::new();
    let _server = github.listen("127.0.0.1:0");
    let repo = github.repository("acme/shop");
    let account = format!("--github-api-url {} --github-token", github.api_url());
    let (code, text) = outcome(&host, &format!("github check {account} wrong"));
    assert!(code == 1 && text.contains("401: Bad credentials"), "{text}");
    let (code, text) = outcome(
        &host,
        &format!("github check {account} {TOKEN} --repo acme/shop"),
    );
    assert_eq!(code, 0, "{text}");

    let line = format!("commenter --data-dir runprint-data {account} {TOKEN} {QUICK}");
    let commenter = host.start(&line);
    record_a_pull_request(&host, &repo).await;
    harness::terminate(commenter).await;
}

#[test]
fn wrong_settings_are_refused_before_anything_starts() {
    let host = Host::new();
    for (flags, cure) in [
        ("--compare base", "runprint github setup"),
        ("--github-app-id 1", "go together"),
        (
            "--github-app-id 1 --github-app-key-file token",
            "not an unencrypted RSA",
        ),
        ("--github-token a --github-token-file token", "only one of"),
        ("--github-token-file nowhere", "nowhere: No such file"),
        ("--github-token a --check-run", "needs a GitHub App"),
        ("--github-token a --github-url git.test", "is not a URL"),
        (
            "--github-token a --github-ca-file token",
            "no PEM certificate",
        ),
        (
            "--github-token a --poll-interval 0s",
            "--poll-interval must be",
        ),
        (
            "--github-token a --webhook-secret-file token --webhook-listen 0.0.0.0:1",
            "--allow-plaintext",
        ),
    ] {
        let (code, text) = outcome(&host, &format!("commenter --data-dir data {flags}"));
        assert!(code == 2 && text.contains(cure), "{flags}: {text}");
    }
    assert!(!host.folder.path().join("data").exists());
}

#[test]
fn a_proxy_is_taken_from_its_flag_or_from_the_usual_variable() {
    let host = Host::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let (sender, asked) = mpsc::channel();
    thread::spawn(move || {
        for client in proxy.incoming() {
            let mut line = String::new();
            let mut client = BufReader::new(client.unwrap());
            client.read_line(&mut line).unwrap();
            sender.send(line).unwrap();
        }
    });
    let check = "github check --github-url https://git.corp.test --github-token a";
    let by_flag = host.command(&format!("{check} --github-proxy {url}"));
    let mut by_variable = host.command(check);
    by_variable.env("HTTPS_PROXY", &url);
    for mut command in [by_flag, by_variable] {
        assert_eq!(command.output().unwrap().status.code(), Some(1));
        let lines: Vec<_> = asked.try_iter().collect();
        assert_eq!(lines, ["CONNECT git.corp.test:443 HTTP/1.1\r\n"; 3]);
    }
}
