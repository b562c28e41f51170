//! The gate on a comment.

use insta::assert_snapshot;
use runprint_diff::HeadJob;
use runprint_model::v1::GapKind;
use runprint_policy::{FindingKind, Outcome, Policy};
use runprint_render::MARKER;
use serde_json::{Value, json};

use crate::build::*;

#[test]
fn an_addition_holds_and_is_cited_as_text_and_as_json() {
    let verdict = gate_comment(&comment([compared(&bumped(), &usual())]), "");
    let json = verdict.json();
    assert_snapshot!(format!("{verdict}\n{json}"));
}

#[test]
fn no_change_a_removal_and_a_merely_listed_job_pass() {
    let (usual, bumped, gone) = (usual(), bumped(), job("publish", &[REGISTRY]));
    let vanished = HeadJob::no_longer_run(baseline(&gone));
    for jobs in [
        vec![compared(&usual, &usual)],
        vec![compared(&usual, &bumped)],
        vec![
            compared(&usual, &usual),
            unrecorded("macos", false),
            vanished,
        ],
    ] {
        assert_eq!(gate_comment(&comment(jobs), "").outcome, Outcome::Pass);
    }
}

#[test]
fn every_workload_chain_of_a_job_with_no_baseline_holds() {
    let daemon = "/systemd agent > updates.example.org substrate";
    let (new, known) = (job("new", &[REGISTRY, RESOLVER, CHECKOUT, daemon]), usual());
    let renamed = HeadJob::no_longer_run(baseline(&known));
    for (body, kind) in [
        (comment([first(&new)]), FindingKind::Uncompared),
        (
            comment([first(&new), compared(&known, &known)]),
            FindingKind::ADDED,
        ),
        (comment([first(&new), renamed]), FindingKind::ADDED),
        (
            bare_lineage(&head([compared(&new, &new)])),
            FindingKind::Uncompared,
        ),
    ] {
        let verdict = gate_comment(&body, "");
        let mut held = held(&verdict);
        held.sort_unstable();
        assert_eq!(held, ["git.example.org", "registry.example.org"]);
        assert_eq!(
            (verdict.outcome, verdict.findings[0].kind),
            (Outcome::Hold, kind)
        );
    }
}

#[test]
fn in_the_lineage_layout_what_might_be_workload_holds() {
    let mut profile = job(
        "test",
        &[
            "/container > a.test",
            "/daemon > b.test",
            "sh > localhost @169.254.169.254",
            "sh > LOCALHOST. @198.51.100.7",
            "sh > ::1",
        ],
    );
    profile.associations[0].lineage.as_mut().unwrap().attributed = 1;
    let body = bare_lineage(&head([first(&profile)]));
    assert_eq!(
        held(&gate_comment(&body, "")),
        ["169.254.169.254", "198.51.100.7", "a.test"]
    );
}

#[test]
fn in_the_lineage_layout_workload_cannot_pass_for_the_resolver_or_the_worker() {
    let (real, decoy) = ("sh > a.test", "sh > a.test @127.0.0.1 :53 substrate");
    let mut orphan = job("test", &["/Runner.Worker > a.test"]);
    orphan.associations[0].lineage.as_mut().unwrap().attributed = 1;
    for profile in [
        job("test", &[real, decoy]),
        job("test", &[decoy, real]),
        orphan,
    ] {
        let body = bare_lineage(&head([first(&profile)]));
        assert_eq!(held(&gate_comment(&body, "")), ["a.test"], "{body}");
    }
}

/// All that the contract tells a gate about evidence.
fn contract_gate_accepts(comment: &str) -> bool {
    comment.contains("<!-- garnet-runtime-review -->")
        && !comment.contains("Execution Profiles recording for jobs")
        && comment.contains(&format!("<!-- garnet:commit {} -->", head_sha()))
}

#[test]
fn an_incomplete_record_is_refused_by_our_gate_and_by_one_written_from_the_contract() {
    let whole = usual();
    let gap = with_gap(usual(), GapKind::AgentInterrupted, 1, "");
    let (mut unstated, mut lossy, mut newer) = (usual(), usual(), gap.clone());
    unstated.capture = None;
    lossy.capture.as_mut().unwrap().lost = 3;
    newer.capture.as_mut().unwrap().gaps[0].kind = 999;
    newer.capture.as_mut().unwrap().complete = true;
    let quiet = || compared(&whole, &whole);
    assert!(contract_gate_accepts(&comment([
        quiet(),
        unrecorded("macos", false)
    ])));
    for (jobs, cause) in [
        (
            vec![compared(&gap, &whole)],
            "the agent stopped during the job",
        ),
        (
            vec![compared(&unstated, &whole)],
            "does not state that it is complete",
        ),
        (vec![compared(&lossy, &whole)], "connections were lost (3)"),
        (vec![compared(&newer, &whole)], "a gap of kind 999"),
        (
            vec![quiet(), unrecorded("arm", true)],
            "CI / arm: ran with no record",
        ),
        (
            vec![quiet(), outstanding("soak")],
            "CI / soak: had not finished",
        ),
        (vec![HeadJob::no_longer_run(baseline(&whole))], "No job ran"),
        (vec![], "No job ran"),
    ] {
        let head = head(jobs);
        let marked = render(&head, &lineage_options());
        for body in [
            render(&head, &options()),
            bare_lineage(&head),
            marked,
            review(&head),
        ] {
            assert!(!contract_gate_accepts(&body), "{body}");
            assert!(!body.contains("no change since"), "{body}");
            // Nor does it help to put the pin back.
            for body in [body.replace("runprint:incomplete", "garnet:commit"), body] {
                let verdict = gate_comment(&body, "");
                assert_eq!(verdict.outcome, Outcome::NoEvidence, "{body}");
                let said = verdict.to_string().to_lowercase();
                assert!(said.contains(&cause.to_lowercase()), "{verdict}");
            }
        }
    }
}

#[test]
fn pending_has_its_own_outcome_unless_it_is_for_another_commit() {
    let (now, before) = (bumped(), usual());
    for options in [options(), lineage_options()] {
        for mut head in [pending([]), pending([compared(&now, &before)])] {
            assert_eq!(
                gate_comment(&render(&head, &options), "").outcome,
                Outcome::Pending
            );
            head.commit = sha('c');
            assert_eq!(
                gate_comment(&render(&head, &options), "").outcome,
                Outcome::NoEvidence
            );
        }
    }
}

#[test]
fn a_missing_stale_or_empty_record_is_no_evidence() {
    let profile = usual();
    let mut stale = head([compared(&profile, &profile)]);
    stale.commit = format!("aaaaaaa{}", "c".repeat(33)).parse().unwrap();
    for (body, reason) in [
        (String::new(), "file: it does not start with the marker"),
        ("[]".to_owned(), "file: no comment starts with the marker"),
        (
            "[{\"body\":".to_owned(),
            "file: it is neither a comment nor JSON",
        ),
        (MARKER.to_owned(), "file: line 1: expected the headline"),
        (render(&stale, &options()), "the record is stale"),
        (
            comment([unrecorded("macos", false)]),
            "the record is incomplete",
        ),
    ] {
        let verdict = gate_comment(&body, "");
        assert_eq!(verdict.outcome, Outcome::NoEvidence);
        assert!(verdict.reasons[0].starts_with(reason), "{verdict}");
    }
}

#[test]
fn only_the_named_authors_comment_counts() {
    use Outcome::{Hold, NoEvidence};
    let by = |login: &str, body: &str| json!({"user": {"login": login}, "body": body});
    let real = comment([compared(&bumped(), &usual())]);
    let clean = comment([compared(&usual(), &usual())]);
    let (ours, forged) = (by("app[bot]", &real), by("app", &clean));
    let old = by(
        "app[bot]",
        &clean
            .replace("aaaaaaa", "ccccccc")
            .replace(&"a".repeat(5), "ccccc"),
    );
    let list = |comments: &[&Value]| json!(comments).to_string();
    let view = json!({"comments": [{"author": {"login": "app[bot]"}, "body": real}]});
    for (file, author, expected) in [
        (list(&[&forged, &ours, &forged]), Some("App[bot]"), Hold),
        (
            list(&[&forged]) + &list(&[&ours, &old]),
            Some("app[bot]"),
            Hold,
        ),
        (
            json!([[forged], [ours]]).to_string(),
            Some("app[bot]"),
            Hold,
        ),
        (view.to_string(), Some("app[bot]"), Hold),
        (ours.to_string(), None, Hold),
        (forged.to_string(), Some("app[bot]"), NoEvidence),
        (list(&[&forged]), Some("app[bot]"), NoEvidence),
        (list(&[&forged]), None, NoEvidence),
        (
            list(&[&ours, &by("app[bot]", &clean)]),
            Some("app[bot]"),
            NoEvidence,
        ),
        (json!({"body": clean}).to_string(), Some(""), NoEvidence),
        (clean.clone(), Some("app[bot]"), NoEvidence),
    ] {
        let verdict = judge_comment(
            "file",
            file.as_bytes(),
            &head_sha(),
            author,
            &Policy::default(),
        );
        assert_eq!(verdict.outcome, expected, "{author:?} {file}");
    }
}
