//! What a report and its JSON twin say.

use runprint_model::{json, v1::Run};

use super::{
    Guest, samples,
    world::{World, twin},
};
use crate::services::harness;

#[tokio::test]
async fn the_comments_link_leads_to_what_changed_and_to_the_whole_record() {
    let world = World::new().await;
    let _serve = world.start("serve");
    world.push(&world.repo, samples::before()).await;
    let bump = world.bump().await;
    assert!(bump.after.contains("&utm_source=github"));
    let comment = bump.pull.comments().remove(0).body.replace("&nbsp;", " ");
    assert!(comment.contains("+3 −1"), "{comment}");
    let guest = Guest::new();
    let page = guest.get(&bump.after).await;
    let changes = page.part("section", "changes");
    assert!(
        changes
            .starts_with("What changed +4 −1 Compared with 1 run of this job on the base branch"),
        "{changes}"
    );
    for said in [
        "collector[.]test added npm:left-pad@1.4.1 History Install dependencies Runner.Worker bash \
         node dash node 198.51.100.12 TCP 443 pid 4242 name from its own DNS lookup at 34s",
        "198.51.100.66 added npm:left-pad@1.4.1",
        "fallback.collector[.]test added only looked up",
        "postinstall added install script npm:left-pad@1.4.1",
        "fixtures.example[.]org removed History Test Runner.Worker bash curl 198.51.100.14",
    ] {
        assert!(changes.contains(said), "{said}\n{changes}");
    }
    let tree = page.part("section", "tree");
    for said in [
        "build · job systemd Runner.Listener Runner.Worker Check out node git git-remote-https git.example[.]org",
        "fallback.collector[.]test added only looked up",
        "results.example[.]org background",
    ] {
        assert!(tree.contains(said), "{said}\n{tree}");
    }
    assert!(page.body.contains("<li class=\"leaf\" hidden><div class=\"line\"><span class=\"what\" data-words><span class=\"host\">fixtures"));
    let jobs = "Jobs of this commit CI / build CI / lint CI / test-macos not recorded";
    assert_eq!(page.part("nav", "jobs"), jobs);
    assert!(
        page.part("section", "scripts")
            .ends_with("npm:left-pad@1.4.1 postinstall")
    );
    let run = format!("href=\"{}/acme/shop/actions/runs/", world.github.url());
    assert!(page.body.contains(&run));
    assert!(
        page.header("content-security-policy")
            .starts_with("default-src 'none'; ")
    );
    assert_eq!(page.header("cache-control"), "no-store");

    let answer = guest.get(&twin(&bump.after)).await;
    assert_eq!(answer.header("content-type"), "application/json");
    let [profile] = &json::read(answer.body.as_bytes()).unwrap()[..] else {
        panic!("{}", answer.body)
    };
    let stored = world.store.reviewed_profile(profile.id.parse().unwrap());
    assert!(bump.after.contains(&profile.id));
    assert_eq!(Some(profile), stored.await.unwrap().as_ref());

    let first = guest.get(&bump.before).await.part("section", "changes");
    assert!(first.contains("No change."), "{first}");
}

#[tokio::test]
async fn a_push_is_compared_with_the_runs_before_it_and_what_is_rare_says_how_rare() {
    let world = World::new().await;
    let _serve = world.start("serve");
    world.push(&world.repo, samples::before()).await;
    let first = world.push(&world.repo, samples::after()).await;
    let second = world.push(&world.repo, samples::after()).await;
    world.push(&world.repo, samples::before()).await;
    let third = world.push(&world.repo, samples::after()).await;
    let reader = Guest::with_token(&world.reader_token("all"));
    let changes = reader.get(&first).await.part("section", "changes");
    assert!(
        changes.contains("collector[.]test added npm:left-pad@1.4.1"),
        "{changes}"
    );
    let changes = reader.get(&second).await.part("section", "changes");
    assert!(
        changes.contains("not accepted") && !changes.contains("No change."),
        "{changes}"
    );
    for alert in world.judged_push(&world.repo, samples::before()).await {
        world.host.succeed(&format!(
            "alerts accept {} --data-dir data --reason ours",
            alert.id
        ));
    }
    let changes = reader.get(&second).await.part("section", "changes");
    assert!(changes.contains("No change."), "{changes}");
    let tree = reader.get(&third).await.part("section", "tree");
    assert!(tree.contains("in 2 of the last 4 runs"), "{tree}");
}

#[tokio::test]
async fn a_wrong_or_missing_selector_finds_nothing() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let first = world.push(&world.repo, samples::before()).await;
    let second = world.push(&world.repo, samples::after()).await;
    let ((run, own), (_, others)) = (
        first.split_once('?').unwrap(),
        second.split_once('?').unwrap(),
    );
    let reader = Guest::with_token(&world.reader_token("all"));
    assert_eq!(reader.status(&first).await, 200);
    let running = Run {
        run_id: 7,
        ..Run::default()
    };
    let agent = harness::AGENT.parse().unwrap();
    world
        .store
        .put_job(harness::id(9), &agent, &running)
        .await
        .unwrap();
    for route in [
        run.to_owned(),
        format!("{run}?profile="),
        format!("{run}?profile=%ff%00"),
        format!("{run}?{others}"),
        format!("{run}?{own}&{others}"),
        format!("{run}?{}", &own[..own.len() - 1]),
        format!("{run}0?{own}"),
        format!("/public/runs/%ff?{own}"),
        format!("/public/runs/?{own}"),
        format!("/public/runs/7?profile={}", harness::id(9)),
    ] {
        assert_eq!(reader.status(&route).await, 404, "{route}");
        let answer = reader.get(&twin(&route)).await;
        assert!(
            answer.status == 404 && answer.body.starts_with("{\"error\":"),
            "{route}"
        );
    }
}

#[tokio::test]
async fn only_a_whole_record_that_was_compared_says_no_change() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let changes = async |route: &str| Guest::new().get(route).await.part("section", "changes");
    world.push(&world.repo, samples::before()).await;
    let pull = world.repo.open_pull_request("docs");
    let same = world.review(&pull, samples::before()).await;
    assert!(changes(&same).await.contains("No change."));

    pull.push();
    let beside = pull.start_run("Docs");
    let new = world.record(beside.job("site"), samples::before()).await;
    beside.complete();
    let blind = world.review(&pull, samples::incomplete()).await;
    let said = changes(&blind).await;
    assert!(
        !said.contains("No change") && said.contains("This record is incomplete"),
        "{said}"
    );
    let gaps = Guest::new().get(&blind).await.part("section", "gaps");
    assert!(gaps.ends_with("because: 12 events were lost"), "{gaps}");
    assert!(
        changes(&new)
            .await
            .starts_with("What changed +4 −0 Nothing to compare with.")
    );

    world.review(&pull, samples::before()).await;
    let said = changes(&blind).await;
    assert!(
        !said.contains("No change") && said.contains("This record is incomplete"),
        "a later attempt does not make this one whole: {said}"
    );
    let id = same.split(['=', '&']).nth(1).unwrap();
    world
        .host
        .succeed(&format!("profile purge {id} --data-dir data"));
    let purged = Guest::new().get(&same).await.text();
    assert!(
        purged.contains("This record was purged.") && !purged.contains("example[.]org"),
        "{purged}"
    );
    let pushed = world.push(&world.repo, samples::before()).await;
    assert!(changes(&pushed).await.contains("No change. Compared with"));
}

#[tokio::test]
async fn a_tree_that_is_cut_says_so_and_the_filter_reaches_the_rest() {
    let world = World::new().await;
    let _api = world.start("api");
    let mut profile = samples::quiet();
    let contact = |n| samples::contact(0, "bash curl", &format!("h{n:05}.test"), 1, 5);
    profile.associations = (0..10_001).map(contact).collect();
    let report = world.claim(Run::default(), profile).await;
    let reader = Guest::with_token(&world.reader_token("all"));
    let tree = reader.get(&report).await.part("section", "tree");
    assert!(tree.contains("The tree ends after 10,000 rows") && tree.contains("h09999[.]test"));
    assert!(!tree.contains("h10000"));
    let found = reader
        .get(&format!("{report}&filter=CURL+h10000.test"))
        .await;
    let tree = found.part("section", "tree");
    assert!(
        tree.contains("1 of 10,001 rows") && tree.contains("h10000[.]test"),
        "{tree}"
    );
    assert_eq!(
        reader
            .status(&format!("{report}&filter={}", "a".repeat(501)))
            .await,
        400
    );
}

#[tokio::test]
async fn pages_are_compressed_unless_another_site_has_put_text_into_them() {
    let world = World::new().await;
    let _serve = world.start("serve");
    world.push(&world.repo, samples::before()).await;
    let url = format!("{}{}", super::world::SITE, world.bump().await.before);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    for (query, from, is_compressed) in [
        ("", "cross-site", true),
        (
            "&utm_source=github&utm_medium=pr_comment",
            "cross-site",
            true,
        ),
        ("&filter=curl", "same-origin", true),
        ("&filter=curl", "cross-site", false),
        ("&utm_source=guess", "cross-site", false),
    ] {
        let request = client
            .get(format!("{url}{query}"))
            .header("accept-encoding", "gzip");
        let body = request
            .header("sec-fetch-site", from)
            .send()
            .await
            .unwrap()
            .bytes()
            .await
            .unwrap();
        let page = if is_compressed {
            std::io::read_to_string(flate2::read::GzDecoder::new(&body[..]))
        } else {
            std::io::read_to_string(&body[..])
        };
        assert!(page.expect(query).contains("Every connection"), "{query}");
    }
}
