//! An author and a reviewer in Chromium, over three revisions. Set `RUNPRINT_TEST_SCREENSHOTS`
//! to a folder to see what they see.

use std::fs;

use runprint_rig::browser::{Browser, Tab};

use super::{story::*, tabs::*};
use crate::services::{harness::eventually, pages::samples::HOSTILE};

fn visible_code(tab: &Tab, block: &str) -> String {
    each(
        tab,
        &format!("#b-{block} .diff .add"),
        "e.lastChild.textContent.trim()",
    )
}

#[tokio::test]
async fn two_people_review_three_revisions_and_the_record_outlives_the_branch() {
    let story = Story::begin("").await;
    story.apply("developer", &story.for_head(FIRST));
    story.warm_up().await;
    let browser = Browser::start();
    let (rita, author) = (
        signed_in(&browser, &story, "rita"),
        signed_in(&browser, &story, "developer"),
    );
    let first = story.pull.head();
    read_the_first_revision(&story, &rita).await;
    discuss_it(&story, &rita, &author).await;
    read_only_what_changed(&story, &rita, &author).await;
    keep_it_through_a_rebase(&story, &rita, &author).await;

    story.pull.merge();
    fs::remove_dir_all(story.git.path().join(".git")).unwrap();
    eventually("the freeze", async || {
        let pull = story
            .world
            .store
            .explained_pull(&story.repo_id(), 1)
            .await
            .unwrap()?;
        pull.merged_head
    })
    .await;
    rita.follow("#b-durable .mark button");
    assert_has(&rita.text("main"), &["frozen"]);
    open(&rita, "");
    assert_eq!(
        (rita.count("#frozen"), rita.count("main form button")),
        (1, 0)
    );
    let visitor = browser.tab();
    visitor.set_scripts(false);
    visitor.set_viewport(1440, 900);
    open(&visitor, &format!("?revision={first:.7}"));
    assert_has(&visitor.text("#outdated"), &["What was merged is"]);
    assert_has(
        &visible_code(&visitor, "fsync"),
        &["await this.file.sync();"],
    );
    assert_has(&visitor.text("#b-fsync .proof[open]"), &["disk.cutPower()"]);
    assert_eq!(
        each(&visitor, ".standing", "e.textContent"),
        "recorded not recorded"
    );
    visitor.screenshot("walkthrough-merged");
    assert_eq!(author.problems(), [""; 0]);
}

async fn read_the_first_revision(story: &Story, rita: &Tab<'_>) {
    assert_eq!(each(rita, ".standing", "e.textContent"), "pending pending");
    assert_has(&rita.text("#caveat"), &["not finished"]);
    story.build(&[METRICS, COLLECTOR]).await;
    story
        .check(
            GATE,
            "failure",
            "which no block of the walkthrough explains",
        )
        .await;
    open(rita, "");
    assert_eq!(
        states(rita, ".block"),
        "ack:unreviewed fsync:unreviewed metrics:unreviewed"
    );
    assert_eq!(
        each(rita, "#b-ack .tags .badge", "e.textContent + ','"),
        "critical path, scrutinize, risk: high,"
    );
    assert_eq!(
        each(rita, ".standing", "e.textContent"),
        "recorded not recorded"
    );
    assert_has(&rita.text("#b-ack .gaps"), &["The 503 path never runs"]);
    assert_has(
        &rita.text("#b-ack .proof[open]"),
        &["export async function handle"],
    );
    assert_has(&rita.text("#b-fsync .proof[open]"), &["disk.cutPower()"]);
    assert_has(
        &rita.text("#unaccounted"),
        &[
            "1 added chain and 3 hunks",
            "collector[.]test",
            "npm:left-pad@2.0.0",
            "src/util.ts → src/parse.ts",
            "binary",
        ],
    );
    // A page that runs out of time has no colours.
    eventually("colours", async || {
        open(rita, "");
        (rita.count("#b-ack .add .k") > 0).then_some(())
    })
    .await;
    let colour = |selector: &str| {
        rita.eval(&format!(
            "getComputedStyle(document.querySelector('#b-ack .add {selector}')).color"
        ))
    };
    assert_ne!(colour(".k"), colour("td:last-child"));
    rita.screenshot("walkthrough-first");

    assert_eq!(keys(rita, "j p p"), "b-ack");
    rita.wait_for("document.querySelector('#b-ack .proof[open] img')?.naturalWidth === 1");
    assert_eq!(keys(rita, "j j k"), "b-fsync");
    assert_eq!(each(rita, "#outline [aria-current]", "e.hash"), "#b-fsync");
    assert_eq!(keys(rita, "o"), "b-fsync");
    assert_eq!(visible_code(rita, "fsync"), "");
    keys(rita, "o ?");
    assert_has(&each(rita, "#keys", "e.textContent"), &["Next proof"]);
    keys(rita, "Escape");
    rita.loading(|| rita.press("r"));
    assert_eq!(visible_code(rita, "fsync"), "");
    assert_eq!(keys(rita, "n"), "b-metrics");
    rita.loading(|| rita.press("r"));
    rita.follow("#b-ack .mark button");
    assert_eq!(
        states(rita, ".block"),
        "ack:reviewed fsync:reviewed metrics:reviewed"
    );
    rita.follow("#view-files");
    assert_eq!(
        states(rita, ".file"),
        "0:unreviewed 1:reviewed 2:reviewed 3:unreviewed 4:partial 5:reviewed"
    );
    rita.screenshot("walkthrough-files");
    rita.follow("#f-4 .mark button");
    rita.follow("#view-blocks");
    assert_eq!(
        states(rita, ".file"),
        "0:unreviewed 3:unreviewed 4:reviewed"
    );
}

async fn discuss_it(story: &Story, rita: &Tab<'_>, author: &Tab<'_>) {
    // One button saves all that is typed.
    assert_eq!(keys(rita, "u c"), "unaccounted");
    rita.type_text("Why does `left-pad` reach a collector?");
    rita.click("#b-ack summary");
    write(rita, "#b-ack .editor.comment", "Can a test fill the disk?");
    assert_eq!(each(rita, "textarea", "e.value"), "");
    assert_eq!(rita.text("#submit"), "Submit 2 drafts");
    rita.screenshot("walkthrough-drafts");

    open(author, "");
    assert_eq!(author.count(".thread"), 0);
    assert_eq!(
        states(author, ".block"),
        "ack:unreviewed fsync:unreviewed metrics:unreviewed"
    );
    story
        .check(THREADS, "success", "No unresolved thread")
        .await;
    rita.follow("#submit");
    let check = story
        .check(THREADS, "failure", "2 unresolved threads")
        .await;
    author.goto(&check.details_url);
    write(
        author,
        "#unaccounted .editor.reply",
        "The looser range let a new release in. I will pin it.",
    );
    author.follow("#submit");
    open(rita, "");
    assert_has(
        &each(rita, ".comment .prose", "e.textContent"),
        &["Can a test fill the disk?", "I will pin it."],
    );
}

async fn read_only_what_changed(story: &Story, rita: &Tab<'_>, author: &Tab<'_>) {
    story.git.edit("package.json", "^1.4.0", "1.4.0");
    story.git.edit(
        "test/journal.test.ts",
        "});\n  await disk",
        "});\n  await disk.fill();\n  await disk",
    );
    story.git.commit("Pin left-pad, and fill the disk");
    story.git.push(&story.pull);
    story.build(&[METRICS]).await;
    story.check(THREADS, "failure", "has no walkthrough").await;
    story
        .check(GATE, "failure", "this commit has no walkthrough")
        .await;
    open(rita, "");
    assert_has(&rita.text("#outdated"), &["which has no walkthrough"]);

    let scaffold = story.print("developer", "1");
    assert_has(
        &scaffold,
        &["CHANGED: test/journal.test.ts#1", "CHANGED: package.json#1"],
    );
    story.apply(
        "developer",
        &scaffold.replace("layout: top-down", "layout: bottom-up"),
    );
    open(rita, "");
    assert_eq!(
        states(rita, ".block"),
        "fsync:partial ack:reviewed metrics:unreviewed"
    );
    assert_eq!(
        each(rita, "#outline ol a", "e.hash"),
        "#b-ack #b-fsync #b-metrics"
    );
    let code = visible_code(rita, "fsync");
    assert!(
        code.contains("disk.fill()") && !code.contains("file.sync()"),
        "{code}"
    );
    assert_has(
        &each(rita, "#b-ack .thread", "e.textContent"),
        &["opened on", "Can a test fill"],
    );
    rita.set_dark(true);
    rita.screenshot("walkthrough-second-dark");
    rita.set_dark(false);

    open(author, "");
    author.follow("#b-metrics .mark button");
    author.follow("#unaccounted .resolve button");
    story.check(THREADS, "failure", "1 unresolved thread").await;
    story
        .check(GATE, "failure", "no reviewer has marked it")
        .await;
    rita.follow("#b-fsync .mark button");
    rita.follow("#b-metrics .mark button");
    story.check(GATE, "success", "marked by rita").await;
}

/// The base branch moves every line of the server, and the author merges two blocks into one.
async fn keep_it_through_a_rebase(story: &Story, rita: &Tab<'_>, author: &Tab<'_>) {
    let git = &story.git;
    git.git(&["switch", "main"]);
    git.edit(
        "src/server.ts",
        "    chunks.push(chunk);\n",
        &"    chunks.push(chunk);\n".repeat(9),
    );
    git.commit("Move on");
    git.git(&["switch", "durable-acks"]);
    git.git(&["rebase", "main"]);
    git.push(&story.pull);
    story.build(&[METRICS]).await;
    let third = "summary: Acks are durable.\nconfidence: medium\nlayout: sandwich\n\
        synthesis: A client that has an ack may forget the event.\nblocks:\n\
        - {id: durable, claim: Acks survive a crash, attention: scrutinize, risk: high,\n   \
           covers: [src/journal.ts, src/server.ts#2, test/journal.test.ts], children: [\n   \
           {id: wait, claim: The wait is measured, attention: skim, risk: low, covers: package.json,\n    \
            proofs: [runtime: metrics.example.org]}]}\n";
    story.apply("developer", &story.for_head(third));
    story.check(GATE, "success", "marked by rita").await;
    open(rita, "");
    assert_eq!(states(rita, ".block"), "wait:reviewed durable:reviewed");
    assert_eq!(
        each(rita, ".pane > section", "e.id"),
        "summary b-wait b-durable synthesis unaccounted"
    );
    assert_eq!(rita.count(".revisions a"), 3);
    rita.screenshot("walkthrough-third");
    story.check(THREADS, "failure", "1 unresolved thread").await;
    rita.follow("#b-durable .resolve button");
    story
        .check(THREADS, "success", "No unresolved thread")
        .await;

    author.set_viewport(360, 740);
    open(author, "");
    assert_eq!(author.eval("document.documentElement.scrollWidth"), 360);
    author.screenshot("walkthrough-phone");
    assert_eq!(rita.problems(), [""; 0]);
}

#[tokio::test]
async fn anybodys_text_stays_text() {
    let story = Story::begin("").await;
    let name = "<img src=x onerror='window.ran=1'>\"#1 é.txt";
    story
        .git
        .write(name, format!("{HOSTILE}\n{}\n", "W".repeat(3000)));
    story.git.edit(
        "src/journal.ts",
        "import",
        &format!("try {{}} // {HOSTILE}\nimport"),
    );
    story.git.commit("Add odd text");
    story.git.push(&story.pull);
    story.build(&[(HOSTILE, HOSTILE)]).await;
    let text = serde_json::json!(format!(
        "{HOSTILE}\n\n[a](javascript:window.ran=1) ![b](http://198.51.100.9/p.png) {}",
        "W".repeat(80)
    ));
    let name = serde_json::json!(name);
    story.apply("developer", &story.for_head(&format!(
        "summary: {text}\nconfidence: low\nblocks:\n- {{id: x, claim: {text}, detail: {text}, attention: skim, risk: low, \
         unproven: {text}, covers: {name}, proofs: [{{code: {name}, caption: {text}}}, note: {text}, command: {text}]}}"
    )));
    story.warm_up().await;
    let browser = Browser::start();
    let rita = signed_in(&browser, &story, "rita");
    write(
        &rita,
        "#b-x .editor.comment",
        &format!("</textarea>{}", text.as_str().unwrap()),
    );
    assert_eq!(
        rita.count("main :is(script, img, svg, a[href^='javascript' i], a[href*='evil'])"),
        0
    );
    assert!(rita.eval("window.ran").is_null());
    assert!(!rita.text("main").contains('\u{202e}'));
    assert_has(
        &rita.text("#b-x .diff"),
        &["<script>window.ran=1</script>", "\\u{202e}"],
    );
    assert_has(
        &rita.text("#b-x .excerpt"),
        &["<script>window.ran=1</script>"],
    );
    assert!(
        rita.requests()
            .iter()
            .all(|url| !url.contains("198.51.100.9"))
    );
    assert_eq!(rita.problems(), [""; 0]);
    rita.screenshot("walkthrough-odd-text");
    rita.set_viewport(360, 740);
    assert_eq!(rita.eval("document.documentElement.scrollWidth"), 360);
}
