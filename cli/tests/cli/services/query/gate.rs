//! `runprint gate --repo --pr`.

use std::fs;

use nix::sys::signal::Signal;
use runprint_fake_github::{FakeGitHub, TOKEN};
use runprint_rig::tools::Daemon;

use super::{super::harness::eventually, *};

#[tokio::test]
async fn the_stored_review_is_judged_and_whatever_hides_it_is_no_evidence() {
    let host = Host::new();
    let store = filled(&host).await;
    let policy = "[[allow]]\npackage = 'left-pad'\ndestination = '*.evil.test'\n";
    fs::write(host.folder.path().join("policy.toml"), policy).unwrap();
    fs::write(
        host.folder.path().join("reader"),
        reader_token(&host) + "\r\n",
    )
    .unwrap();
    let gate = |head, flags: &str, code, expected: &str| {
        let (found, text) = outcome(&host.run(&format!("gate --head {} {flags}", sha(head))));
        assert!(
            found == code && text.contains(expected),
            "{flags}: {found} {text}"
        );
    };
    let shop = "--repo acme/shop --pr 7 --reader-token-file reader";
    gate(2, shop, 3, "cannot reach the Query service");
    let _api = host.start(&format!("{API} --require-reader-token"));
    gate(2, shop, 1, "package: npm:left-pad@1.0.0");
    gate(
        2,
        &format!("{shop} --wait --json"),
        1,
        "\"basis\": \"profiles\"",
    );
    gate(
        2,
        &format!("{shop} --mask-host evil.test"),
        1,
        ".masked.invalid port 443",
    );
    gate(
        2,
        &format!("{shop} --policy policy.toml"),
        0,
        "CI / docs: ran with no record",
    );
    gate(3, shop, 3, "there is no review of acme/shop#7 at 3333333");
    gate(
        3,
        &format!("{shop} --wait --wait-limit 1s"),
        3,
        "there is no review",
    );
    gate(2, "--repo acme/shop --pr 7 --wait", 3, "token is needed");
    gate(
        5,
        &shop.replace("acme/shop", "secret/vault"),
        3,
        "does not cover",
    );
    gate(2, &shop.replace("acme/shop", "shop"), 2, "OWNER/NAME");
    gate(2, "--pr 7", 2, "give either");
    gate(2, "--comment reader --wait", 2, "--wait needs");
    store
        .purge(&store.job(id(2)).await.unwrap().unwrap())
        .await
        .unwrap();
    gate(2, shop, 3, "capture incomplete");
}

#[tokio::test]
async fn gates_inside_the_gated_workflow_wait_for_every_job_but_themselves() {
    let host = Host::new();
    let github = FakeGitHub::new();
    let _server = github.listen("127.0.0.1:0");
    let repo = github.repository("acme/shop");
    let store = open_store(&host).await;
    let _serve = host.start(&format!(
        "serve --agent-token-file token --github-api-url {} --github-token {TOKEN} \
         --settle-wait 0s --recheck-interval 50ms --poll-interval 200ms",
        github.api_url()
    ));
    let record = async |number, job: &runprint_fake_github::Job, is_compromised| {
        let profile = Profile {
            run: Some(job.identity()),
            ..profile(number, "", is_compromised)
        };
        store.put_profile(&profile).await.unwrap();
        job.complete(&[]);
    };
    let pull = repo.open_pull_request("bump");
    let (push, run) = (pull.start_run_on("push", "CI"), pull.start_run("CI"));
    let slow = pull.start_run("Nightly");
    let late = slow.job("late").start("vm-2");
    record(1, &push.job("test").start("vm-1"), false).await;
    record(2, &run.job("test").start("vm-1"), false).await;
    let _ = push.job("gate").start("hosted-1");
    let _ = run.job("gate").start("hosted-2");

    let gate = |run: u64, runner: &str, flags: &str| {
        let (head, number) = (pull.head(), pull.number());
        let line = format!("gate --head {head} --repo acme/shop --pr {number} {flags}");
        let mut command = host.command(line.trim());
        command
            .env("GITHUB_REPOSITORY", "acme/shop")
            .env("GITHUB_RUN_ID", run.to_string());
        command
            .env("GITHUB_RUN_ATTEMPT", "1")
            .env("RUNNER_NAME", runner);
        command
    };
    let inside = [(push.id(), "hosted-1"), (run.id(), "hosted-2")];
    let mut gates = inside.map(|(run, runner)| {
        let log = host.folder.path().join(runner);
        Daemon::spawn(&mut gate(run, runner, "--wait"), &log, Signal::SIGKILL)
    });
    let asked = GetReviewRequest {
        pull_request: pull.number(),
        ..pull_request("acme/shop")
    };
    let holds = async |expected: &[usize]| {
        let found = operator()
            .get_review(asked.clone())
            .await
            .ok()?
            .into_inner();
        let review = found.review?;
        let open = review.remaining?.runs.into_iter().map(|run| run.jobs.len());
        (open.eq(expected.iter().copied()) && !found.jobs.is_empty()).then_some(())
    };
    let assert_pending = |runner| {
        let (code, text) = outcome(&gate(run.id(), runner, "").output().unwrap());
        assert_eq!(code, 4, "{text}");
    };
    eventually("three open runs", async || holds(&[1, 1, 1]).await).await;
    assert_pending("hosted-2");
    // Its run may still list a further stage.
    record(3, &late, true).await;
    eventually("a run between stages", async || holds(&[1, 1, 0]).await).await;
    assert_pending("hosted-2");
    assert!(gates.iter_mut().all(Daemon::is_running));

    slow.complete();
    for gate in &mut gates {
        eventually("the verdict", async || (!gate.is_running()).then_some(())).await;
        let (code, text) = (gate.stop(Signal::SIGKILL), gate.output());
        assert!(
            code == Some(1) && text.contains("collect.evil.test"),
            "{text}"
        );
        assert!(text.contains("not judged: the gate's own job"), "{text}");
    }
    assert_pending("another-runner");
}
