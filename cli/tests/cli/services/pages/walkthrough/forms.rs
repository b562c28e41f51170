//! Who may do what on the page, and what the public sees of it.

use std::fs;

use super::story::*;
use crate::services::pages::{Guest, samples::INTERNAL};

const OWN: &[(&str, &str)] = &[("sec-fetch-site", "same-origin")];

/// What follows `start`, up to a quote.
fn after(body: &str, start: &str) -> String {
    let (_, rest) = body
        .split_once(start)
        .unwrap_or_else(|| panic!("no {start} in {body}"));
    rest.split('"').next().unwrap().to_owned()
}

async fn seal(guest: &Guest, target: &str) -> String {
    after(
        &guest.get(PAGE).await.body,
        &format!("value=\"mark {target} "),
    )
}

async fn mark(guest: &Guest, target: &str, seal: &str) -> u16 {
    let action = format!("mark {target} {seal}");
    guest.post(PAGE, OWN, &[("action", &action)]).await.status
}

async fn signed_in(story: &Story, login: &str) -> Guest {
    Guest::new().sign_in(&story.world.github, login).await
}

#[tokio::test]
async fn only_a_writers_mark_on_what_they_were_shown_opens_the_gate() {
    let story = Story::begin("").await;
    story.world.repo.grant("developer", "write");
    story.apply("developer", &story.for_head(FIRST));
    story.warm_up().await;
    let rita = signed_in(&story, "rita").await;
    let while_pending = seal(&rita, "b-metrics").await;
    story.build(&[METRICS]).await;
    story
        .check(GATE, "failure", "no reviewer has marked it")
        .await;
    assert_eq!(mark(&rita, "b-metrics", &while_pending).await, 400);

    let seal = seal(&rita, "b-metrics").await;
    for login in ["developer", "stranger"] {
        assert_eq!(
            mark(&signed_in(&story, login).await, "b-metrics", &seal).await,
            303
        );
    }
    assert_eq!(mark(&Guest::new(), "b-metrics", &seal).await, 401);
    let reader = Guest::with_token(&story.world.reader_token("bot"));
    assert_eq!(
        (
            reader.status(PAGE).await,
            mark(&reader, "b-metrics", &seal).await
        ),
        (200, 403)
    );
    let form = [("action", &*format!("mark b-metrics {seal}"))];
    for from in [
        &[("sec-fetch-site", "cross-site")][..],
        &[("origin", "https://other.test")],
        &[],
    ] {
        assert_eq!(rita.post(PAGE, from, &form).await.status, 403, "{from:?}");
    }
    assert!(!rita.get(PAGE).await.body.contains("accepted by"));

    fs::write(story.world.host.folder.path().join("policy.toml"), POLICY).unwrap();
    let line = format!(
        "gate --repo acme/shop --pr 1 --head {} --policy policy.toml",
        story.pull.head()
    );
    let gate = || story.world.host.run(&line).status.code();
    assert_eq!(gate(), Some(1));
    assert_eq!(mark(&rita, "b-metrics", &seal).await, 303);
    story.check(GATE, "success", "marked by rita").await;
    assert_eq!(gate(), Some(0));

    // As if the pull request had been explained against another base branch.
    let (database, repo) = (&story.world.store, story.repo_id());
    let explained = database.explained_pull(&repo, 1).await.unwrap().unwrap();
    let mut earlier = database
        .walkthrough(&explained, None)
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        std::mem::replace(&mut earlier.base_ref, "other".into()),
        "main"
    );
    database
        .put_walkthrough(&repo, 1, &earlier, Vec::new())
        .await
        .unwrap();
    story.check(GATE, "failure", "has no walkthrough").await;
    assert_eq!(gate(), Some(1));
    assert_has(&rita.get(PAGE).await.text(), &["base branch has changed"]);
    assert_has(&story.print("rita", "show 1"), &["base branch has changed"]);

    // Whoever applies the explanation is its author.
    story.apply("rita", &story.for_head(FIRST));
    story
        .check(GATE, "failure", "no reviewer has marked it")
        .await;
    assert_eq!(gate(), Some(1));

    // Nor does a mark on one's own words count once another has applied them again.
    let unmark = [("action", "unmark b-metrics")];
    assert_eq!(rita.post(PAGE, OWN, &unmark).await.status, 303);
    assert_eq!(mark(&rita, "b-metrics", &seal).await, 303);
    story.apply("developer", &story.for_head(FIRST));
    assert_eq!(gate(), Some(1));
}

#[tokio::test]
async fn a_thread_is_its_people_s_and_an_attachment_cannot_run() {
    let story = Story::begin("").await;
    assert_has(
        &Guest::new().get(PAGE).await.text(),
        &["No walkthrough yet"],
    );
    fs::write(
        story.world.host.folder.path().join("latency.png"),
        "<script>alert(1)</script>",
    )
    .unwrap();
    story.apply("developer", &story.for_head(FIRST));
    story.warm_up().await;
    let (sam, tom) = (
        signed_in(&story, "sam").await,
        signed_in(&story, "tom").await,
    );
    let post =
        async |guest: &Guest, form: &[(&str, &str)]| guest.post(PAGE, OWN, form).await.status;
    let comment = |body| [("action", "save comment b-gone"), ("comment b-gone", body)];
    let long = "a".repeat(20_001);
    assert_eq!(post(&sam, &comment(" \r\n")).await, 303);
    let refused = sam.post(PAGE, OWN, &comment(&long)).await;
    assert!(refused.status == 400 && refused.body.contains(&long));
    assert!(!sam.get(PAGE).await.body.contains("draft:"));
    assert_eq!(
        post(&sam, &comment("Typed before the block went")).await,
        303
    );
    assert_eq!(post(&tom, &[("action", "discard 1")]).await, 400);
    assert_eq!(post(&sam, &[("action", "submit")]).await, 303);
    assert_has(
        &tom.get(PAGE).await.text(),
        &["Other threads", "Typed before the block went"],
    );
    assert_eq!(post(&tom, &[("action", "resolve 1")]).await, 403);
    assert_eq!(post(&sam, &[("action", "resolve 1")]).await, 303);

    let digest = after(&tom.get(PAGE).await.body, "/attachments/");
    let route = format!("{PAGE}/attachments/{digest}");
    let file = Guest::new().get(&route).await;
    assert_eq!(
        (&*file.body, file.header("content-type")),
        ("<script>alert(1)</script>", "text/plain; charset=utf-8")
    );
    assert_eq!(file.header("x-content-type-options"), "nosniff");
    assert!(
        file.header("content-security-policy")
            .starts_with("sandbox;")
    );
    for wrong in [
        format!("{PAGE}/attachments/%00"),
        format!("{PAGE}?revision=%00"),
        PAGE.replace("/1/", "/x/"),
    ] {
        assert_eq!(tom.status(&wrong).await, 404, "{wrong}");
    }

    story.world.repo.set_visibility("private");
    assert_eq!(
        (tom.status(PAGE).await, tom.status(&route).await),
        (404, 404)
    );
    assert_eq!(post(&sam, &[("action", "reopen 1")]).await, 404);
    assert_eq!(signed_in(&story, "rita").await.status(&route).await, 200);
}

#[tokio::test]
async fn the_public_sees_no_masked_host_and_an_outside_author_can_still_cite_it() {
    let story = Story::begin("--mask-host corp.test").await;
    story.build(&[("vault.corp.test", "metrics-client")]).await;
    let scaffold = story.print("developer", "1");
    assert!(!scaffold.contains("corp"), "{scaffold}");
    let proof = scaffold
        .lines()
        .find(|line| line.contains("package: npm:metrics-client"))
        .unwrap();
    let citing = |proof: &str| {
        let old = "- runtime: {destination: metrics.example.org, package: metrics-client}";
        story
            .for_head(FIRST)
            .replace(old, proof.trim_start_matches(['#', ' ']))
    };
    for guess in ["vault.corp.test", "wrong.corp.test"] {
        let error = refusal(
            story.explain(
                "developer",
                "apply 1",
                citing(&format!("- runtime: {guess}")),
            ),
            1,
        );
        assert_has(&error, &["names a masked host"]);
    }
    assert_has(
        &story.apply("developer", &citing(proof)),
        &["0 added chains"],
    );
    assert_has(
        &story.print("rita", "show 1"),
        &["[recorded] Runner.Worker → bash → node → dash → node → vault.corp.test"],
    );

    let chatty = citing("- runtime: vault.corp.test")
        .replace(
            "- id: metrics\n    claim: The wait",
            "- claim: Via vault.corp.test the wait",
        )
        .replace(", metrics]", "]")
        .replace("ci.example.org", INTERNAL)
        .replace("npm test", "curl vault.corp.test; npm test");
    story.apply("rita", &chatty);
    story.warm_up().await;
    let rita = signed_in(&story, "rita").await;
    let target = after(&rita.get(PAGE).await.body, "<section id=\"b-via");
    let editor = format!("comment b-via{target}");
    rita.post(
        PAGE,
        OWN,
        &[("action", "submit"), (&editor, "Is vault.corp.test up?")],
    )
    .await;
    assert_has(
        &rita.get(PAGE).await.body,
        &["vault.corp[.]test", "Is vault.corp.test up?"],
    );
    let check = story
        .check(GATE, "failure", "no reviewer has marked it")
        .await;
    for public in [
        Guest::new().get(PAGE).await.body,
        story.print("developer", "1"),
        story.print("anyone", "show 1"),
        story.print("anyone", "show 1 --json"),
        check.summary,
    ] {
        assert!(
            public.contains("masked") && !public.contains("corp"),
            "{public}"
        );
    }
}

#[tokio::test]
async fn a_full_page_offers_no_mark_on_what_it_leaves_out() {
    let story = Story::begin("").await;
    story.git.write("wide.txt", "a".repeat(100_000));
    story.git.commit("Add one long line");
    story.git.push(&story.pull);
    let blocks: Vec<_> = (0..200)
        .map(|id| {
            format!("  - {{id: w{id}, claim: Wide, attention: skim, risk: low, covers: wide.txt}}")
        })
        .collect();
    let yaml = format!(
        "summary: Wide\nconfidence: high\nblocks:\n{}\n",
        blocks.join("\n")
    );
    story.apply("developer", &story.for_head(&yaml));
    story.warm_up().await;
    let page = signed_in(&story, "rita").await.get(PAGE).await.body;
    assert!(page.len() < 10 << 20, "{}", page.len());
    let can_mark = |id| page.contains(&format!("value=\"mark {id} "));
    assert_eq!(["b-w0", "b-w199"].map(can_mark), [true, false]);
}
