//! Sessions: how they begin, where they hold, and how they end.

use std::{fs, time::Duration};

use runprint_fake_github::{Fault, Limit};

use super::{
    Guest, samples,
    world::{SITE, World},
};
use crate::services::harness::{self, Host, eventually};

const OWN_PAGE: &[(&str, &str)] = &[("sec-fetch-site", "same-origin")];

async fn private_report(world: &World) -> String {
    world.repo.set_visibility("private");
    world.repo.grant("alice", "read");
    world.push(&world.repo, samples::after()).await
}

#[tokio::test]
async fn a_session_holds_on_every_replica_until_it_is_ended() {
    let world = World::new().await;
    let serve = world.start("serve");
    let _other = world.start("api --api-listen 127.0.0.1:7421 --web-listen 127.0.0.1:7422");
    let report = private_report(&world).await;
    world.github.browse_as("alice");
    let mut alice = Guest::new();
    let back = alice.visit_github(&report).await;
    alice.site = "http://127.0.0.1:7422".into();
    assert_eq!(alice.get(&back).await.header("location"), report);
    alice.site = SITE.into();
    assert_eq!(alice.status(&report).await, 200);

    let cookies = alice.cookies.borrow().clone();
    let [secret] = cookies.values().collect::<Vec<_>>()[..] else {
        panic!("{cookies:?}")
    };
    let files =
        ["store.db", "store.db-wal"].map(|name| world.host.folder.path().join("data").join(name));
    let stored = files.map(|file| fs::read(file).unwrap()).concat();
    let kept = String::from_utf8_lossy(&stored).into_owned() + serve.output().as_str();
    assert!(kept.contains("alice") && !kept.contains(secret) && !kept.contains("ghu_"));

    for from in [
        &[("sec-fetch-site", "cross-site")][..],
        &[("sec-fetch-site", "same-site"), ("origin", SITE)],
        &[("origin", "http://other.test")],
        &[("origin", "null")],
        &[],
    ] {
        assert_eq!(
            alice.post("/auth/sign-out", from, &[]).await.status,
            403,
            "{from:?}"
        );
    }
    assert_eq!(alice.status("/auth/sign-out").await, 405);
    let mut copy = alice.clone();
    copy.site = "http://127.0.0.1:7422".into();
    assert_eq!(copy.status(&report).await, 200);
    assert_eq!(
        alice
            .post("/auth/sign-out", &[("origin", SITE)], &[])
            .await
            .status,
        303
    );
    assert!(alice.cookies.borrow().is_empty());
    assert_eq!(copy.status(&report).await, 404);
}

#[tokio::test]
async fn a_return_from_github_counts_only_in_the_browser_that_left() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let (guest, other) = (Guest::new(), Guest::new());
    let declined = guest.get(&guest.visit_github("/").await).await;
    assert!(declined.status == 403 && declined.text().contains("did not authorise"));

    world.github.browse_as("alice");
    let back = guest.visit_github("//other.test/").await;
    assert_eq!(other.status(&back).await, 400);
    assert_eq!(other.status("/auth/callback?code=a&state=").await, 400);
    assert_eq!(guest.status(&format!("{back}x")).await, 400);
    let before = guest.clone();
    assert_eq!(guest.get(&back).await.header("location"), "/");
    assert_eq!(before.status(&back).await, 502);

    // Another browser's code fails on the verifier, even under the right state.
    let (theirs, own) = (guest.visit_github("/").await, other.visit_github("/").await);
    let (code, state) = (
        theirs.split_once('&').unwrap().0,
        own.split_once('&').unwrap().1,
    );
    assert_eq!(other.status(&format!("{code}&{state}")).await, 502);
    assert!(!other.cookies.borrow().contains_key("runprint-session"));
}

#[tokio::test]
async fn a_github_that_fails_or_hangs_costs_a_sign_in_only_another_try() {
    const WHO: &str = "users/get-authenticated";
    let world = World::new().await;
    let _serve = world.start("serve");
    let report = private_report(&world).await;
    world.github.browse_as("alice");
    let (guest, (release, held)) = (Guest::new(), std::sync::mpsc::channel::<()>());
    let is_offered_again = async || {
        let answer = guest.get(&guest.visit_github(&report).await).await;
        assert!(
            answer.status == 502 && answer.text().contains("did not confirm"),
            "{answer:?}"
        );
        assert!(
            answer
                .body
                .contains(&format!("name=\"next\" value=\"{report}\""))
        );
        assert!(!guest.cookies.borrow().contains_key("runprint-session"));
    };
    world.github.fail_next(
        WHO,
        Fault::Limited(Limit::Secondary, Duration::from_secs(2)),
    );
    is_offered_again().await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    world
        .github
        .before_next(WHO, move || assert!(held.recv().is_err()));
    is_offered_again().await;
    drop(release);
    assert_eq!(
        guest.get(&guest.visit_github(&report).await).await.status,
        303
    );
    assert_eq!(guest.status(&report).await, 200);
}

#[tokio::test]
async fn a_reader_token_begins_a_session_that_its_revocation_ends() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let report = private_report(&world).await;
    let token = world.reader_token("auditor --repository acme/*");
    let guest = Guest::new();
    let wrong = guest
        .post("/auth/sign-in", OWN_PAGE, &[("token", "wrong")])
        .await;
    assert!(wrong.status == 401 && wrong.text().contains("no reader token"));
    let form = [("token", &*format!(" {token}\n")), ("next", &report)];
    let answer = guest.post("/auth/sign-in", OWN_PAGE, &form).await;
    assert_eq!(answer.header("location"), report);
    assert!(!answer.header("set-cookie").contains(&token));
    assert_eq!(guest.status(&report).await, 200);
    world.host.succeed("token revoke auditor --data-dir data");
    let is_refused = async || (guest.status(&report).await == 404).then_some(());
    eventually("a refusal", is_refused).await;
}

#[tokio::test]
async fn behind_a_proxy_cookies_are_secure_and_links_keep_the_path() {
    let world = World::new().await;
    let _serve = world.start("serve --public-url https://ci.example.org/runprint/");
    let report = private_report(&world).await;
    world.github.browse_as("alice");
    let alice = Guest::at(&format!("{SITE}/runprint"));
    let answer = alice.get(&alice.visit_github(&report).await).await;
    assert_eq!(answer.header("location"), format!("/runprint{report}"));
    let cookie = answer.header("set-cookie");
    assert!(cookie.starts_with("__Host-runprint-session="), "{cookie}");
    assert!(cookie.ends_with("; Path=/; Max-Age=604800; HttpOnly; SameSite=Lax; Secure"));
    let page = alice.get(&report).await.body;
    let own_links: Vec<_> = page.split("=\"/").skip(1).collect();
    assert!(own_links.len() > 10 && own_links.iter().all(|link| link.starts_with("runprint/")));
    let mut stripped = alice.clone();
    stripped.site = SITE.into();
    assert_eq!(stripped.get(&report).await.body, page);
}

#[tokio::test]
async fn wrong_settings_are_refused_and_the_default_port_may_be_taken() {
    let host = Host::new();
    let app = "--github-token a --github-client-id a";
    for (flags, cure) in [
        (app, "go together"),
        (
            &format!("{app} --github-client-secret-file nowhere"),
            "cannot use --github-client-secret-file",
        ),
        (
            "--github-client-id a --github-client-secret-file token",
            "runprint github setup",
        ),
        ("--access-cache 2h", "at most 1h"),
        ("--web-listen 0.0.0.0:7412", "--allow-plaintext"),
        ("--web-listen 127.0.0.1:7411", "pages cannot listen"),
    ] {
        let output = host.run(&format!("api --data-dir data {flags}"));
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && error.contains(cure),
            "{flags}: {error}"
        );
    }
    let api = host.start("api --data-dir data --metrics-listen 127.0.0.1:7412");
    assert!(harness::terminate(api).await.contains("no page is served"));
}
