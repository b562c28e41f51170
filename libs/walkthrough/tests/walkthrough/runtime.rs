//! Runtime proofs against the record, and the gate's use of them.

use insta::assert_snapshot;
use runprint_diff::{Aliases, Head};
use runprint_model::v1::Profile;
use runprint_policy::{Evidence, Outcome, Policy, Verdict};
use runprint_render::{Masks, Public};
use runprint_walkthrough::{
    Account, HeadChains, Standing, Walkthrough, explain,
    model::{Mark, proof::Kind},
};

use crate::build::*;

fn standing(record: &HeadChains, citation: &str) -> Standing {
    let walkthrough = valid(&document(&[format!("proofs: [runtime: {citation}]")]), &[]);
    let Some(Kind::Runtime(citation)) = &walkthrough.blocks[0].proofs[0].kind else {
        panic!()
    };
    record.standing(citation)
}

#[test]
fn a_citation_is_recorded_only_if_all_of_it_is() {
    let record = record(&[COLLECTOR]);
    for (more, is_recorded) in [
        ("", true),
        ("chain: dash → node", true),
        (
            "chain: [Runner.Worker, bash, node, dash, node], port: 443",
            true,
        ),
        ("job: test, package: '@acme/left-pad'", true),
        ("job: CI / test, package: 'npm:@acme/left-pad@1.4.1'", true),
        ("chain: [dash]", false),
        ("port: 80", false),
        ("job: tes", false),
        ("job: Release / test", false),
        ("package: '@acme/left'", false),
        ("package: '@acme/left-pad@1.4'", false),
    ] {
        let found = standing(&record, &format!("{{destination: collector.test, {more}}}"));
        assert_eq!(found == Standing::Recorded, is_recorded, "{more}");
    }
    assert_eq!(
        standing(&record, "curl -> mirror.example.org"),
        Standing::Recorded
    );
    assert_eq!(standing(&record, "a.collector.test"), Standing::NotRecorded);
}

#[test]
fn a_record_that_is_unfinished_or_incomplete_never_looks_clean() {
    assert_eq!(
        standing(&HeadChains::default(), "a.test"),
        Standing::Pending
    );
    let mut now = profile(&[MIRROR]);
    let of = |now: &_, pending| {
        HeadChains::of(
            &Head {
                pending,
                ..head(now)
            },
            &Aliases::default(),
        )
    };
    let pending = of(&now, true);
    assert_eq!(standing(&pending, "a.test"), Standing::Pending);
    assert_eq!(standing(&pending, "mirror.example.org"), Standing::Recorded);
    assert!(pending.caveat().unwrap().contains("not finished"));
    assert_eq!(of(&now, false).caveat(), None);
    now.capture = None;
    assert_eq!(standing(&of(&now, false), "a.test"), Standing::NotRecorded);
    assert!(of(&now, false).caveat().unwrap().contains("incomplete"));
}

const REVIEWED: &str = "[[allow]]\ndestination = '**'\nreviewed_by = '*'";
const EXPLAINED: &str = "[walkthrough]\nhold_unexplained = true\n";

fn explaining(additions: &[usize]) -> Walkthrough {
    let files = [changed("f", &server(&[]), &server(additions))];
    valid(
        &document(&["covers: f, proofs: [runtime: collector.test]"]),
        &files,
    )
}

fn marks(walkthrough: &Walkthrough, added: &[&str], reviewer: u64) -> Vec<Mark> {
    let record = record(added);
    let keys = Account::new(walkthrough, &record)
        .sections
        .remove(0)
        .keys
        .into_iter();
    keys.map(|key| Mark {
        reviewer_id: reviewer,
        reviewer: person(reviewer).login,
        content_key: key.to_string(),
    })
    .collect()
}

fn explained(
    now: &Profile,
    walkthrough: &Walkthrough,
    marks: &[Mark],
    policy: &str,
) -> Public<Verdict> {
    let mut evidence = Evidence::of(&head(now), &Aliases::default());
    explain(
        &mut evidence,
        &walkthrough.base_ref,
        Some(walkthrough),
        marks,
    );
    let policy = Policy::parse(policy.as_bytes()).unwrap();
    Public::new(Verdict::new(evidence, &policy), Masks::NONE)
}

fn judge(
    walkthrough: &Walkthrough,
    added: &[&str],
    marks: &[Mark],
    policy: &str,
) -> Public<Verdict> {
    explained(&profile(added), walkthrough, marks, policy)
}

#[test]
fn the_gate_holds_on_an_unexplained_chain_even_where_a_rule_allows_it() {
    let (walkthrough, anywhere) = (explaining(&[10]), "[[allow]]\ndestination = '**'");
    let both = [COLLECTOR, METRICS];
    assert_eq!(
        judge(&walkthrough, &both, &[], anywhere).outcome,
        Outcome::Pass
    );
    let policy = format!("{EXPLAINED}{anywhere}");
    assert_snapshot!(judge(&walkthrough, &both, &[], &policy));
    assert_eq!(
        judge(&walkthrough, &[COLLECTOR], &[], &policy).outcome,
        Outcome::Pass
    );
}

#[test]
fn only_a_reviewers_mark_allows_and_only_where_the_policy_says_so() {
    let (walkthrough, added) = (explaining(&[10]), &[COLLECTOR]);
    let by = |reviewer| marks(&walkthrough, added, reviewer);
    let outcome = |marks: &[Mark], policy: &str| judge(&walkthrough, added, marks, policy).outcome;
    assert_eq!(outcome(&by(3), REVIEWED), Outcome::Pass);
    assert_eq!(
        outcome(&by(3), &REVIEWED.replace("'*'", "['@rita']")),
        Outcome::Pass
    );
    let mut in_halves = by(3);
    in_halves[0].reviewer_id = 4;
    for (marks, policy) in [
        (vec![], REVIEWED),
        (vec![], EXPLAINED),
        (by(1), REVIEWED),
        (by(2), REVIEWED),
        (by(3), ""),
        (by(3), EXPLAINED),
        (by(4), &REVIEWED.replace("'*'", "'rita'")),
        (by(3), &REVIEWED.replace("'**'", "'**.example.org'")),
        (in_halves, REVIEWED),
        // Made before the chain was recorded, or on the file.
        (marks(&walkthrough, &[], 3), REVIEWED),
    ] {
        assert_eq!(outcome(&marks, policy), Outcome::Hold, "{marks:?} {policy}");
    }
}

#[test]
fn a_mark_does_not_stretch_to_other_code_or_another_chain() {
    let first = explaining(&[10]);
    let mut seen = marks(&first, &[COLLECTOR], 3);
    let outcome = |walkthrough, added: &[&str], seen: &[Mark]| {
        judge(walkthrough, added, seen, REVIEWED).outcome
    };
    assert_eq!(
        outcome(&first, &[&COLLECTOR.replace("1.4.1", "1.4.2")], &seen),
        Outcome::Hold
    );
    assert_eq!(
        outcome(&first, &[COLLECTOR, "bash curl > collector.test"], &seen),
        Outcome::Hold
    );
    let without_code = valid(
        &document(&["proofs: [runtime: collector.test]"]),
        &first.files,
    );
    assert_eq!(outcome(&without_code, &[COLLECTOR], &seen), Outcome::Hold);
    let second = explaining(&[10, 30]);
    assert_eq!(outcome(&second, &[COLLECTOR], &seen), Outcome::Hold);
    seen.extend(marks(&second, &[COLLECTOR], 3));
    assert_eq!(outcome(&second, &[COLLECTOR], &seen), Outcome::Pass);
}

#[test]
fn no_walkthrough_mends_a_record_that_is_lacking() {
    let (walkthrough, mut now) = (explaining(&[10]), profile(&[COLLECTOR]));
    now.capture = None;
    let marks = marks(&walkthrough, &[COLLECTOR], 3);
    let verdict = explained(&now, &walkthrough, &marks, REVIEWED);
    assert_eq!(
        (verdict.outcome, verdict.allowed.len()),
        (Outcome::NoEvidence, 1)
    );
}

#[test]
fn a_block_with_no_hunks_is_not_accepted_once_its_claim_is_rewritten() {
    let files = [changed("f", &server(&[]), &server(&[10]))];
    let first = valid(&document(&["proofs: [runtime: collector.test]"]), &files);
    let (added, mut second) = (&[COLLECTOR], first.clone());
    second.blocks[0].claim = "Something else".to_owned();
    let marks = marks(&first, added, 3);
    let outcome = |walkthrough| judge(walkthrough, added, &marks, REVIEWED).outcome;
    assert_eq!(
        [&first, &second].map(outcome),
        [Outcome::Pass, Outcome::Hold]
    );
}

#[test]
fn an_access_is_cited_by_its_kind_and_name_and_never_by_a_host() {
    use runprint_model::v1::{Access, AccessKind};
    let mut now = profile(&[MIRROR]);
    let (kind, name) = (AccessKind::Memory.into(), "Runner.Worker".into());
    now.accesses.push(Access {
        kind,
        name,
        ..Access::default()
    });
    let record = HeadChains::of(&head(&now), &Aliases::default());
    assert_eq!(record.added[0].object(), "memory_of:Runner.Worker");
    assert_eq!(
        standing(&record, "'memory_of:Runner.Worker'"),
        Standing::Recorded
    );
    for other in ["Runner.Worker", "'environment_of:Runner.Worker'"] {
        assert_eq!(standing(&record, other), Standing::NotRecorded);
    }
}
