//! Runs, search and history.

use runprint_model::v1::{Run, Standing};

use super::{
    Guest,
    samples::{self, INTERNAL, INTERNAL_ADDRESS},
    world::World,
};
use crate::services::harness::eventually;

const NOTHING: &str = "No job that was searched has a match.";

fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part}\n{text}");
    }
}

fn older(body: &str) -> Option<String> {
    let (_, rest) = body.split_once("id=\"older\"")?;
    let (_, link) = rest.split_once("href=\"")?;
    Some(link.split('"').next()?.replace("&amp;", "&"))
}

#[tokio::test]
async fn a_search_says_who_since_when_and_what_it_could_not_see() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let bump = world.bump().await;
    let (first, guest) = (bump.pull.head(), Guest::new());
    world.push(&world.repo, samples::incomplete()).await;
    world.push(&world.repo, samples::after()).await;
    let first = format!("2026-09-21 18:14 UTC {} in #1", &first[..7]);
    for query in [
        "destination=https://Collector[.]test/x",
        "destination=198.51.100.8/29&package=left-pad",
        "package=npm:left-pad@1.4.1&program=node&repo=ACME/shop",
    ] {
        let text = guest.get(&format!("/search?{query}")).await.text();
        let covered = "Searched 6 jobs, from 2026-09-21 15:14 UTC to 2026-09-21 20:14 UTC. Blind spots: 1 incomplete job may have done more. 2 jobs ran with no record.";
        let who =
            "npm:left-pad@1.4.1 2 jobs acme/shop · CI / build Runner.Worker bash node dash node";
        assert_has(
            &text,
            &[
                covered,
                "collector[.]test",
                who,
                &format!("first {first} last "),
            ],
        );
    }
    let later = guest
        .get("/search?destination=collector.test&since=2026-09-22")
        .await;
    assert_has(&later.text(), &["Searched 0 jobs.", NOTHING]);
    let that_day = guest
        .get("/search?destination=collector.test&until=2026-09-21")
        .await;
    assert_has(&that_day.text(), &["2 jobs"]);
    for (query, cause) in [
        ("destination=a.te*t", "must end in a label with no wildcard"),
        ("program=curl&since=yesterday", "is no date"),
        (
            "program=curl&since=2026-02-02&until=2026-02-01",
            "ends before it begins",
        ),
        ("program=a&program=b", "duplicate field"),
    ] {
        let answer = guest.get(&format!("/search?{query}")).await;
        assert!(
            answer.status == 400 && answer.text().contains(cause),
            "{}",
            answer.text()
        );
    }

    let history = guest
        .get("/repos/acme/shop/history?destination=collector.test")
        .await;
    assert_has(
        &history.text(),
        &[&format!(
            "First seen {first} last seen 2026-09-21 20:14 UTC"
        )],
    );
    assert_eq!(history.part("ul", "jobs").matches("CI / build").count(), 2);
    assert_has(
        &guest.get(&bump.after).await.text(),
        &["First seen in this repository at this commit."],
    );
    bump.pull.push();
    let back = world.review(&bump.pull, samples::before()).await;
    assert_has(
        &guest.get(&back).await.text(),
        &["First seen in this repository 2026-09-21 16:14 UTC"],
    );
}

#[tokio::test]
async fn lists_and_searches_hold_only_what_the_visitor_may_see() {
    let world = World::new().await;
    let serve = world.start("serve --profile-wait 0s");
    let vault = world.github.repository("acme/vault");
    vault.set_visibility("private");
    vault.grant("alice", "read");
    world.repo.grant("alice", "write");
    world.push(&world.repo, samples::before()).await;
    world.push(&vault, samples::after()).await;
    let job = world.repo.start_run("Invented").job("build");
    let invented = Run {
        run_id: 5,
        ..job.identity()
    };
    let invented = world.claim(invented, samples::after()).await;
    world.until(&invented, Standing::Refuted).await;

    let (anybody, alice) = (
        Guest::new(),
        Guest::new().sign_in(&world.github, "alice").await,
    );
    let auditor = Guest::with_token(&world.reader_token("vault --repository acme/vault"));
    let search = "/search?destination=collector.test";
    for (guest, listed, found) in [
        (&anybody, "acme/shop public", [false, false]),
        (&alice, "acme/shop acme/vault", [true, true]),
        (&auditor, "acme/shop public acme/vault", [false, true]),
    ] {
        assert_eq!(guest.get("/").await.part("ul", "repositories"), listed);
        let text = guest.get(search).await.text();
        assert_eq!(
            ["acme/shop", "acme/vault"].map(|name| text.contains(name)),
            found,
            "{text}"
        );
        let runs = guest.get("/repos/acme/shop").await.text();
        assert_has(&runs, &["build 4 destinations"]);
        assert_eq!(runs.contains("build refuted"), found[0], "{runs}");
        let history = guest
            .get("/repos/acme/shop/history?destination=collector.test")
            .await;
        assert_eq!(history.text().contains("Invented"), found[0]);
    }
    for route in [
        "/repos/acme/vault",
        "/repos/acme/vault/history?destination=a*",
        "/search?repo=acme/vault",
    ] {
        let (refused, missing) = (
            anybody.get(route).await,
            anybody.get(&route.replace("vault", "other")).await,
        );
        assert_eq!(
            (refused.status, refused.body.replace("vault", "other")),
            (404, missing.body)
        );
    }
    drop(serve);

    let _api = world.start("api --private-reports");
    assert_eq!(anybody.get("/").await.part("ul", "repositories"), "");
    assert_eq!(anybody.status("/repos/acme/shop").await, 404);
    let text = anybody.get("/search?program=node").await.text();
    assert_has(&text, &["Searched 0 jobs.", NOTHING]);
}

#[tokio::test]
async fn a_public_search_cannot_confirm_a_masked_name() {
    let world = World::new().await;
    let _serve = world.start(&format!("serve --mask-host corp.test,{INTERNAL_ADDRESS}"));
    let mut profile = samples::before();
    profile
        .associations
        .push(samples::contact(1, "ssh", "git.corp.test", 77, 4));
    world.push(&world.repo, profile).await;
    world.repo.grant("alice", "admin");
    let (anybody, member) = (
        Guest::new(),
        Guest::new().sign_in(&world.github, "alice").await,
    );
    let history = "/repos/acme/shop/history?destination=";
    let is_settled = async || {
        anybody
            .get("/search?program=a")
            .await
            .body
            .contains("No blind spot")
            .then_some(())
    };
    eventually("the profiler's first word", is_settled).await;
    for (route, real, absent) in [
        (format!("/search?destination={INTERNAL}"), "corp", "none"),
        ("/search?destination=*.corp.test".to_owned(), "corp", "none"),
        ("/search?destination=*.test".to_owned(), "*.test", "*.none"),
        (
            format!("/search?destination={INTERNAL_ADDRESS}"),
            ".200",
            ".201",
        ),
        (
            "/search?destination=198.51.100.192/28".to_owned(),
            ".192",
            ".208",
        ),
        (format!("{history}{INTERNAL}"), "corp", "none"),
        (format!("{history}{INTERNAL_ADDRESS}"), ".200", ".201"),
    ] {
        assert!(
            !member.get(&route).await.text().contains(NOTHING),
            "{route}"
        );
        let (guess, miss) = (
            anybody.get(&route).await,
            anybody.get(&route.replace(real, absent)).await,
        );
        assert_has(&guess.text(), &[NOTHING]);
        // The time up to which all is stored may move between the two.
        let timeless = |body: &str| {
            let (before, rest) = body.split_once("had delivered by ").unwrap();
            [before, rest.split_once("</time>").unwrap().1].concat()
        };
        assert_eq!(
            timeless(&guess.body).replace(real, absent),
            timeless(&miss.body),
            "{route}"
        );
    }
    assert_eq!(anybody.status(&format!("{history}*.test")).await, 400);
    // Found by something else, a masked host shows under its stand-in.
    for route in [
        "/search?program=ssh",
        "/search?destination=198.51.100.77",
        &format!("{history}198.51.100.77"),
    ] {
        let body = anybody.get(route).await.body;
        assert!(
            body.contains(".masked[.]invalid") && !body.contains("corp"),
            "{body}"
        );
    }
}

#[tokio::test]
async fn runs_are_paged_with_github_or_without() {
    let world = World::new().await;
    let serve = world.start("serve");
    world.push(&world.repo, samples::quiet()).await;
    drop(serve);
    let _api = world.host.start("api --data-dir data");
    let reader = Guest::with_token(&world.reader_token("all"));
    let known = world.repo.start_run("CI").job("build").identity();
    let unknown = Run {
        repository: "acme/offline".into(),
        ..Run::default()
    };
    for (run, claimed, expected) in [(known, 26, [25, 2]), (unknown, 101, [100, 1])] {
        for run_id in 1..=claimed {
            world
                .claim(
                    Run {
                        run_id,
                        ..run.clone()
                    },
                    samples::quiet(),
                )
                .await;
        }
        let route = format!("/repos/{}", run.repository);
        let first = reader.get(&route).await.body;
        let second = reader.get(&older(&first).unwrap()).await.body;
        assert_eq!(older(&second), None);
        assert_eq!(
            [first, second].map(|body| body.matches("class=\"run\"").count()),
            expected
        );
        assert_eq!(reader.status(&format!("{route}?before=x")).await, 400);
    }
}
