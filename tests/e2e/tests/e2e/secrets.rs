//! Secrets that a job and the operator use are kept nowhere, masked hosts are not public, and a
//! purge leaves nothing. Each search also has to find something that is there.

use std::{fs, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use runprint_e2e::{Backends, Flags, World};
use runprint_fake_github::{FakeGitHub, TOKEN};
use runprint_rig::{
    Rig, eventually, rig,
    runner::{Job, RUNNER_NAME},
};

use crate::haystacks::Haystack;

const SECRET: &str = "pl4nted-s3cret";
/// A host that the job reaches, which every record of it must name.
const CONTROL: &str = "contr0l-host";
const INTERNAL: &str = "intern4l";
const DATABASE_PASSWORD: &str = "made-up-database-password";

fn job() -> Job {
    let host = format!("{CONTROL}.test");
    let script = format!(
        ": >$RIG/started; until [ -e $RIG/go ]; do sleep 0.05; done
        curl -sf -u me:{SECRET} -H 'X-Token: {SECRET}' -d {SECRET} http://{host}/?{SECRET} || true
        curl -s http://me:{SECRET}@{host}/{SECRET}/direct https://{host}/{SECRET}/tls
        for proxy in 198.51.100.31 198.51.100.32; do
            curl -s -x http://me:{SECRET}@$proxy:3128 http://me:{SECRET}@{host}/{SECRET}/$proxy https://{host}/
        done
        npm_package_config_key={SECRET} node -e \"require('child_process').execSync('true -p{SECRET}')\"
        curl -s http://db.{INTERNAL}.test/
        GITHUB_STEP_SUMMARY=$RIG/summary runprint-agent hook --deadline 1m --mask-host {INTERNAL}.test"
    );
    let proxy = format!("http://me:{SECRET}@198.51.100.31:3128");
    Job::new()
        .run("Leak", &script)
        .with_env(&[("TOKEN", SECRET), ("ftp_proxy", &proxy)])
}

/// As it is, and in Base64 at each of the three places in a group where it can start.
fn spellings(secret: &str) -> Vec<String> {
    let encoded = (0..3).map(|skipped| {
        let whole_groups = (secret.len() - skipped) / 3 * 3;
        BASE64_STANDARD.encode(&secret[skipped..][..whole_groups])
    });
    encoded.chain([secret.to_owned()]).collect()
}

fn get(path: &str, token: Option<&str>) -> String {
    let mut curl = Command::new("curl");
    curl.env_clear().args(["-sS", "--fail-with-body"]);
    if let Some(token) = token {
        curl.args(["-H", &format!("Authorization: Bearer {token}")]);
    }
    let output = curl.arg(format!("http://127.0.0.1:7412{path}")).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{path}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The report and its JSON.
fn pages(name: &'static str, permalink: &str, token: Option<&str>) -> [Haystack; 2] {
    ["", "/api"].map(|prefix| Haystack::text(name, &get(&format!("{prefix}{permalink}"), token)))
}

/// Revokes the agent's token in the middle of the job, so that the rest stays in the spool, and
/// then gives it the next one. Returns the agent's files, the comment and both tokens.
fn run_across_a_rotation(world: &World) -> (Haystack, String, [String; 2]) {
    let rig = &world.rig;
    let create =
        format!("token create vms --role agent --repository acme/* --runner {RUNNER_NAME}");
    let first = world.on_store(&create);
    rig.write("agent-token", &first);

    let (mut job, run) = (job(), world.pull.start_run("CI"));
    let on_github = run.job("build").start(RUNNER_NAME);
    job.identity = on_github.identity();
    let runner = rig.start_runner(&job, &rig.scope);
    rig.wait_for("started");
    let pull = &world.pull;
    pull.wait_for_comment(|body| body.contains("still being recorded"));
    world.on_store("token revoke vms");
    eventually("a refusal", || {
        world.logs().contains("unknown or revoked").then_some(())
    });
    rig.write("go", "");
    runner.succeed();
    let spool = eventually("the job in the spool", || {
        let spool = Haystack::files("the spool", &rig.path("agent/spool"));
        spool.holds(INTERNAL).then_some(())?;
        Some(Haystack::files("the agent's files", &rig.path("agent")))
    });

    let second = world.on_store("token create vms --role agent --rotate");
    rig.write("agent-token", &second);
    on_github.complete(&["Leak"]);
    run.complete();
    let pin = format!("<!-- garnet:commit {} -->", pull.head());
    let is_complete = |body: &str| body.contains("Profiles recorded for") && body.contains(&pin);
    let comment = pull.wait_for_comment(is_complete);
    (spool, comment.body, [first, second])
}

fn nothing_is_kept_that_should_not_be(rig: Rig, backends: Backends) {
    let mask = format!("{INTERNAL}.test");
    let flags = Flags {
        agent: "--log debug --trusted-proxy 198.51.100.31:3128",
        commenter: "--edit-interval 0s",
        services: &[
            ("RUNPRINT_LOG", "debug"),
            ("RUNPRINT_MASK_HOST", &mask),
            ("RUNPRINT_PUBLIC_URL", "http://127.0.0.1:7412"),
            ("PGPASSWORD", DATABASE_PASSWORD),
        ],
        ..Flags::default()
    };
    let world = World::start_with(rig, backends, FakeGitHub::new(), flags);
    let (dns, web) = (&world.rig.dns, &world.rig.web);
    dns.host(&format!("{CONTROL}.test"), "198.51.100.77");
    dns.host(&format!("db.{INTERNAL}.test"), "198.51.100.78");
    let reader = world.on_store("token create people --role reader");
    let (spool, comment, [first, second]) = run_across_a_rotation(&world);
    let sent = web.requests();
    let with_secret = sent.iter().filter(|it| it.contains(SECRET));
    assert_eq!(with_secret.count(), 4, "{sent:?}");

    let (_, link) = comment.split_once("/public/runs/").unwrap();
    let permalink = format!("/public/runs/{}", link.split_once('&').unwrap().0);
    let (_, id) = permalink.split_once("?profile=").unwrap();
    let summary = fs::read_to_string(world.rig.path("summary")).unwrap();
    assert!(summary.contains(id), "{summary}");
    let mut public = vec![
        Haystack::text("the comment", &comment),
        Haystack::text("the step summary", &summary),
    ];
    public.extend(pages("a public page", &permalink, None));
    let mut private = vec![spool, Haystack::event_log(&world)];
    assert!(private.iter().all(|it| it.holds_compressed(CONTROL)));
    private.push(Haystack::store(&world));
    private.extend(pages("a reader's page", &permalink, Some(&reader)));
    if backends == Backends::Embedded {
        let folder = world.rig.path("runprint-data");
        private.push(Haystack::files("SQLite's files", &folder));
    }
    for (places, shows_internal) in [(&public, false), (&private, true)] {
        for place in places {
            assert!(place.holds(CONTROL), "{}", place.name);
            assert_eq!(place.holds(INTERNAL), shows_internal, "{}", place.name);
        }
    }
    let logs = Haystack::text("the logs", &world.logs());
    assert!(logs.holds(id) && logs.holds("DEBUG"));
    let secrets = [SECRET, DATABASE_PASSWORD, TOKEN, &first, &second, &reader];
    for place in public.iter().chain(&private).chain([&logs]) {
        for spelling in secrets.into_iter().flat_map(spellings) {
            assert!(!place.holds(&spelling), "{spelling} in {}", place.name);
        }
    }

    world.on_store(&format!("profile purge {id}"));
    let pull = &world.pull;
    let comment = pull.wait_for_comment(|body| body.contains("an operator purged the record"));
    let left = [
        Haystack::store(&world),
        Haystack::text("the comment", &comment.body),
    ];
    for place in left
        .iter()
        .chain(&pages("a page", &permalink, Some(&reader)))
    {
        assert!(place.holds(&pull.head()[..7]), "{}", place.name);
        assert!(!place.holds(CONTROL), "{}", place.name);
    }
}

#[test]
fn on_the_embedded_default() {
    nothing_is_kept_that_should_not_be(rig!(), Backends::Embedded);
}

#[test]
fn on_kafka_and_postgres() {
    nothing_is_kept_that_should_not_be(rig!(), Backends::KafkaAndPostgres);
}

#[test]
fn a_secret_is_recognised_in_a_basic_authorization_header() {
    for user in ["a", "me", "bob"] {
        let header = BASE64_STANDARD.encode(format!("{user}:{SECRET}"));
        assert!(spellings(SECRET).iter().any(|it| header.contains(it)));
    }
}
