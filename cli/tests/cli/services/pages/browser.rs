//! The pages in Chromium. Set `RUNPRINT_TEST_SCREENSHOTS` to a folder to see them.

use runprint_rig::browser::{Browser, Tab};

use super::{
    samples,
    world::{SITE, World},
};

const FOCUSED: &str = ":focus";

/// No violation of the policy, no exception, and no request to anybody else.
fn assert_contained(tab: &Tab) {
    assert_eq!(tab.problems(), [""; 0]);
    let requests = tab.requests();
    assert!(requests.iter().any(|url| url.contains("/assets/shell.css")));
    let foreign: Vec<_> = requests
        .iter()
        .filter(|url| !url.starts_with(SITE))
        .collect();
    assert_eq!(foreign, [""; 0]);
}

pub fn assert_fits_a_phone(tab: &Tab) {
    tab.set_viewport(360, 740);
    assert_eq!(
        tab.eval("document.documentElement.scrollWidth"),
        360,
        "{}",
        tab.url()
    );
}

pub fn hosts(tab: &Tab) -> String {
    let all = "[...document.querySelectorAll('.leaf .host')]";
    let shown = tab.eval(&format!(
        "{all}.filter(e => e.checkVisibility()).map(e => e.textContent).join(' ')"
    ));
    shown.as_str().unwrap().to_owned()
}

fn check_looks(tab: &Tab) {
    let background = || tab.eval("getComputedStyle(document.body).backgroundColor");
    assert_eq!(tab.text("h2"), "What changed +4 −1");
    assert_eq!(
        (
            tab.count(".timeline .span"),
            tab.count(".timeline circle.added")
        ),
        (4, 2)
    );
    // The job took 94 s, and the first added contact was at 34 s.
    let place = "{ const [dot, all] = ['circle.added', '.timeline'].map(s => document.querySelector(s).getBoundingClientRect());
        Math.round((dot.x + dot.width / 2 - all.x) / all.width * 94) }";
    assert_eq!(tab.eval(place), 34);
    assert_eq!(background(), "rgb(247, 248, 250)");
    tab.screenshot("report-light");
    tab.set_dark(true);
    assert_eq!(background(), "rgb(15, 18, 24)");
    tab.screenshot("report-dark");
    tab.set_dark(false);
    assert_fits_a_phone(tab);
    tab.screenshot("report-phone");
    tab.set_viewport(1200, 800);
}

fn check_keyboard(tab: &Tab) {
    tab.press("Tab");
    assert_eq!(tab.text(FOCUSED), "Skip to content");
    tab.press("Enter");
    tab.press("Tab");
    assert_eq!(tab.text(FOCUSED), "Pull request #1");
    tab.press("/");
    tab.type_text("left-pad");
    assert_eq!(
        (tab.count(".leaf"), &*tab.text("#shown")),
        (3, "3 of 7 rows")
    );
    tab.press("Escape");
    assert_eq!((tab.count(".leaf"), &*tab.text("#shown")), (7, "7 rows"));
    for _ in 0..3 {
        tab.press("Tab");
    }
    assert_eq!(tab.text(FOCUSED), "Check out node git git-remote-https");
    tab.press("Enter");
    assert_eq!(tab.count(".leaf"), 6);
}

fn check_other_pages(tab: &Tab, report: &str) {
    let look = |name: &str, heading: &str| {
        assert_eq!(tab.text("h1"), heading);
        tab.screenshot(name);
        assert_fits_a_phone(tab);
        tab.screenshot(&format!("{name}-phone"));
        tab.set_viewport(1200, 800);
    };
    tab.goto(report);
    tab.follow(".change.removed .history");
    look("history", "History of fixtures.example[.]org");
    tab.follow(".brand");
    look("home", "Repositories");
    tab.follow("#repositories a");
    look("runs", "Runs");
    tab.click(".quick [type=search]");
    tab.type_text("*.test");
    tab.loading(|| tab.press("Enter"));
    look("search", "Search");
    assert_eq!(tab.count("#sightings > li"), 3);
}

#[tokio::test]
async fn a_report_is_read_by_eye_and_keyboard_with_scripts_or_without() {
    let world = World::new().await;
    let _serve = world.start("serve --access-cache 1h");
    world.push(&world.repo, samples::before()).await;
    let report = format!("{SITE}{}", world.bump().await.after);
    let browser = Browser::start();
    let (tab, plain) = (browser.tab(), browser.tab());
    tab.goto(&report);
    check_looks(&tab);
    check_keyboard(&tab);

    plain.set_scripts(false);
    for (filter, expected) in [
        (
            "COLLECTOR.test",
            "collector[.]test fallback.collector[.]test",
        ),
        ("collector[.]test 443", "collector[.]test"),
        ("8443", "198.51.100.66"),
        ("git-remote out", "git.example[.]org"),
        ("history", ""),
    ] {
        tab.press("/");
        tab.type_text(filter);
        assert_eq!(hosts(&tab), expected);
        tab.click("h1");
        plain.goto(&report);
        plain.click("#filter");
        plain.type_text(filter);
        assert_eq!(plain.count(".leaf"), 7);
        plain.loading(|| plain.press("Enter"));
        assert_eq!(hosts(&plain), expected);
    }
    check_other_pages(&plain, &report);
    tab.follow("#jobs li:nth-child(2) a");
    assert_eq!(tab.text("h1"), "CI / lint");
    tab.screenshot("report-quiet");
    assert_contained(&tab);
    assert_contained(&plain);
}

#[tokio::test]
async fn a_jobs_text_stays_text() {
    let world = World::new().await;
    let _serve = world.start("serve --access-cache 1h");
    let pull = world.repo.open_pull_request("bump");
    world.review(&pull, samples::before()).await;
    pull.push();
    let beside = pull.start_run("Other");
    world
        .record(beside.job(samples::HOSTILE), samples::quiet())
        .await;
    beside.complete();
    let report = world.review(&pull, samples::hostile()).await;
    let browser = Browser::start();
    let tab = browser.tab();
    let assert_inert = |name: &str| {
        tab.set_viewport(1200, 800);
        tab.screenshot(name);
        assert!(
            tab.text("main").contains("<script>window.ran=1</script>"),
            "{name}"
        );
        assert_eq!(
            tab.eval("document.querySelectorAll('body script, main img').length"),
            0
        );
        let hidden = r"/[\0-\x1f\u202a-\u202e]/.test(document.documentElement.textContent)";
        assert_eq!(tab.eval(hidden), false, "{name}");
        let away = "[...document.links].filter(a => !a.hostname.startsWith('127.0.0.')).length";
        assert_eq!(tab.eval(away), 0);
        assert_eq!(tab.count("a .host"), 0);
        assert_fits_a_phone(&tab);
    };
    tab.goto(&format!("{SITE}{report}"));
    assert!(tab.text("#gaps").contains(r"\u{202e}gpj.exe\u{1b}[2J\n"));
    assert_inert("hostile");
    tab.follow("#jobs li:last-child a");
    assert_inert("hostile-name");
    tab.follow(".crumb");
    assert_inert("hostile-runs");
    tab.goto(&format!("{SITE}/search?program=WWW*"));
    assert_inert("hostile-search");
    assert_contained(&tab);

    // The checks above can fail: the browser does report what the policy forbids.
    tab.eval("document.body.insertAdjacentHTML('beforeend', '<p style=\"color: red\">')");
    assert!(tab.problems().concat().contains("Content Security Policy"));
}

#[tokio::test]
async fn a_private_report_is_reached_by_signing_in_with_github() {
    let world = World::new().await;
    let _serve = world.start("serve --access-cache 1h");
    world.repo.set_visibility("private");
    world.repo.grant("alice", "read");
    let report = format!(
        "{SITE}{}",
        world.push(&world.repo, samples::incomplete()).await
    );
    let browser = Browser::start();
    for (login, heading) in [("bob", "Not found"), ("alice", "CI / build")] {
        let tab = browser.tab();
        world.github.browse_as(login);
        tab.goto(&report);
        assert_eq!(tab.text("h1"), "Not found");
        tab.follow("main .button");
        tab.screenshot("sign-in");
        tab.follow("#with-github");
        assert_eq!(
            [tab.url(), tab.text("#who"), tab.text("h1")],
            [&report, login, heading]
        );
        assert_eq!(tab.eval("document.cookie"), "");
        tab.screenshot("report-incomplete");
        assert_fits_a_phone(&tab);
        tab.follow("#sign-out");
        tab.goto(&report);
        assert_eq!(
            (tab.text("h1"), tab.count("#sign-in")),
            ("Not found".into(), 1)
        );
        assert_eq!(tab.problems(), [""; 0]);
    }
}
