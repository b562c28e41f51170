//! An investigator in Chromium: from a search to every job behind it, and into each report.

use runprint_model::v1::Profile;
use runprint_rig::{
    browser::{Browser, Tab},
    pki::Authority,
};
use serde_json::json;

use super::{
    browser::hosts,
    guest::Guest,
    samples,
    world::{SITE, World, twin},
};

fn with(mut profile: Profile, host: &str) -> Profile {
    profile
        .associations
        .push(samples::contact(3, "bash curl", host, 90, 50));
    profile
}

fn retype(tab: &Tab, field: &str, text: &str) {
    tab.eval(&format!("document.querySelector('{field}').select()"));
    tab.type_text(text);
}

#[tokio::test]
async fn every_job_behind_a_search_can_be_reached() {
    let world = World::new().await;
    let _serve = world.start("serve --access-cache 1h");
    let mut reports = Vec::new();
    for _ in 0..3 {
        reports.insert(0, world.push(&world.repo, samples::after()).await);
    }
    world
        .push(
            &world.repo,
            with(with(samples::before(), "collector.test"), "odd\u{1b}.test"),
        )
        .await;
    let browser = Browser::start();
    let tab = browser.tab();
    let jobs =
        || tab.eval("[...document.querySelectorAll('#jobs a')].map(a => a.pathname + a.search)");
    for destination in ["collector.test", "*.collector.test:443", ""] {
        tab.goto(&format!(
            "{SITE}/search?destination={destination}&package=left-pad"
        ));
        assert_eq!(tab.text("#sightings a.when"), "3 jobs");
        tab.follow("#sightings a.when");
        assert_eq!(jobs(), json!(reports), "{destination}");
    }
    assert!(
        tab.text("#coverage")
            .contains("only if it ran an install script")
    );
    tab.screenshot("history-of-a-package");
    retype(&tab, "#destination", "collector.test");
    retype(&tab, "#package", " ");
    tab.loading(|| tab.press("Enter"));
    assert_eq!(tab.count("#jobs a"), 4);

    tab.goto(&format!("{SITE}/search?destination=*.test&program=curl"));
    tab.follow("#sightings li:last-child a.when");
    assert_eq!(tab.text("h1"), r"History of odd\x1b[.]test");
    assert_eq!(
        (tab.text("#sightings .host"), tab.count("#jobs a")),
        (r"odd\x1b[.]test".into(), 1)
    );

    for (typed, problem) in [("shop", "OWNER/NAME"), ("acme/shpo", "No job of it")] {
        tab.goto(&format!("{SITE}/search?destination=collector.test"));
        retype(&tab, "#repo", typed);
        tab.loading(|| tab.press("Enter"));
        assert!(tab.text("#repo + #problem").contains(problem));
        assert_eq!(
            tab.eval("document.querySelector('#destination').value"),
            "collector.test"
        );
    }
}

#[tokio::test]
async fn the_filters_box_rows_and_address_agree() {
    let world = World::new().await;
    let _serve = world.start("serve --access-cache 1h");
    let padded = |profile| with(profile, "padded.example.org");
    world.push(&world.repo, padded(samples::before())).await;
    let mut blind = padded(samples::after());
    blind.capture = samples::incomplete().capture;
    let report = world
        .review(&world.repo.open_pull_request("bump"), blind)
        .await;
    let report = format!("{SITE}{report}");
    let browser = Browser::start();
    let (tab, plain) = (browser.tab(), browser.tab());
    plain.set_scripts(false);
    tab.goto(&format!("{report}&filter=nothing#tree"));
    assert_eq!(
        (&*tab.text("#shown"), tab.count(".filter #may-lack")),
        ("0 of 8 rows", 1)
    );
    tab.screenshot("report-filtered");

    let added = "198.51.100.66 collector[.]test fallback.collector[.]test";
    for (filter, expected) in [
        ("left-pad 443", "collector[.]test"),
        ("removed", "fixtures.example[.]org"),
        ("fixtures", ""),
        ("added", added),
    ] {
        let sorted = |tab| {
            let shown = hosts(tab);
            let mut names: Vec<_> = shown.split(' ').collect();
            names.sort_unstable();
            names.join(" ")
        };
        retype(&tab, "#filter", filter);
        assert_eq!(sorted(&tab), expected);
        plain.goto(&tab.url().replace("#tree", ""));
        assert_eq!(
            (sorted(&plain), plain.text("#shown")),
            (expected.into(), tab.text("#shown"))
        );
    }
    let state = || {
        (
            tab.eval("document.querySelector('#filter').value"),
            tab.count(".leaf"),
        )
    };
    tab.loading(|| drop(tab.call("Page.reload", &json!({}))));
    assert_eq!(state(), (json!("added"), 3));
    tab.follow(".leaf:not([hidden]) .history");
    tab.eval("history.back()");
    tab.wait_for("document.querySelector('#filter')?.value === 'added' && document.readyState === 'complete'");
    assert_eq!(state(), (json!("added"), 3));

    // Signing in comes back to the filter and the place.
    world.github.browse_as("alice");
    let place = tab.url();
    tab.follow("#sign-in");
    tab.follow("#with-github");
    assert_eq!((tab.url(), tab.text("#who")), (place, "alice".into()));
    tab.click("#filter");
    tab.press("Escape");
    assert_eq!(
        (state(), tab.url().contains("filter")),
        ((json!(""), 8), false)
    );
    tab.set_viewport(320, 640);
    assert_eq!(tab.eval("document.documentElement.scrollWidth"), 320);
    assert_eq!(tab.problems(), [""; 0]);
}

#[tokio::test]
async fn a_change_has_its_history_its_json_and_its_line_in_the_list() {
    let world = World::new().await;
    let _serve = world.start("serve --access-cache 1h");
    world.push(&world.repo, samples::before()).await;
    let many = (0..10).fold(samples::before(), |it, n| with(it, &format!("h{n}.test")));
    let report = world
        .review(&world.repo.open_pull_request("bump"), many)
        .await;
    let repo = world
        .store
        .latest_repository_named("acme/shop")
        .await
        .unwrap()
        .unwrap();
    let head = world.store.pull(&repo, 1).await.unwrap().unwrap().head;
    let jobs = world
        .store
        .review(&repo, 1, &head)
        .await
        .unwrap()
        .unwrap()
        .jobs;
    assert!(
        jobs.len() == 3
            && jobs
                .iter()
                .all(|it| it.started_at.and(it.completed_at).is_some())
    );

    let twin = Guest::new().get(&twin(&report)).await.body;
    let comparison = &twin.parse::<serde_json::Value>().unwrap()["comparison"];
    assert_eq!(comparison["added"][9]["activity"]["destination"], "h9.test");
    assert_eq!(
        (&comparison["conclusive"], &comparison["base"]["identity"]),
        (&json!(true), &json!("IDENTITY_CONFIRMED"))
    );

    let browser = Browser::start();
    let tab = browser.tab();
    tab.goto(&format!("{SITE}{report}"));
    tab.click("#changes details summary");
    assert_eq!(tab.count("#changes .seen"), 10);
    tab.follow(".crumb");
    let run = report.split(['/', '?']).nth(3).unwrap();
    assert_eq!(
        [tab.text("#runs h2"), tab.text("#runs .delta")],
        [format!("CI run {run}"), "+10 −0".into()]
    );

    for _ in 0..24 {
        world.push(&world.repo, samples::quiet()).await;
    }
    tab.follow(".crumb");
    let first = (tab.text("#runs h2"), tab.count("#newer"));
    tab.follow("#older");
    assert_eq!((tab.count(".run"), tab.count("#older")), (1, 0));
    tab.follow("#newer");
    assert_eq!(((tab.text("#runs h2"), 0), tab.count("#newer")), (first, 0));
}

#[tokio::test]
async fn the_pages_work_behind_https_under_a_path() {
    const BASE: &str = "https://127.0.0.1:7412/runprint";
    let world = World::new().await;
    Authority::new("CA")
        .issue(&["127.0.0.1"])
        .write(&world.host.folder.path().join("site"));
    let flags = format!("--tls-cert-file site.pem --tls-key-file site.key --public-url {BASE}");
    let _serve = world.start(&format!("serve --access-cache 1h {flags}"));
    world.repo.set_visibility("private");
    world.repo.grant("alice", "read");
    let report = format!(
        "{BASE}{}#tree",
        world.push(&world.repo, samples::after()).await
    );
    world.github.browse_as("alice");
    let browser = Browser::start();
    let tab = browser.tab();
    tab.call(
        "Security.setIgnoreCertificateErrors",
        &json!({"ignore": true}),
    );
    tab.goto(&report);
    tab.follow("main .button");
    tab.follow("#with-github");
    assert_eq!([tab.url(), tab.text("h1")], [&report, "CI / build"]);
    retype(&tab, "#filter", "8443");
    assert_eq!(hosts(&tab), "198.51.100.66");
    for (link, heading) in [
        (".leaf:not([hidden]) .history", "History of 198.51.100.66"),
        (".criteria button", "History of 198.51.100.66"),
        (".heading .button", "Search"),
        (".crumb, .brand", "Repositories"),
        ("#sign-out", "Repositories"),
    ] {
        tab.follow(link);
        assert!(
            tab.url().starts_with(BASE) && tab.text("h1") == heading,
            "{}",
            tab.url()
        );
    }
    assert_eq!((tab.count("#sign-in"), tab.problems()), (1, Vec::new()));
}

#[tokio::test]
async fn a_credential_leads_from_a_report_to_its_history_and_is_found_by_every_search() {
    use runprint_model::v1::{Access, AccessKind, AccessWay};
    let world = World::new().await;
    let _serve = world.start("serve --access-cache 1h");
    let watched = |mut profile: Profile| {
        profile.capture.as_mut().unwrap().sensors = (1..=5).collect();
        profile
    };
    world.push(&world.repo, samples::before()).await;
    world.push(&world.repo, watched(samples::before())).await;
    let mut theft = watched(samples::after());
    theft.accesses.push(Access {
        kind: AccessKind::Credential.into(),
        lineage: theft.install_scripts[0].lineage.clone(),
        name: "aws".into(),
        path: "/home/ci/.aws/credentials".into(),
        way: AccessWay::Tried.into(),
        ..Access::default()
    });
    let report = world.push(&world.repo, theft).await;

    let browser = Browser::start();
    let tab = browser.tab();
    tab.goto(&format!("{SITE}{report}"));
    assert!(tab.text("#changes").contains("/home/ci/.aws/credentials"));
    tab.screenshot("report-of-a-theft");
    tab.follow("#changes a.history[href*='read=aws']");
    assert_eq!(tab.count("#jobs a"), 1);
    assert!(tab.text("#sightings").contains("npm:left-pad@1.4.1"));
    assert!(
        tab.text("#coverage")
            .contains("did not watch what this search is for")
    );
    tab.screenshot("history-of-a-credential");

    let found = world.host.succeed("search --read aws --package left-pad");
    assert!(
        found.contains("1 result for a read of the credential aws")
            && found.contains("did not watch"),
        "{found}"
    );
    assert!(
        world
            .host
            .succeed("search --wrote *")
            .starts_with("No searched job")
    );
    let typo = world.host.run("search --read awss");
    assert!(
        !typo.status.success() && String::from_utf8_lossy(&typo.stderr).contains("is none of aws,")
    );
}
