//! Runs of one commit compare equal, whatever their pids, addresses, temporary names and timing.

use std::collections::BTreeSet;

use runprint_diff::Aliases;
use runprint_model::v1::Profile;
use runprint_policy::{Evidence, Outcome, Policy, Verdict};
use runprint_rig::registry::{NPM_HOST, PYTHON_HOST};
use runprint_sensor_tests::{
    Bench, Describe, bench,
    corpus::{TOOLS, try_out},
    head_of,
};
use serde_json::json;

const REPEATS: usize = 20;

fn outcome(profile: &Profile, base: &Profile) -> Outcome {
    let evidence = Evidence::of(&head_of(profile, Some(base)), &Aliases::default());
    Verdict::new(evidence, &Policy::default()).outcome
}

/// `script` installs from `registry` a package whose script reaches download.test.
fn repeats_are_quiet(bench: &Bench, registry: &str, script: &str) {
    for last in 100..107 {
        bench
            .dns
            .host(registry, &format!("198.51.100.{last}"))
            .rotate(registry);
    }
    let script = format!("export HOME=$PWD; {script}");
    let install = |round: usize, script: &str| {
        let edge = format!("edge-{round}.cdn.test");
        bench
            .dns
            .host(&edge, &format!("198.51.100.{}", 150 + round))
            .alias("download.test", &edge);
        bench.job(&[("Install", script)])
    };
    let first = install(0, &script);
    assert!(
        first
            .workload()
            .iter()
            .any(|line| line.contains("] -> TCP download.test=")),
        "{:?}",
        first.workload()
    );
    let mut addresses = BTreeSet::new();
    for round in 1..=REPEATS {
        let again = install(round, &script);
        let comment = again.comment(Some(&first));
        assert!(
            comment.contains("no change since") && !comment.contains("```diff"),
            "{comment}"
        );
        assert_eq!(outcome(&again, &first), Outcome::Pass);
        addresses.extend(
            again
                .associations
                .into_iter()
                .map(|found| found.remote_address),
        );
    }
    assert!(
        addresses.len() > REPEATS + 3,
        "the addresses did rotate: {addresses:?}"
    );

    let changed = install(0, &format!("{script}; curl -s https://{registry}/"));
    let comment = changed.comment(Some(&first));
    let added: Vec<_> = comment
        .lines()
        .filter(|line| line.starts_with('+'))
        .collect();
    assert!(
        added.len() == 1 && added[0].ends_with(&registry.replace('.', "[.]")),
        "{comment}"
    );
    assert_eq!(outcome(&changed, &first), Outcome::Hold);
}

#[test]
fn npm_installs_differ_only_when_a_new_process_reaches_a_known_host() {
    let bench = bench!();
    let fetch =
        r#"node -e "require('https').get('https://download.test/', reply => reply.resume())""#;
    bench.publish_npm(
        &json!({ "name": "binary", "version": "1.0.0", "scripts": { "install": fetch } }),
        &[],
    );
    repeats_are_quiet(
        &bench,
        NPM_HOST,
        "echo {} >package.json; npm install binary",
    );
}

#[test]
fn pip_installs_differ_only_when_a_new_process_reaches_a_known_host() {
    let bench = bench!();
    bench.publish_python(
        "binary",
        "1.0",
        "import urllib.request as web; web.urlopen('http://download.test/')",
    );
    repeats_are_quiet(
        &bench,
        PYTHON_HOST,
        "python3 -m pip install --target site binary",
    );
}

/// The quick part of `make quiet`.
#[test]
fn ordinary_work_is_quiet_and_complete_and_a_planted_host_is_one_finding() {
    if !runprint_rig::can_load_probes() {
        return;
    }
    for tool in TOOLS.iter().filter(|tool| tool.is_quick) {
        let tally = std::thread::spawn(move || try_out(tool, 3)).join().unwrap();
        assert!(tally.is_as_it_should_be(), "{}: {tally:?}", tool.name);
    }
}
