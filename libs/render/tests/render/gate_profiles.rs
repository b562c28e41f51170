//! The gate on full profiles.

use insta::assert_snapshot;
use runprint_diff::{Head, HeadJob};
use runprint_model::v1::{
    GapKind, JobResult, JobState, Profile, ProfileRef, Review, ReviewState, ReviewedJob,
};
use runprint_policy::{FindingKind, Outcome, Verdict};
use runprint_render::Public;

use crate::build::*;

fn findings(now: &[&str], base: &[&str]) -> Public<Verdict> {
    gate_profiles(&job("test", now), &[&job("test", base)], "")
}

#[test]
fn each_kind_of_finding_is_cited_in_full() {
    let now = job(
        "test",
        &[
            REGISTRY,
            POSTINSTALL,
            "Install: bash curl > 198.51.100.9 !git.example.org",
            "Install: bash node dash node > c2vjcmv0.evil.test +left-pad lookup",
            "/systemd agent > updates.example.org substrate",
        ],
    );
    let verdict = gate_profiles(
        &now,
        &[&usual()],
        "[[allow]]\ndestination = 'git.example.org'",
    );
    let json = serde_json::to_string_pretty(&verdict.findings[1]).unwrap();
    assert_snapshot!(format!("{verdict}\n{json}"));
}

#[test]
fn a_harmless_push_cannot_launder_a_finding() {
    let (second_push, first_push) = (bumped(), bumped());
    let head = head([HeadJob {
        base: baseline(&usual()),
        ..compared(&second_push, &first_push)
    }]);
    assert_eq!(
        gate_comment(&comment(head.jobs.clone()), "").outcome,
        Outcome::Pass
    );
    assert_eq!(held(&judge(&head, "")), ["collect.evil.test"]);
}

#[test]
fn a_re_run_cannot_launder_a_finding() {
    let mut again = usual();
    again.run.as_mut().unwrap().run_attempt = 2;
    let judge =
        |earlier: &[&Profile], base: &[&Profile]| judge(&reviewed(&[&again], earlier, base), "");
    assert_eq!(judge(&[], &[&usual()]).outcome, Outcome::Pass);
    let blind = with_gap(bumped(), GapKind::EventsLost, 2, "");
    for earlier in [bumped(), blind.clone()] {
        let verdict = judge(&[&earlier], &[&usual()]);
        assert_eq!(
            (verdict.outcome, verdict.findings[0].attempt),
            (Outcome::Hold, Some(1))
        );
    }
    let notes = judge(&[&blind], &[]).into_inner().notes;
    assert_eq!(
        notes,
        ["attempt 1 of CI / test: capture incomplete: 2 events were lost"]
    );
}

#[test]
fn a_new_package_port_or_process_behind_a_known_host_holds() {
    let known = "sh node > files.test +esbuild";
    for new in [
        "sh node > files.test +left-pad",
        "sh node > files.test",
        "sh node > files.test +esbuild :22",
        "sh node curl > files.test +esbuild",
    ] {
        assert_eq!(
            held(&findings(&[known, new], &[known])),
            ["files.test"],
            "{new}"
        );
    }
    let mut newer = job("test", &[known]);
    let package = newer.associations[0]
        .lineage
        .as_mut()
        .unwrap()
        .package
        .as_mut();
    package.unwrap().version = "2.0.0".into();
    assert_eq!(
        gate_profiles(&newer, &[&job("test", &[known])], "").outcome,
        Outcome::Pass
    );
}

#[test]
fn a_cache_miss_that_was_seen_before_does_not_hold() {
    let (hit, miss) = (job("test", &[CHECKOUT]), job("test", &[CHECKOUT, REGISTRY]));
    assert_eq!(
        gate_profiles(&miss, &[&hit, &miss, &hit], "").outcome,
        Outcome::Pass
    );
    assert_eq!(
        gate_profiles(&miss, &[&hit, &hit], "").outcome,
        Outcome::Hold
    );
}

#[test]
fn only_whole_runs_of_the_same_job_and_leg_vouch_for_it() {
    let mut cancelled = usual();
    cancelled.set_result(JobResult::Cancelled);
    let incomplete = with_gap(usual(), GapKind::StartedLate, 1, "");
    let (other, other_leg) = (job("other", &[REGISTRY, CHECKOUT]), leg(usual(), &["arm"]));
    let verdict = gate_profiles(&usual(), &[&cancelled, &incomplete, &other, &other_leg], "");
    let kinds: Vec<_> = verdict
        .findings
        .iter()
        .map(|finding| finding.kind)
        .collect();
    assert_eq!(kinds, [FindingKind::Uncompared; 2]);
}

#[test]
fn a_lookup_holds_only_if_its_name_is_new() {
    let base = [REGISTRY, "sh > old.test lookup"];
    let now = [
        "sh > OLD.test. lookup",
        "sh > registry.example.org lookup",
        "sh > new.test lookup",
    ];
    assert_eq!(held(&findings(&now, &base)), ["new.test"]);
    assert_eq!(held(&findings(&["sh > old.test"], &base)), ["old.test"]);
}

#[test]
fn a_new_substrate_destination_is_reported_and_vouches_for_no_workload() {
    let (old, new) = ("sh > a.test substrate", "sh > b.test substrate");
    let verdict = findings(&[old, new], &[old]);
    assert_eq!(
        (verdict.outcome, verdict.reported.len()),
        (Outcome::Pass, 1)
    );
    assert_eq!(verdict.reported[0].object(), "b.test");
    assert_eq!(held(&findings(&["sh > a.test"], &[old])), ["a.test"]);
}

#[test]
fn it_fails_closed_like_the_comment() {
    let (whole, gap) = (usual(), with_gap(usual(), GapKind::EndNotSeen, 1, ""));
    let slow = || outstanding("slow");
    for (head, expected) in [
        (
            head([compared(&whole, &whole), unrecorded("macos", false)]),
            Outcome::Pass,
        ),
        (head([first(&gap)]), Outcome::NoEvidence),
        (
            head([compared(&whole, &whole), unrecorded("arm", true)]),
            Outcome::NoEvidence,
        ),
        (
            head([compared(&whole, &whole), slow()]),
            Outcome::NoEvidence,
        ),
        (head([unrecorded("macos", false)]), Outcome::NoEvidence),
        (head([]), Outcome::NoEvidence),
        (pending([first(&gap), slow()]), Outcome::Pending),
    ] {
        assert_eq!(judge(&head, "").outcome, expected, "{head:?}");
    }
}

#[test]
fn the_markdown_of_thousands_of_findings_fits_a_check_run() {
    let lines: Vec<_> = (0..2_000).map(|n| format!("sh > host-{n}.test")).collect();
    let markdown = gate_profiles(&job("test", &lines), &[], "").markdown();
    assert!(markdown.len() <= 60_000, "{}", markdown.len());
    assert!(markdown.starts_with("<pre>\nhold: 2000 findings for aaaaaaa\n"));
    assert!(markdown.ends_with(" lines not shown\n</pre>\n"));
}

#[test]
fn a_review_that_is_stored_as_incomplete_is_no_evidence_though_every_job_is_whole() {
    let mut profile = usual();
    profile.id = "one".to_owned();
    let own = ProfileRef {
        id: profile.id.clone(),
        commit_sha: sha('b').to_string(),
        ..ProfileRef::default()
    };
    let job = ReviewedJob {
        state: JobState::Recorded.into(),
        profile: Some(own.clone()),
        ..ReviewedJob::default()
    };
    let outcome = |state: ReviewState| {
        let review = Review {
            state: state.into(),
            jobs: vec![job.clone()],
            base_records: vec![own.clone()],
            ..Review::default()
        };
        judge(&Head::of_review(&review, vec![profile.clone()]), "").outcome
    };
    assert_eq!(
        [ReviewState::Complete, ReviewState::Incomplete].map(outcome),
        [Outcome::Pass, Outcome::NoEvidence]
    );
}
