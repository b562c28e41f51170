//! What makes a delta, and what does not.

use std::collections::BTreeSet;

use runprint_diff::Aliases;
use runprint_model::{
    confirmation::summarize,
    v1::{ActivityKind, GapKind, JobResult, NameSource, Profile},
};
use runprint_policy::Outcome;
use runprint_render::{Options, stated::Mark};

use crate::build::*;

fn marked(now: &Profile, before: &Profile, options: &Options) -> Vec<String> {
    let facts = parse(&render(&head([compared(now, before)]), options));
    let leaves = facts.jobs[0].tree.leaves.iter();
    let marked = leaves.filter(|leaf| leaf.mark != Mark::Plain).map(|leaf| {
        let sign = if leaf.mark == Mark::Added { '+' } else { '-' };
        format!("{sign}{} > {}", leaf.path[1..].join(" "), leaf.destination)
    });
    let marked: Vec<_> = marked.collect();

    // The Query service must tell of the same contacts.
    let data = compared(now, before).comparison(&options.aliases, summarize);
    for (sign, differences) in [('+', data.added), ('-', data.removed)] {
        let activities = differences.into_iter().filter_map(|it| it.activity);
        let contacts = activities.filter(|it| it.kind() != ActivityKind::LookedUp);
        let lines = marked.iter().filter(|line| line.starts_with(sign));
        let hosts = lines.map(|line| line.rsplit(' ').next().unwrap().to_owned());
        let contacts: BTreeSet<_> = contacts.map(|it| it.destination).collect();
        assert_eq!(contacts, hosts.collect());
    }
    marked
}

fn delta(now: &[&str], before: &[&str]) -> Vec<String> {
    marked(&job("test", now), &job("test", before), &options())
}

#[test]
fn two_runs_of_one_commit_give_no_delta_in_the_comment_or_the_gate() {
    let run = |n: u32, lines: &[&str]| {
        let mut profile = job("test", lines);
        profile.ended_at.as_mut().unwrap().seconds += i64::from(n);
        for association in &mut profile.associations {
            association.lineage.as_mut().unwrap().pid += n;
            association.first_contact_at = profile.ended_at;
        }
        let cname = name(&format!("edge-{n}.cdn.test"), NameSource::ProcessLookup);
        profile.associations[0].remote_names.push(cname);
        profile
    };
    let one = run(
        1,
        &[
            "3. Install: bash node > registry.example.org @198.51.100.1",
            "Build: cargo build_script_build-1a2b3c4d5e6f7a8b > files.example.org",
            "Build: bash tmp.Ab3dE9xYz0 helper20481 > files.example.org",
            "Cache: node > productionresultssa3.blob.core.windows.net",
            "Proxy: node > 127.0.0.1 :41002 !files.example.org",
            "/systemd agent > 198.51.100.20 substrate",
        ],
    );
    let other = run(
        2,
        &[
            "4. Install: bash node > REGISTRY.example.org. @198.51.100.2",
            "4. Install: bash node > registry.example.org @2001:db8::2",
            "Proxy: node > ::1 :39877 !files.example.org",
            "Cache: node > productionresultssa17.blob.core.windows.net",
            "Build: bash tmp.qqqqqqqqqq helper977310 > files.example.org",
            "Build: cargo build_script_build-9f8e7d6c5b4a3210 > files.example.org",
            "/systemd agent > 198.51.100.21 substrate",
        ],
    );
    for (now, before) in [(&one, &other), (&other, &one)] {
        assert!(parse(&comment([compared(now, before)])).jobs[0].unchanged);
        assert_eq!(gate_profiles(now, &[before], "").outcome, Outcome::Pass);
    }
}

#[test]
fn a_new_process_reaching_a_known_host_shows() {
    let child = "Install: bash node curl > registry.example.org";
    assert_eq!(
        delta(&[REGISTRY, child], &[REGISTRY]),
        ["+bash node curl > registry.example.org"]
    );
}

#[test]
fn rotating_hosts_are_quiet_and_another_tenant_is_not() {
    let options = Options {
        aliases: Aliases::new(&["store{0-9}.blob.test"]).unwrap(),
        ..options()
    };
    let before = job("test", &["node > store3.blob.test"]);
    let now = job(
        "test",
        &["node > store7.blob.test", "node > thief.blob.test"],
    );
    assert_eq!(marked(&now, &before, &options), ["+node > thief.blob.test"]);

    let github = |n| format!("node > productionresultssa{n}.blob.core.windows.net");
    assert_eq!(
        delta(&[&github(3), &github(20)], &[&github(3)]),
        [format!("+{}", github(20))]
    );
}

#[test]
fn an_alias_does_not_join_the_tenants_of_a_shared_suffix_below_it() {
    let options = Options {
        aliases: Aliases::new(&["**.amazonaws.com"]).unwrap(),
        ..options()
    };
    let ours = "node > acme.s3.amazonaws.com";
    let thief = "node > thief.s3.amazonaws.com";
    let before = job("test", &[ours, "node > sts.amazonaws.com"]);
    let now = job("test", &[ours, thief, "node > iam.amazonaws.com"]);
    assert_eq!(marked(&now, &before, &options), [format!("+{thief}")]);
}

#[test]
fn a_forged_name_does_not_pass_for_a_known_host() {
    let forged = "Install: bash node > 198.51.100.66 !registry.example.org";
    assert_eq!(
        delta(&[forged], &[REGISTRY]),
        ["+bash node > 198.51.100.66"]
    );
    let fronted = "Install: bash node > registry.example.org !evil.test";
    assert_eq!(delta(&[fronted], &[REGISTRY]), ["+bash node > evil.test"]);
}

#[test]
fn a_known_name_that_now_leads_to_instance_metadata_shows() {
    let now = job("test", &["node > a.test @::ffff:169.254.169.254"]);
    let body = comment([compared(&now, &job("test", &["node > a.test"]))]);
    assert!(
        body.contains("+    ├─ → a[.]test (instance metadata)\n"),
        "{body}"
    );
}

#[test]
fn an_address_asked_of_a_trusted_proxy_is_the_destination() {
    let mut now = job("test", &["curl > 127.0.0.1 :80"]);
    now.associations[0].remote_names = vec![name("fd00:ec2::254", NameSource::TrustedProxy)];
    assert!(comment([first(&now)]).contains("└─ → fd00:ec2::254 (instance metadata)\n"));
}

#[test]
fn a_process_named_like_the_worker_does_not_shorten_its_chain() {
    let nested = "evil Runner.Worker bash node > registry.example.org";
    assert_eq!(
        delta(&[REGISTRY, nested], &[REGISTRY]),
        [format!("+{nested}")]
    );
}

#[test]
fn a_cancelled_or_incomplete_job_is_no_baseline() {
    let mut cancelled = usual();
    cancelled.set_result(JobResult::Cancelled);
    for before in [cancelled, with_gap(usual(), GapKind::StartedLate, 1, "")] {
        assert_eq!(
            render(&reviewed(&[&usual()], &[], &[&before]), &options()),
            render(&reviewed(&[&usual()], &[], &[]), &options())
        );
    }
}

#[test]
fn each_fence_names_its_own_baseline_and_the_metadata_the_newest() {
    let (old, now) = (job("a", NO_LINES), job("a", &[REGISTRY]));
    let (mut newer, bumped, new) = (usual(), bumped(), job("z", &[CHECKOUT]));
    newer.ended_at.as_mut().unwrap().seconds += 1;
    let mut test = compared(&bumped, &newer);
    test.previous.runs[0].commit = sha('1');
    let facts = parse(&comment([compared(&now, &old), test, first(&new)]));
    let fences: Vec<_> = facts
        .jobs
        .iter()
        .filter_map(|job| job.baseline.as_deref())
        .collect();
    assert_eq!(fences, ["bbbbbbb", "1111111", "1111111"]);
    assert_eq!(facts.comparison.unwrap().since, "1111111");
}
