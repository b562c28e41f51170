//! What the last release stored opens whole in this build.
//!
//! `samples/` has what that release left in `kept/`. `make upgrade` builds it and runs both.

mod site;

use std::{
    env,
    path::{Path, PathBuf},
};

use nix::sys::signal::Signal;
use runprint_rig::{Rig, eventually, postgres::Postgres, rig, tools};
use serde_json::Value;
use site::{SITE, Site, finished, printed};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples");
const PAGE: &str = "/repos/acme/shop/pulls/1/walkthrough";
const WALKTHROUGH: &str = "summary: It reports.
confidence: high
blocks:
  - id: report
    claim: Metrics go to c.test
    attention: review
    risk: low
    covers: app.js
    proofs: [{runtime: c.test}, {attachment: note.txt}]
";
const SHOW: &str = "pr explain show 1 --repo acme/shop --json";
const RENDER: &str = "render kept/head.json --previous kept/base.json";
const IMPORT: &str = "profile import kept/base.json";

fn reach(hosts: &str) -> String {
    format!("for host in {hosts}; do workload tcp $host.test 80; done")
}

fn gate(site: &Site) -> Option<i32> {
    site.rig.write(
        "policy",
        "[[allow]]\ndestination = '**'\nreviewed_by = 'rita'\n",
    );
    let head = site.pull.head();
    let line = format!("gate --repo acme/shop --pr 1 --head {head} --policy policy");
    site.run(&line).status.code()
}

fn mark_and_comment(site: &Site) {
    site.github.browse_as("rita");
    site.sh(&format!(
        r#"browse() {{ curl -sSfL -b jar -c jar -H 'sec-fetch-site: same-origin' "$@"; }}
        seal=$(browse '{SITE}/auth/github?next={PAGE}' | grep -o 'b-report"><[^>]*name="seal" value="[0-9a-f]*')
        browse {SITE}{PAGE} -d action=mark -d target=b-report -d seal="${{seal##*\"}}"
        browse {SITE}{PAGE} -d action=comment -d target=b-report -d body=Why+there%3F
        browse {SITE}{PAGE} -d action=submit"#
    ));
}

/// Uses the release, and stops its services in the middle of a job, whose rest stays in the spool.
fn use_the_release(site: &Site) {
    for role in ["agent", "reader"] {
        site.rig
            .write(&format!("kept/{role}"), format!("a-made-up-{role}-token"));
        site.print(&format!(
            "token create {role}s --role {role} --from-file kept/{role}"
        ));
    }
    site.sh("chmod 600 kept/agent; echo A note. >note.txt");
    let (mut serve, mut agent) = (site.serve(), site.agent(&site.programs));
    let [api, web, test, slow] = &site.base_jobs;
    site.record(api, &reach("a"));
    site.record(web, &reach("b"));
    let keep = |name: &str, line: &str| site.rig.write(&format!("kept/{name}"), site.print(line));
    for (name, job, hosts) in [
        ("base.json", test, "a"),
        ("head.json", &site.head_job, "a c"),
    ] {
        keep(
            name,
            &format!("profile show {} --json", site.record(job, &reach(hosts))),
        );
    }
    eventually("the review", || (gate(site) == Some(1)).then_some(()));
    site.rig.write(
        "walkthrough",
        format!("head: {}\n{WALKTHROUGH}", site.pull.head()),
    );
    site.print("pr explain apply 1 --repo acme/shop -f walkthrough");
    mark_and_comment(site);
    assert_eq!(gate(site), Some(0));
    keep("walkthrough.json", SHOW);
    keep("comment.md", RENDER);
    keep("tokens.json", "token list --json");
    site.print(IMPORT);

    let wait = "until [ -e $RIG/go ]; do sleep 0.1; done";
    let job = Site::job(
        slow,
        &format!(
            "{}; sleep 3; : >$RIG/begun; {wait}; {}",
            reach("a"),
            reach("b")
        ),
    );
    let runner = site.rig.start_runner(&job, &site.rig.scope);
    site.rig.wait_for("begun");
    assert!(site.print("search a.test").contains("1 still running"));
    assert_eq!(serve.stop(Signal::SIGTERM), Some(0));
    site.rig.write("go", "");
    runner.succeed();
    agent.stop(Signal::SIGINT);
    assert!(agent.output().contains("stay in the spool"));
    site.sh("mv agent/spool kept/; rm -r agent");
    if let Some(postgres) = &site.postgres {
        let dump = printed(Postgres::client("pg_dump").args(["--no-owner", &postgres.url()]));
        site.rig.write("kept/store.sql", dump);
    }
}

/// A later release may add fields and fill in what was unknown, and changes nothing else.
#[track_caller]
fn assert_within(then: &Value, now: &Value) {
    match (then, now) {
        (Value::Null, _) => {}
        (Value::Object(fields), _) => fields
            .iter()
            .for_each(|(key, it)| assert_within(it, &now[key])),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter()
                .zip(now)
                .for_each(|(then, now)| assert_within(then, now));
        }
        _ => assert_eq!(then, now),
    }
}

/// `agents` is the folder of the agent that goes on recording.
fn everything_opens(site: &Site, agents: &Path) {
    site.sh("mkdir -m 700 agent; mv kept/spool agent/");
    let _running = (site.serve(), site.agent(agents));
    let assert_kept = |name: &str, line: &str| {
        let then = site.read(&format!("kept/{name}"));
        assert_within(&then.parse().unwrap(), &site.print(line).parse().unwrap());
    };
    assert_kept("tokens.json", "token list --json");
    let head = site.whole_profile(&site.head_job);
    assert_kept("head.json", &format!("profile show {head} --json"));
    assert_eq!(
        site.print(&format!("{RENDER} --layout contract")),
        site.read("kept/comment.md")
    );
    assert!(site.print(IMPORT).contains("imported before"));
    assert!(site.print("search c.test").contains(&head));

    let slow = site.whole_profile(&site.base_jobs[3]);
    let slow = site.print(&format!("profile show {slow}"));
    assert!(
        slow.contains("→ a.test") && slow.contains("→ b.test"),
        "{slow}"
    );

    assert!(site.read("kept/walkthrough.json").contains("Why there?"));
    assert_kept("walkthrough.json", SHOW);
    assert_eq!(gate(site), Some(0), "the mark still allows the chain");

    // These two had one key. Each keeps its own baseline, and gets nothing of the other's.
    let pull = site.repo.open_pull_request("later");
    let run = pull.start_run("CI");
    for name in ["api / build", "web / build"] {
        site.record(&finished(run.job("build").named(name)), &reach("a"));
    }
    run.complete();
    let (number, head) = (pull.number(), pull.head());
    let line = format!("gate --repo acme/shop --pr {number} --head {head} --wait --json");
    let verdict: Value = serde_json::from_slice(&site.run(&line).stdout).unwrap();
    let finding =
        serde_json::json!({"kind": "added", "job": "web / build", "destination": "a.test"});
    assert_within(&Value::from([finding]), &verdict["findings"]);
}

fn sample(has_postgres: bool) -> String {
    let store = if has_postgres { "postgres" } else { "sqlite" };
    format!("{SAMPLES}/532f90c-{store}.tar.gz")
}

fn from_sample(rig: Rig, has_postgres: bool) {
    let site = Site::new(rig, has_postgres, tools::build_folder());
    site.sh(&format!("tar xzf '{}'", sample(has_postgres)));
    if let Some(postgres) = &site.postgres {
        let mut psql = Postgres::client("psql");
        psql.args(["-v", "ON_ERROR_STOP=1", &postgres.url(), "-f"]);
        printed(psql.arg(site.rig.path("kept/store.sql")));
    }
    everything_opens(&site, &site.programs);
}

fn from_release(rig: Rig, has_postgres: bool) {
    let released =
        PathBuf::from(env::var_os("RUNPRINT_TEST_RELEASED").expect("run `make upgrade`"));
    let mut site = Site::new(rig, has_postgres, released.clone());
    use_the_release(&site);
    // A stored sample is never replaced: it stands for what users have.
    site.sh(&format!(
        "[ -e '{0}' ] || tar czf '{0}' kept",
        sample(has_postgres)
    ));
    site.programs = tools::build_folder();
    everything_opens(&site, &released);
}

#[test]
fn the_stored_sqlite_sample() {
    from_sample(rig!(), false);
}

#[test]
fn the_stored_postgres_sample() {
    from_sample(rig!(), true);
}

#[test]
#[ignore = "needs a build of the last release: run `make upgrade`"]
fn two_builds_on_sqlite() {
    from_release(rig!(), false);
}

#[test]
#[ignore = "needs a build of the last release: run `make upgrade`"]
fn two_builds_on_postgres() {
    from_release(rig!(), true);
}
