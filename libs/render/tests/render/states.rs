//! A snapshot of the comment in every state, and of the two other views of a profile.

use insta::assert_snapshot;
use runprint_diff::HeadJob;
use runprint_model::v1::{GapKind, InstallScript, NameSource, Profile};
use runprint_render::{execution_summary, terminal::profile_tree};

use crate::build::*;

#[test]
fn pending_before_any_job_has_landed() {
    assert_snapshot!(render(&pending([]), &options()));
}

#[test]
fn pending_with_a_job_that_has_landed() {
    let (now, before) = (bumped(), usual());
    let head = pending([compared(&now, &before), outstanding("slow")]);
    assert_snapshot!(render(&head, &options()));
}

#[test]
fn first_record() {
    let profile = usual();
    assert_snapshot!(render(&head([first(&profile)]), &explaining(options())));
}

#[test]
fn changed() {
    let mut before = usual();
    let gone = job("test", &["Install: bash curl > old.example.org"]);
    before.associations.extend(gone.associations);
    assert_snapshot!(comment([compared(&bumped(), &before)]));
}

#[test]
fn unchanged() {
    assert_snapshot!(comment([compared(&usual(), &usual())]));
}

#[test]
fn many_jobs() {
    let deploy = "Deploy: bash aws > 169.254.169.254 :80";
    let forged = "Deploy: bash curl > 198.51.100.9 !git.example.org";
    let build = job("build", &[REGISTRY, CHECKOUT, deploy, forged]);
    let old_build = job("build", &[REGISTRY, CHECKOUT, deploy]);
    let lint = job("lint", &["/systemd agent > updates.example.org substrate"]);
    let new = job("service", &["postgres > mirror.example.org"]);
    let test = usual();
    assert_snapshot!(comment([
        compared(&test, &test),
        first(&new),
        compared(&lint, &lint),
        compared(&build, &old_build),
    ]));
}

#[test]
fn matrix() {
    let legs = |profile: fn() -> Profile| {
        [["linux", "20"], ["linux", "22"], ["arm", "22"]].map(|values| leg(profile(), &values))
    };
    let (mut now, before) = (legs(bumped), legs(usual));
    now[1].run.as_mut().unwrap().run_attempt = 2;
    now[2] = before[2].clone();
    let jobs = now.iter().zip(&before).map(|(now, old)| compared(now, old));
    assert_snapshot!(comment(jobs));
}

#[test]
fn no_egress() {
    let (quiet, stopped) = (job("docs", NO_LINES), job("test", NO_LINES));
    assert_snapshot!(comment([
        compared(&quiet, &quiet),
        compared(&stopped, &usual())
    ]));
}

#[test]
fn truncated() {
    let hosts = (0..5_000).map(|n| format!("Crawl: bash curl > page-{n:04}.example.org"));
    let mut lines: Vec<_> = hosts.chain([RESOLVER.to_owned()]).collect();
    let before = job("test", &lines);
    lines.push(POSTINSTALL.to_owned());
    let whole = comment([compared(&job("test", &lines), &before)]);
    assert!((59_900..=60_000).contains(&whole.len()), "{}", whole.len());
    let is_filler = |line: &str| line.contains("page-") && !line.contains("page-000");
    let shown: Vec<_> = whole.lines().filter(|line| !is_filler(line)).collect();
    assert_snapshot!(shown.join("\n"));
}

#[test]
fn incomplete() {
    let lossy = with_gap(usual(), GapKind::EventsLost, 12, "");
    let lossy = with_gap(lossy, GapKind::DaemonNotFollowed, 1, "docker.sock");
    assert_snapshot!(comment([compared(&lossy, &usual())]));
}

#[test]
fn missing_jobs() {
    let profile = usual();
    assert_snapshot!(comment([
        compared(&profile, &profile),
        unrecorded("arm", true),
        unrecorded("macos", false),
        outstanding("soak"),
    ]));
}

#[test]
fn vanished_job() {
    let (profile, gone) = (usual(), job("publish", &[REGISTRY]));
    assert_snapshot!(comment([
        compared(&profile, &profile),
        HeadJob::no_longer_run(baseline(&gone)),
        unrecorded("macos", false),
    ]));
}

#[test]
fn nothing_ran() {
    assert_snapshot!(comment([]));
}

#[test]
fn lineage_layout() {
    let daemon = "/systemd agent > updates.example.org substrate";
    let mut test = job("test", &[REGISTRY, RESOLVER, POSTINSTALL, daemon]);
    let edge = name("edge.cdn.test", NameSource::ProcessLookup);
    test.associations[0].remote_names.push(edge);
    let (docs, before) = (job("docs", NO_LINES), usual());
    let head = head([compared(&test, &before), first(&docs)]);
    assert_snapshot!(render(&head, &explaining(lineage_options())));
}

#[test]
fn lineage_layout_pending() {
    assert_snapshot!(render(&pending([]), &lineage_options()));
}

fn eventful() -> Profile {
    let mut profile = job(
        "test",
        &[
            "Install: bash node > proxied.example.org @127.0.0.1",
            POSTINSTALL,
            REGISTRY,
            "Install: bash node > Registry.Example.org. @2001:db8::7 :8443",
            "Install: bash curl > 198.51.100.9 !git.example.org",
            "Install: bash node dash node > c2VjcmV0.evil.test +left-pad lookup",
            RESOLVER,
        ],
    );
    profile.associations[0].proxy_port = 3128;
    profile.associations[0].remote_names[0].set_source(NameSource::TrustedProxy);
    let lineage = profile.associations[1].lineage.clone();
    profile.survivors.extend(lineage.clone());
    let script = "postinstall".into();
    profile.install_scripts = vec![InstallScript { lineage, script }];
    with_gap(profile, GapKind::PacketSocket, 2, "tcpdump")
}

#[test]
fn terminal() {
    assert_snapshot!(anstream::adapter::strip_str(&profile_tree(&eventful())));
    assert_eq!(
        profile_tree(&job("test", NO_LINES)),
        "The job reached no outbound destination.\n\nThe capture is complete.\n"
    );
}

#[test]
fn summary() {
    assert_snapshot!(execution_summary(&eventful()));
}

#[test]
fn a_huge_summary_is_cut_and_says_so() {
    let contacts = (0..3_000).map(|n| format!("bash > host-{n}.example.org"));
    let lookups = (0..3_000).map(|n| format!("bash > name-{n}.example.org lookup"));
    let summary = execution_summary(&job("test", &contacts.chain(lookups).collect::<Vec<_>>()));
    assert!(summary.len() <= 256 * 1024, "{}", summary.len());
    assert_eq!(summary.matches(" of 3000 rows</sub>").count(), 2);
    assert!(summary.contains("name-0.example.org"));
}
