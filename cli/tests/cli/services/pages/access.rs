//! Who sees a report.

use runprint_fake_github::{FakeGitHub, Fault};
use runprint_model::v1::{Run, Standing};

use super::{
    Guest,
    samples::{self, INTERNAL, INTERNAL_ADDRESS},
    world::{World, twin},
};
use crate::services::harness::{self, eventually};

async fn sees(guest: &Guest, report: &str) -> bool {
    let statuses = (
        guest.status(report).await,
        guest.status(&twin(report)).await,
    );
    assert!(matches!(statuses, (200, 200) | (404, 404)), "{statuses:?}");
    statuses.0 == 200
}

#[tokio::test]
async fn visibility_and_roles_follow_github() {
    let world = World::with(FakeGitHub::new().checking_schemas()).await;
    let _serve = world.start("serve");
    let (github, repo) = (&world.github, &world.repo);
    let report = world.push(repo, samples::after()).await;
    let alice = Guest::new().sign_in(github, "alice").await;
    let bob = Guest::new().sign_in(github, "bob").await;
    let who = async || {
        let anybody = sees(&Guest::new(), &report).await;
        [
            anybody,
            sees(&alice, &report).await,
            sees(&bob, &report).await,
        ]
    };
    repo.grant("alice", "read");
    assert_eq!(who().await, [true; 3]);
    for visibility in ["private", "internal"] {
        repo.set_visibility(visibility);
        assert_eq!(who().await, [false, true, false]);
    }
    repo.grant("alice", "none");
    repo.grant("bob", "maintain");
    assert_eq!(who().await, [false, false, true]);
    github.pass_on_login("bob");
    assert_eq!(who().await, [false; 3]);

    repo.set_visibility("public");
    repo.rename("acme/store");
    assert_eq!(who().await, [true; 3]);
    // The old name now leads to another public repository, which says nothing of this one.
    repo.set_visibility("private");
    github.repository("acme/shop");
    assert_eq!(who().await, [false; 3]);
    assert_eq!(github.violations(), [""; 0]);
}

#[tokio::test]
async fn what_github_does_not_show_to_be_public_is_private() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let (github, guest) = (&world.github, Guest::new());
    let report = world.push(&world.repo, samples::after()).await;
    assert_eq!(guest.status(&report).await, 200);
    for _ in 0..3 {
        github.fail_next("repos/get", Fault::BadGateway);
    }
    assert_eq!(guest.status(&report).await, 404);
    assert_eq!(guest.status(&report).await, 200);
    github.uninstall_app("acme");
    assert!(!sees(&guest, &report).await);
    github.install_app("acme");
    assert!(sees(&guest, &report).await);
    github.enter_private_mode();
    assert!(!sees(&guest, &report).await);
    world.repo.grant("alice", "read");
    assert!(sees(&guest.sign_in(github, "alice").await, &report).await);
}

#[tokio::test]
async fn githubs_word_is_kept_for_the_stated_time_and_no_longer() {
    let world = World::new().await;
    let serve = world.start("serve --access-cache 1h");
    let report = world.push(&world.repo, samples::after()).await;
    let guest = Guest::new();
    assert!(sees(&guest, &report).await);
    world.repo.set_visibility("private");
    assert!(sees(&guest, &report).await);
    drop(serve);

    world.repo.set_visibility("public");
    let _api = world.start("api --access-cache 300ms");
    assert!(sees(&guest, &report).await);
    world.repo.set_visibility("private");
    let is_refused = async || (guest.status(&report).await == 404).then_some(());
    eventually("a refusal", is_refused).await;
}

#[tokio::test]
async fn a_refusal_is_the_answer_for_a_run_that_does_not_exist() {
    let world = World::new().await;
    let _serve = world.start("serve");
    world.repo.set_visibility("private");
    let report = world.push(&world.repo, samples::after()).await;
    let (real, absent) = (harness::id(0).to_string(), harness::id(99).to_string());
    let outsider = Guest::new().sign_in(&world.github, "bob").await;
    let elsewhere = Guest::with_token(&world.reader_token("other --repository acme/other"));
    for guest in [Guest::new(), outsider, elsewhere] {
        for route in [
            report.clone(),
            twin(&report),
            format!("{report}&filter={}", "a".repeat(600)),
        ] {
            let mut refused = guest.get(&route).await;
            let mut missing = guest.get(&route.replace(&real, &absent)).await;
            assert_eq!((refused.status, missing.status), (404, 404));
            assert_eq!(refused.body.replace(&real, &absent), missing.body);
            for answer in [&mut refused, &mut missing] {
                answer.headers.remove("date");
            }
            assert_eq!(refused.headers, missing.headers);
        }
    }
}

#[tokio::test]
async fn only_a_job_that_github_has_confirmed_is_public() {
    let world = World::new().await;
    let _serve = world.start("serve --profile-wait 0s");
    let run = world.repo.start_run("CI");
    let job = run.job("build");
    let honest = world.record(job.clone(), samples::before()).await;
    let invented = Run {
        github_job_id: 1,
        job: "invented".into(),
        job_name: "invented".into(),
        runner_name: "vm-2".into(),
        ..job.identity()
    };
    let invented = world.claim(invented, samples::after()).await;
    world.until(&invented, Standing::Refuted).await;
    world.repo.grant("alice", "write");
    let (anybody, alice) = (
        Guest::new(),
        Guest::new().sign_in(&world.github, "alice").await,
    );
    assert!(!sees(&anybody, &invented).await);
    assert!(!anybody.get(&honest).await.text().contains("invented"));
    assert!(alice.get(&honest).await.text().contains("invented"));
    assert!(
        alice
            .get(&invented)
            .await
            .text()
            .contains("GitHub shows no such job.")
    );

    let twice = world.claim(job.identity(), samples::after()).await;
    world.until(&honest, Standing::Conflicting).await;
    assert!(!sees(&anybody, &honest).await && !sees(&anybody, &twice).await);
    assert!(
        alice
            .get(&honest)
            .await
            .text()
            .contains("more than one agent reported the job")
    );
}

#[tokio::test]
async fn masks_and_private_reports_hold_for_all_but_members() {
    let world = World::new().await;
    let serve = world.start(&format!(
        "serve --layout contract --mask-host corp.test,{INTERNAL_ADDRESS}"
    ));
    world.push(&world.repo, samples::before()).await;
    let pull = world.repo.open_pull_request("bump");
    // The internal host is in the baseline alone, and in a job's name.
    let beside = pull.start_run("Deploy");
    world
        .record(beside.job("warm").named(INTERNAL), samples::quiet())
        .await;
    beside.complete();
    let removed = world.review(&pull, samples::quiet()).await;
    let pushed = world.push(&world.repo, samples::after()).await;
    world.repo.grant("alice", "triage");
    let member = Guest::new().sign_in(&world.github, "alice").await;
    let outsider = Guest::new().sign_in(&world.github, "bob").await;
    let reader = Guest::with_token(&world.reader_token("shop --repository acme/shop"));
    for route in [&removed, &pushed, &twin(&pushed)] {
        for guest in [&Guest::new(), &outsider] {
            let body = guest.get(route).await.body;
            assert!(body.contains(".masked"), "{body}");
            assert!(
                !body.contains("corp") && !body.contains(INTERNAL_ADDRESS),
                "{body}"
            );
        }
        for guest in [&member, &reader] {
            let body = guest.get(route).await.body;
            assert!(
                body.contains("cache.corp") && body.contains(INTERNAL_ADDRESS),
                "{body}"
            );
        }
    }
    let guess = Guest::new().get(&format!("{pushed}&filter=corp")).await;
    assert!(guess.text().contains("0 of 7 rows"), "{}", guess.text());
    drop(serve);

    let _api = world.start("api --private-reports");
    assert!(!sees(&Guest::new(), &pushed).await && !sees(&outsider, &pushed).await);
    assert!(sees(&member, &pushed).await && sees(&reader, &pushed).await);
}

#[tokio::test]
async fn without_github_only_reader_tokens_open_anything() {
    let world = World::new().await;
    let serve = world.start("serve");
    let report = world.push(&world.repo, samples::after()).await;
    let alice = Guest::new().sign_in(&world.github, "alice").await;
    drop(serve);
    let nameless = world.claim(Run::default(), samples::before()).await;
    let all = Guest::with_token(&world.reader_token("all"));
    let shop = Guest::with_token(&world.reader_token("shop --repository ACME/sh*"));
    let agent = Guest::with_token(&world.host.agent_token("vms --data-dir data"));
    let _api = world
        .host
        .start("api --data-dir data --allow-unauthenticated-readers");
    for (guest, expected) in [
        (&Guest::new(), [false, false]),
        (&alice, [false, false]),
        (&shop, [true, false]),
        (&all, [true, true]),
    ] {
        assert_eq!(
            [sees(guest, &report).await, sees(guest, &nameless).await],
            expected
        );
    }
    for guest in [agent, Guest::with_token("a-made-up-wrong-token")] {
        assert_eq!(guest.status(&twin(&report)).await, 401);
    }
    assert_eq!(Guest::new().status("/auth/github").await, 404);
}

#[tokio::test]
async fn a_token_does_not_follow_a_repository_to_another_owner() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let before = world.push(&world.repo, samples::after()).await;
    let transferred = Run {
        server_url: world.github.url(),
        repository: "other/shop".to_owned(),
        repository_id: world.repo.id(),
        run_id: 987_654,
        ..Run::default()
    };
    let after = world.claim(transferred, samples::hostile()).await;
    let acme = Guest::with_token(&world.reader_token("acme --repository acme/*"));
    let all = Guest::with_token(&world.reader_token("all"));
    assert!(sees(&acme, &before).await && !sees(&acme, &after).await);
    assert!(!acme.get("/repos/acme/shop").await.body.contains("987654"));
    assert!(all.get("/repos/acme/shop").await.body.contains("987654"));

    // The twin is read with curl, in a terminal.
    let json = all.get(&twin(&after)).await.body;
    assert!(
        json.contains(r"\u202e") && !json.contains('\u{202e}'),
        "{json}"
    );
}
