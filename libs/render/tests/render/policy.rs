//! What a rule allows, what a bad policy is told, and what is suggested.

use insta::assert_snapshot;
use runprint_policy::{Detail, Outcome, Policy, suggest_policy};

use crate::build::*;

/// Whether the rule lets the line through the gate on a comment, and on full profiles.
fn allows(rule: &str, lines: &[&str]) -> [bool; 2] {
    let (now, rules) = (
        leg(job("test", lines), &["linux"]),
        format!("[[allow]]\n{rule}"),
    );
    let verdicts = [
        gate_comment(&comment([first(&now)]), &rules),
        gate_profiles(&now, &[], &rules),
    ];
    verdicts.map(|verdict| verdict.outcome == Outcome::Pass)
}

#[test]
fn each_condition_narrows_a_rule() {
    let (both, neither, profiles_only) = ([true; 2], [false; 2], [false, true]);
    for (condition, expected) in [
        ("reason = 'why'", both),
        ("workflow = 'CI'", both),
        ("workflow = 'ci.yml'", profiles_only),
        ("workflow = 'Release'", neither),
        ("job = 'test'", both),
        ("job = ['lint', 'test (linux)']", both),
        ("job = 'test (arm)'", neither),
        ("step = 'Inst*'", both),
        ("step = 'Build'", neither),
        ("process = 'node'", both),
        ("process = 'n?d*'", both),
        ("process = 'nod'", neither),
        ("process = 'dash'", neither),
        ("package = 'left-pad'", profiles_only),
        ("package = 'npm:left-*'", profiles_only),
        ("package = 'pypi:left-pad'", neither),
        ("port = [80, 443]", profiles_only),
        ("port = 80", neither),
        ("job = 'test'\nprocess = 'curl'", neither),
    ] {
        let rule = format!("destination = '**.EVIL.test'\n{condition}");
        assert_eq!(allows(&rule, &[POSTINSTALL]), expected, "{condition}");
    }
    assert_eq!(allows("destination = 'evil.test'", &[POSTINSTALL]), neither);
    assert_eq!(
        allows("destination = '**'\npackage = '*'", &[REGISTRY]),
        neither
    );
}

#[test]
fn a_step_that_the_comment_does_not_prove_meets_no_rule() {
    let lines = ["Install: bash > a.test", "container > a.test"];
    assert_eq!(
        allows("destination = 'a.test'\nstep = 'Install'", &lines),
        [false; 2]
    );
}

#[test]
fn a_claimed_name_never_satisfies_a_rule_for_the_address() {
    let forged = ["curl > 198.51.100.9 !git.example.org"];
    for (destination, expected) in [
        ("'git.example.org'", false),
        ("'**'", false),
        ("'198.51.100.0/24'", false),
        ("['git.example.org', '198.51.100.8']", false),
        ("['git.example.org', '198.51.100.0/24']", true),
        ("['git.example.org', '::ffff:198.51.100.9']", true),
    ] {
        let rule = format!("destination = {destination}");
        assert_eq!(allows(&rule, &forged), [expected; 2], "{destination}");
    }
    let claims_an_address = ["curl > 198.51.100.9 !198.51.100.8"];
    assert_eq!(
        allows("destination = '198.51.100.8'", &claims_an_address),
        [false; 2]
    );
}

#[test]
fn no_wildcard_allows_instance_metadata() {
    let line = ["curl > meta.example.org @169.254.169.254"];
    assert_eq!(allows("destination = '*.example.org'", &line), [false; 2]);
    assert_eq!(allows("destination = 'meta.example.org'", &line), [true; 2]);
}

#[test]
fn a_policy_is_read_however_it_was_saved() {
    let saved =
        "\u{feff}[[allow]]\r\njob = 'test'\r\ndestinations = [ 'Collect.Evil[.]Test.' ]\r\n";
    assert_eq!(
        gate_profiles(&bumped(), &[&usual()], saved).outcome,
        Outcome::Pass
    );
}

#[test]
fn a_bad_policy_is_refused_with_its_place_and_cause() {
    let refusals = [
        "[[allow]]\njob = 'test'",
        "[[allow]]\ndestination = 'a.test'\njobs = 'test'",
        "[[alow]]\ndestination = 'a.test'",
        "[allow]\ndestination = 'a.test'",
        "[[allow]]\ndestination = 'https://a.test'",
        "[[allow]]\ndestination = '198.51.100.*'",
        "[[allow]]\ndestination = []",
        "[[allow]]\ndestination = 7",
        "[[allow]]\ndestination = a.test",
        "[[allow]]\ndestination = 'a.test'\nstep = ''",
        "[[allow]]\ndestination = 'a.test'\nport = 70000",
        &"#".repeat((16 << 20) + 1),
    ]
    .map(|text| Policy::parse(text.as_bytes()).unwrap_err().to_string());
    assert_snapshot!(refusals.join("\n"));
}

#[test]
fn the_suggestion_allows_the_next_run_and_no_new_process() {
    let run = |hash: &str, account: u8| {
        let build = format!("cargo build-{hash} > files.example.org +sys");
        let cache = format!("node > productionresultssa{account}.blob.core.windows.net");
        let forged = "curl > 198.51.100.9 !git.example.org";
        job(
            "test",
            &[
                REGISTRY,
                RESOLVER,
                &build,
                &cache,
                forged,
                "sh > probe.test lookup",
            ],
        )
    };
    let (trusted, next) = ([run("1a2b3c4d5e6f7a8b", 3)], run("9f8e7d6c5b4a3210", 12));
    let suggest = |detail| suggest_policy(&trusted, detail, &options().aliases);
    assert_snapshot!(suggest(Detail::Package));

    let rules = suggest(Detail::Process);
    assert_eq!(
        gate_comment(&comment([first(&next)]), &rules).outcome,
        Outcome::Pass
    );
    assert_eq!(
        gate_profiles(&next, &[], &suggest(Detail::Package)).outcome,
        Outcome::Pass
    );
    let child = job("test", &["bash node wget > registry.example.org"]);
    assert_eq!(gate_profiles(&child, &[], &rules).outcome, Outcome::Hold);
}
