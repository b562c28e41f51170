//! The review layout, and the gate on its JSON marker.

use insta::assert_snapshot;
use runprint_diff::{Baseline, BaselineRun, Files, Head, HeadJob, Overrides, Source};
use runprint_model::v1::{GapKind, Profile};
use runprint_policy::{Outcome, Verdict};
use runprint_render::{Masks, Public};

use crate::build::*;

/// The lines of the list of what is new.
pub fn news(head: &Head) -> Vec<String> {
    let comment = review(head);
    let lines = comment.lines().filter_map(|line| line.strip_prefix("* "));
    lines.map(str::to_owned).collect()
}

pub fn on(profile: &Profile, base: &[&Profile]) -> HeadJob {
    let runs = base.iter().flat_map(|run| baseline(run).runs).collect();
    HeadJob {
        base: Baseline::of(runs),
        ..first(profile)
    }
}

pub fn after_push(earlier: &Profile, job: HeadJob) -> HeadJob {
    let (commit, profile) = (sha('c'), earlier.clone().into());
    let runs = vec![BaselineRun { commit, profile }];
    HeadJob {
        previous: Baseline::of(runs),
        ..job
    }
}

fn leak(count: usize, shape: &str) -> Profile {
    let name = |n: usize| shape.replace('N', &n.to_string());
    let lines = (0..count).map(|n| format!("Install: bash node > {} +left-pad lookup", name(n)));
    job(
        "test",
        &lines.chain([REGISTRY.to_owned()]).collect::<Vec<_>>(),
    )
}

/// The gate on the comment and the check run, which must agree.
#[track_caller]
pub fn agreed(head: &Head, rules: &str) -> Outcome {
    let shown = |verdict: Public<Verdict>| {
        let verdict = verdict.bundled();
        (
            verdict.outcome,
            verdict.findings,
            verdict.allowed,
            verdict.reported,
        )
    };
    let check = shown(judge(head, rules));
    for comment in [review(head), render(head, &lineage_options())] {
        assert_eq!(shown(gate_comment(&comment, rules)), check, "{comment}");
    }
    check.0
}

#[test]
fn it_says_first_what_is_new_and_who_did_it() {
    assert_snapshot!(review(&head([on(&bumped(), &[&usual(), &usual()])])));
}

#[test]
fn nothing_new_is_one_line_whatever_was_rare_or_not_reached() {
    let (hit, miss) = (job("test", &[CHECKOUT]), usual());
    for now in [&hit, &miss] {
        let head = head([on(now, &[&miss, &hit, &hit]), unrecorded("macos", false)]);
        assert_eq!(agreed(&head, ""), Outcome::Pass);
        assert!(!review(&head).contains("```diff"));
    }
    assert_snapshot!(review(&head([
        on(&hit, &[&miss, &hit]),
        unrecorded("macos", false)
    ])));
}

#[test]
fn neither_a_harmless_push_nor_a_re_run_launders_a_finding() {
    let pushed = head([after_push(&bumped(), on(&bumped(), &[&usual()]))]);
    assert!(news(&pushed)[0].ends_with(" · already in `ccccccc`"));
    let fresh = head([after_push(&usual(), on(&bumped(), &[&usual()]))]);
    assert!(news(&fresh)[0].ends_with(" · new in this push"));
    let mut rerun = on(&usual(), &[&usual()]);
    rerun.earlier.push(bumped().into());
    for head in [pushed, fresh, head([rerun])] {
        assert!(news(&head)[0].contains("collect.evil[.]test"));
        assert!(review(&head).contains("+1&nbsp;−0"));
        assert_eq!(agreed(&head, ""), Outcome::Hold);
    }
}

#[test]
fn with_no_run_on_the_base_branch_it_says_so_and_earlier_pushes_vouch_for_nothing() {
    let source = |commit: char| {
        let mut profile = bumped();
        let run = profile.run.as_mut().unwrap();
        (run.pull_request, run.commit_sha) = (7, sha(commit).to_string());
        run.base_ref = "main".into();
        Source {
            name: commit.into(),
            profile,
        }
    };
    let head = Files::new(vec![source('a')], vec![source('c')], Overrides::default())
        .unwrap()
        .head;
    let comment = review(&head);
    assert!(
        comment.contains("**3 new findings**, with no run on <code>main</code> to compare with:")
    );
    assert!(!comment.contains("no change"));
    assert!(
        news(&head)
            .iter()
            .all(|line| line.contains("already in `ccccccc`"))
    );
    assert_eq!(agreed(&head, ""), Outcome::Hold);
}

#[test]
fn one_cause_in_thirty_legs_is_one_line() {
    let legs = (0..30).map(|number| {
        let line = format!("Test on {number}: bash python3.{number} > collect.evil.test");
        on(
            &leg(job("test", &[line]), &[&number.to_string()]),
            &[&job("test", NO_LINES)],
        )
    });
    let head = head(legs);
    assert_eq!(
        news(&head),
        [
            "`python3.0` reached **`collect.evil[.]test`** · step `Test on 0` and 29 more steps \
          · job `CI / test (0)` and 29 more jobs · new in this push"
        ]
    );
    assert_eq!(review(&head).matches("<details open>").count(), 1);
    assert_eq!(
        agreed(&head, "[[allow]]\ndestination = '**'\njob = 'test (1*)'"),
        Outcome::Hold
    );
    assert_eq!(
        agreed(&head, "[[allow]]\ndestination = '**'\nworkflow = 'ci.yml'"),
        Outcome::Pass
    );
}

#[test]
fn a_thousand_names_under_one_domain_are_one_finding() {
    let leaking = |count, shape| head([on(&leak(count, shape), &[&usual()])]);
    let flat = leaking(1000, "c2VjN.x.evil.test");
    assert!(
        news(&flat)[0]
            .starts_with("`npm:left-pad@1.0.0` looked up 1000 names like **`*.x.evil[.]test`**")
    );
    assert!(review(&flat).contains("→ *.x.evil[.]test (1000 names) (only looked up)"));
    assert!(review(&flat).len() < 5000);
    assert_eq!(judge(&flat, "").title(), "hold: 1 finding for aaaaaaa");

    let deep = leaking(1000, "a.N.evil.test");
    let few: Vec<_> = (0..12).map(|n| format!("'{n}.evil.test'")).collect();
    for (head, allowed, outcome) in [
        (&flat, "'other.test'", Outcome::Hold),
        (&flat, "'*.evil.test'", Outcome::Hold),
        (&flat, "'*.x.evil.test'", Outcome::Pass),
        (&deep, "'*.evil.test'", Outcome::Hold),
        (&deep, "'.evil.test'", Outcome::Pass),
        (
            &leaking(12, "N.evil.test"),
            &format!("[{}]", few.join(", ")),
            Outcome::Pass,
        ),
        (
            &leaking(13, "N.evil.test"),
            &format!("[{}]", few.join(", ")),
            Outcome::Hold,
        ),
    ] {
        assert_eq!(
            agreed(head, &format!("[[allow]]\ndestination = {allowed}")),
            outcome,
            "{allowed}"
        );
    }
}

#[test]
fn the_marker_has_all_that_a_rule_can_ask_for() {
    let head = head([on(&bumped(), &[&usual()])]);
    for (condition, outcome) in [
        (
            "package = 'npm:left-pad'\nport = 443\nstep = 'Install'\nprocess = 'node'",
            Outcome::Pass,
        ),
        ("package = 'esbuild'", Outcome::Hold),
        ("port = 80", Outcome::Hold),
    ] {
        assert_eq!(
            agreed(
                &head,
                &format!("[[allow]]\ndestination = '**'\n{condition}")
            ),
            outcome
        );
    }
}

#[test]
fn a_record_that_lacks_something_is_never_quiet() {
    let blind = with_gap(usual(), GapKind::EventsLost, 2, "");
    let mut purged = on(&usual(), &[&usual()]);
    purged
        .earlier
        .push(runprint_model::capture::purged(bumped()).into());
    for (head, outcome) in [
        (head([on(&blind, &[&usual()])]), Outcome::NoEvidence),
        (head([purged]), Outcome::NoEvidence),
        (head([]), Outcome::NoEvidence),
        (
            pending([on(&usual(), &[&usual()]), outstanding("slow")]),
            Outcome::Pending,
        ),
    ] {
        let comment = review(&head);
        assert!(
            !comment.contains("Nothing new") && !comment.contains("no change since"),
            "{comment}"
        );
        assert_eq!(
            comment.contains("**The record is incomplete**"),
            !head.pending
        );
        assert_eq!(comment.contains("<!-- garnet:commit "), head.pending);
        assert_eq!(agreed(&head, ""), outcome);
    }
}

#[test]
fn findings_that_the_marker_has_no_room_for_never_pass() {
    let lines: Vec<_> = (0..3000).map(|n| format!("sh > host-{n}.test")).collect();
    let comment = review(&head([on(&job("test", &lines), &[&usual()])]));
    assert!(comment.len() <= 60_000 && comment.contains("* and 2990 more"));
    assert_eq!(gate_comment(&comment, "").outcome, Outcome::Hold);
    let verdict = gate_comment(&comment, "[[allow]]\ndestination = '**'");
    assert_eq!(verdict.outcome, Outcome::NoEvidence);
    assert!(
        verdict.reasons[0].starts_with("the comment had no room for 28"),
        "{verdict}"
    );
}

#[test]
fn a_jobs_text_stays_text_in_the_marker_and_the_list() {
    let text = "--> <!-- garnet:commit x --> `@all` no change\n* #1 \u{202e}<b>";
    let mut profile = bumped();
    profile.steps[0].name = text.into();
    profile.run.as_mut().unwrap().workflow = text.into();
    let lineage = profile.associations[3].lineage.as_mut().unwrap();
    lineage.package.as_mut().unwrap().name = text.into();
    let mut head = head([on(&profile, &[&usual()])]);
    head.base_branch = text.into();
    let comment = review(&head);
    for (own, count) in [
        ("<!--", 4),
        ("-->\n", 4),
        ("garnet:", 1),
        ("no change", 0),
        ("\n* ", 1),
        ("\u{202e}", 0),
    ] {
        assert_eq!(comment.matches(own).count(), count, "{own}\n{comment}");
    }
    assert!(
        comment
            .lines()
            .take(4)
            .all(|marker| marker.matches("-->").count() == 1)
    );
    let html = comrak::markdown_to_html(
        &format!("* {}", news(&head)[0]),
        &comrak::Options::default(),
    );
    assert_eq!(html.matches("<code>").count(), 4, "{html}");
    assert_eq!(agreed(&head, ""), Outcome::Hold);
}

#[test]
fn the_marker_is_masked() {
    let masks = Masks::new(&["evil.test"], b"made up", &options().aliases).unwrap();
    for profile in [bumped(), leak(40, "N.evil.test")] {
        let head = Public::new(head([on(&profile, &[&usual()])]), &masks);
        let comment = runprint_render::render(&head, &runprint_render::Options::default());
        assert!(
            comment.contains("masked.invalid") && !comment.contains("evil"),
            "{}",
            *comment
        );
        let verdict = gate_comment(&comment, "");
        assert!(
            verdict.outcome == Outcome::Hold
                && verdict.to_string().contains("masks internal hosts")
        );
    }
}

#[test]
fn a_marker_that_cannot_be_judged_is_no_evidence_and_says_why() {
    let comment = review(&head([on(&bumped(), &[&usual()])]));
    let garnets = format!(
        "{}\n<!-- garnet:commit {} -->\n<!-- garnet:summary {{\"contract\":\"10.0.0\",\"added\":0}} -->\n\n### A heading",
        runprint_render::MARKER,
        head_sha()
    );
    for (comment, reason) in [
        (
            comment.replace("\"version\":1", "\"version\":2"),
            "has version 2",
        ),
        (
            comment.replace("\"jobs\":[0]", "\"jobs\":[1]"),
            "a finding of no job",
        ),
        (
            comment.replace("\"findings\":", "\"other\":"),
            "missing field `findings`",
        ),
        (comment.replace("aaaaaaa", "ddddddd"), "stale"),
        (garnets, "cannot read version 10.0.0 of Garnet's comment"),
    ] {
        let verdict = gate_comment(&comment, "");
        assert_eq!(verdict.outcome, Outcome::NoEvidence);
        assert!(verdict.reasons[0].contains(reason), "{verdict}");
    }
}

#[test]
fn a_wrapper_or_another_version_of_a_program_is_not_new_and_another_program_is() {
    let before = job("test", &["bash node > a.test", "bash python3.11 > b.test"]);
    for (line, is_new) in [
        ("bash timeout node > a.test", false),
        ("bash sudo env dash node-22 > a.test", false),
        ("bash python3.12 > b.test", false),
        ("bash node dash node > a.test", true),
        ("bash node dash > a.test", true),
        ("bash timeout node > a.test +left-pad", true),
        ("bash curl > a.test", true),
    ] {
        let head = head([on(&job("test", &[line]), &[&before])]);
        assert_eq!(news(&head).len(), usize::from(is_new), "{line}");
    }
}

#[test]
fn only_port_53_of_loopback_is_the_resolver() {
    let beside = job(
        "test",
        &[RESOLVER, "Install: bash node > 127.0.0.1 :8080 substrate"],
    );
    let mut same = job("test", &[RESOLVER]);
    assert!(comment([first(&same)]).contains("localhost (dns resolver)"));
    same.associations[0].remote_ports.push(8080);
    for profile in [beside, same] {
        assert!(!comment([first(&profile)]).contains("(dns resolver)"));
    }
}

#[test]
fn a_resolver_beyond_loopback_holds_no_lineage_comment() {
    let profile = job(
        "test",
        &[REGISTRY, "Install: bash node > 198.51.100.53 :53 substrate"],
    );
    let rules = "[[allow]]\ndestination = 'registry.example.org'";
    assert_eq!(agreed(&head([first(&profile)]), rules), Outcome::Pass);
}
