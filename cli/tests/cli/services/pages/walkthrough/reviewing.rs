//! A reviewer's words are never lost, and what has changed since they looked is plain to see.

use runprint_rig::browser::{Browser, Tab};
use serde_json::json;

use super::{story::*, tabs::*};
use crate::services::{
    harness::eventually,
    pages::{Guest, world::SITE},
};

async fn explained(flags: &str) -> Story {
    let story = Story::begin(flags).await;
    story.apply("developer", &story.for_head(FIRST));
    story.warm_up().await;
    story
}

fn type_in(tab: &Tab, editor: &str, text: &str) {
    tab.click(&format!("{editor} > summary"));
    tab.click(&format!("{editor} textarea"));
    tab.type_text(text);
}

/// Of the threads that are open to view.
fn comments(tab: &Tab) -> String {
    each(
        tab,
        "article .prose",
        "e.textContent.trim() + (e.parentElement.matches('.draft') ? '?' : '.')",
    )
}

fn is_in_view(tab: &Tab, selector: &str) -> bool {
    let is_on_top = "e.contains(document.elementFromPoint(...[e.getBoundingClientRect()].flatMap(b => [b.x + b.width / 2, b.y + b.height / 2])))";
    each(tab, selector, is_on_top) == "true"
}

fn reload(tab: &Tab) {
    tab.loading(|| drop(tab.call("Page.reload", &json!({}))));
}

#[tokio::test]
async fn nothing_that_is_typed_is_lost_with_scripts_or_without() {
    let (story, browser) = (explained("").await, Browser::start());
    for (login, has_scripts, block) in [("rita", true, "#b-ack"), ("sam", false, "#b-fsync")] {
        let tab = signed_in(&browser, &story, login);
        tab.set_scripts(has_scripts);
        open(&tab, "");
        write(&tab, &format!("{block} .editor.comment"), "Old");
        type_in(&tab, &format!("{block} .editor.edit"), " and new");
        tab.follow("#submit");
        assert!(
            comments(&tab).ends_with("Old and new."),
            "{}",
            comments(&tab)
        );

        type_in(&tab, &format!("{block} .editor.reply"), "Fine now");
        tab.follow(&format!("{block} .resolve button"));
        story
            .check(THREADS, "success", "No unresolved thread")
            .await;
        tab.click(&format!("{block} .thread > summary"));
        assert_eq!(comments(&tab), "Old and new. Fine now.");

        // A reply reopens.
        write(&tab, &format!("{block} .editor.reply"), "Not fixed");
        tab.follow("#submit");
        story.check(THREADS, "failure", "1 unresolved thread").await;
        assert_eq!(comments(&tab), "Old and new. Fine now. Not fixed.");
        tab.follow(&format!("{block} .resolve button"));
    }

    let rita = signed_in(&browser, &story, "rita");
    type_in(&rita, "#b-metrics .editor.comment", "Typed meanwhile");
    story.apply(
        "developer",
        &story.for_head(
            &FIRST
                .replace("id: metrics", "id: other")
                .replace(", metrics]", "]"),
        ),
    );
    reload(&rita);
    assert_eq!(
        each(&rita, ".unsaved textarea", "e.value"),
        "Typed meanwhile"
    );
    rita.follow(".unsaved button");
    assert_eq!(
        (&*comments(&rita), rita.count(".unsaved")),
        ("Typed meanwhile?", 0)
    );

    // Both requests of a double click arrive.
    type_in(&rita, "#unaccounted .editor.comment", "Once");
    let first =
        rita.eval("new URLSearchParams(new FormData(document.querySelector('.pane'))).toString()");
    let guest = Guest::new().sign_in(&story.world.github, "rita").await;
    let fields: Vec<_> = url::form_urlencoded::parse(first.as_str().unwrap().as_bytes()).collect();
    let mut fields: Vec<_> = fields
        .iter()
        .map(|(name, text)| (&**name, &**text))
        .collect();
    fields.push(("action", "save comment unaccounted"));
    assert_eq!(
        guest.post(PAGE, &[("origin", SITE)], &fields).await.status,
        303
    );
    rita.follow("#unaccounted .editor.comment button");
    assert_eq!(comments(&rita), "Once? Typed meanwhile?");
    assert_eq!(rita.problems(), [""; 0]);
}

#[tokio::test]
async fn a_comment_just_after_the_merge_is_refused_and_given_back() {
    let (mut story, browser) = (explained("").await, Browser::start());
    // With no commenter, nothing but the page can hear of the merge.
    story.service.stop(nix::sys::signal::Signal::SIGTERM);
    story.service = story.world.start("api");
    story.warm_up().await;
    let rita = signed_in(&browser, &story, "rita");
    write(&rita, "#b-fsync .editor.comment", "A draft");
    type_in(&rita, "#b-ack .editor.comment", "Too late");
    story.pull.merge();
    rita.follow("#submit");
    assert_has(&rita.text("main"), &["frozen"]);
    assert_eq!(each(&rita, ".unsaved", "e.value"), "Too late");
    open(&rita, "");
    assert_eq!((rita.count("#frozen"), &*comments(&rita)), (1, "A draft?"));
    assert!(!Guest::new().get(PAGE).await.body.contains("A draft"));
}

#[tokio::test]
async fn a_webhook_freezes_it() {
    let story =
        explained("--webhook-secret-file token --sweep-interval 1h --poll-interval 1h").await;
    story.build(&[]).await;
    story.check(THREADS, "success", "has explained").await;
    let github = &story.world.github;
    github.subscribe_app(&["pull_request"]);
    github.send_webhooks(
        "http://127.0.0.1:7413/github/webhook",
        crate::services::harness::TOKEN,
    );
    story.pull.merge();
    let is_frozen = async || {
        Guest::new()
            .get(PAGE)
            .await
            .body
            .contains("id=\"frozen\"")
            .then_some(())
    };
    eventually("the freeze", is_frozen).await;
}

#[tokio::test]
async fn a_marked_block_shows_its_news_and_a_new_revision_is_plain_to_see() {
    let (story, browser) = (explained("").await, Browser::start());
    let (rita, author) = (
        signed_in(&browser, &story, "rita"),
        signed_in(&browser, &story, "developer"),
    );
    let news = || {
        reload(&rita);
        each(
            &rita,
            ".block > .fold > summary .news",
            "e.closest('.block').id + ' ' + e.textContent",
        )
    };
    write(&rita, "#b-ack .editor.comment", "Why?");
    rita.follow("#submit");
    for block in ["ack", "fsync", "metrics"] {
        rita.follow(&format!("#b-{block} .mark button"));
    }
    assert_eq!(news(), "");
    assert_eq!(
        rita.text("[for=progress]"),
        "3 of 3 blocks and 0 of 3 unaccounted files reviewed"
    );
    assert_eq!(
        rita.eval("document.querySelector('progress').position"),
        0.5
    );

    open(&author, "");
    type_in(&author, "#b-ack .editor.reply", "Because\nof this");
    author.follow("#b-ack .resolve button");
    let reworded = FIRST.replace(
        "Append fsyncs before it returns",
        "'`append` may fsync'\n        unproven: [It may not]",
    );
    story.apply("developer", &story.for_head(&reworded));
    assert_eq!(news(), "b-ack new reply b-fsync new words");
    assert_eq!(
        (rita.count("#outline .news"), rita.count("article br")),
        (2, 1)
    );
    assert_eq!(
        (rita.text("#b-fsync h2 code"), rita.count("#b-fsync .gaps")),
        ("append".into(), 1)
    );
    rita.screenshot("walkthrough-news");
    rita.follow("#b-ack .seen");
    rita.follow("#b-fsync .mark button");
    assert_eq!(news(), "");

    let first = story.pull.head();
    story
        .git
        .edit("src/journal.ts", "file.sync()", "file.datasync()");
    story.git.commit("Sync less");
    story.git.push(&story.pull);
    story.apply("developer", &story.for_head(&reworded));
    reload(&rita);
    assert_eq!(
        states(&rita, ".block"),
        "ack:reviewed fsync:partial metrics:reviewed"
    );
    assert_eq!(rita.count("#outdated"), 0);
    open(&rita, &format!("?revision={first}#b-metrics"));
    assert!(is_in_view(&rita, "#outdated"));
    assert_has(&rita.text("[for=progress]"), &["of an earlier revision"]);

    story.pull.close();
    eventually("the notice", async || {
        open(&rita, "");
        (rita.count("#closed") == 1).then_some(())
    })
    .await;
}

#[tokio::test]
async fn keys_act_on_the_block_in_view_and_focus_stays_clear_of_the_bar() {
    let (story, browser) = (explained("").await, Browser::start());
    let rita = signed_in(&browser, &story, "rita");
    rita.set_viewport(1440, 400);
    let scroll_to = |id| {
        rita.eval(&format!(
            "document.getElementById('{id}').scrollIntoView(); scrollBy(0, 40)"
        ))
    };
    assert_eq!(keys(&rita, "j"), "b-ack");
    scroll_to("b-fsync");
    assert_eq!(keys(&rita, "p"), "b-fsync");
    scroll_to("b-ack");
    assert_eq!(keys(&rita, "j"), "b-fsync");
    scroll_to("b-metrics");
    rita.loading(|| rita.press("r"));
    assert_eq!(
        states(&rita, ".block"),
        "ack:unreviewed fsync:unreviewed metrics:reviewed"
    );

    write(&rita, "#b-ack .editor.comment", "A draft");
    rita.eval("scrollTo(0, 0); document.querySelector('#summary a').focus()");
    for _ in 0..25 {
        rita.press("Tab");
        let is_under = "(([own, bar]) => own.top > bar.top - 8 && own.height < 100)([':focus', '.drafts'].map(s => document.querySelector(s).getBoundingClientRect()))";
        assert!(
            rita.count(".drafts :focus") == 1 || rita.eval(is_under) == false,
            "{}",
            rita.text(":focus")
        );
    }
}
