//! What is cut from a comment that would be too long.

use runprint_model::v1::{GapKind, Profile};
use runprint_policy::Outcome;
use runprint_render::stated::{Delta, Mark, StatedComment};

use crate::build::*;

fn hosts(count: usize, kind: &str, flags: &str) -> Vec<String> {
    let line = |n| format!("Crawl: bash curl > {kind}-{n:04}.example.org{flags}");
    (0..count).map(line).collect()
}

fn fitted(body: &str) -> (StatedComment, Outcome) {
    assert!(body.len() <= 60_000, "{}", body.len());
    (parse(body), gate_comment(body, "").outcome)
}

#[test]
fn substrate_goes_first_then_unchanged_workload_then_removals_then_additions() {
    const ALL: &str = "all";
    for (sizes, expected, outcome) in [
        ([5, 5, 5, 2_000], [ALL, ALL, ALL, "some"], Outcome::Hold),
        ([5, 5, 2_000, 5], [ALL, ALL, "some", "none"], Outcome::Hold),
        (
            [5, 2_000, 5, 5],
            [ALL, "some", "none", "none"],
            Outcome::Hold,
        ),
        (
            [2_000, 5, 5, 5],
            ["some", "none", "none", "none"],
            Outcome::NoEvidence,
        ),
    ] {
        let [added, removed, kept, substrate] = sizes;
        let mut kept = hosts(kept, "kept", "");
        kept.push("Deploy: aws > 169.254.170.2".into());
        let now = [
            hosts(added, "added", ""),
            kept.clone(),
            hosts(substrate, "own", " substrate"),
        ];
        let before = [hosts(removed, "gone", ""), kept];
        let body = comment([compared(
            &job("a", &now.concat()),
            &job("a", &before.concat()),
        )]);
        let (facts, judged) = fitted(&body);
        let job = &facts.jobs[0];
        let plain = job.tree.marked(Mark::Plain) - 1;
        let shown = [
            job.tree.marked(Mark::Added),
            job.tree.marked(Mark::Removed),
            plain,
            job.substrate.leaves.len(),
        ];
        let share: [_; 4] = std::array::from_fn(|tier| match shown[tier] {
            0 => "none",
            count if count == sizes[tier] => ALL,
            _ => "some",
        });
        assert_eq!((share, judged), (expected, outcome));
        assert!(body.contains("169.254.170.2 (instance metadata)"));
        assert_eq!(job.delta, Some(Delta { added, removed }));
        assert_eq!(
            facts.totals.unwrap().chains,
            added + sizes[2] + substrate + 1
        );
    }
}

#[test]
fn a_cut_that_hides_nothing_new_still_passes() {
    let big = job("a", &hosts(5_000, "kept", ""));
    assert_eq!(fitted(&comment([compared(&big, &big)])).1, Outcome::Pass);
}

#[test]
fn a_cut_first_record_is_no_evidence_in_either_layout() {
    let big = job("a", &hosts(5_000, "new", ""));
    for body in [comment([first(&big)]), bare_lineage(&head([first(&big)]))] {
        assert_eq!(fitted(&body).1, Outcome::NoEvidence);
        let everything = "[[allow]]\ndestination = '**'";
        assert_eq!(gate_comment(&body, everything).outcome, Outcome::NoEvidence);
    }
}

#[test]
fn a_noisy_job_does_not_crowd_out_anothers_addition() {
    let (noisy, quiet) = (job("a", &hosts(5_000, "new", "")), job("a", NO_LINES));
    let body = comment([compared(&noisy, &quiet), compared(&bumped(), &usual())]);
    assert_eq!(fitted(&body).0.jobs[1].tree.marked(Mark::Added), 1);
}

fn matrix(legs: usize, profile: fn() -> Profile) -> Vec<Profile> {
    (0..legs)
        .map(|n| leg(profile(), &[&format!("{n:03}")]))
        .collect()
}

#[test]
fn when_the_rows_do_not_fit_unchanged_jobs_become_one_line() {
    let (mut now, before) = (matrix(256, usual), matrix(256, usual));
    now[255] = leg(bumped(), &["255"]);
    let body = comment(now.iter().zip(&before).map(|(now, old)| compared(now, old)));
    assert!(body.contains("\n<sub>255&nbsp;unchanged jobs not shown · 765&nbsp;chains</sub>\n"));
    let (facts, outcome) = fitted(&body);
    assert_eq!((facts.recorded_jobs, outcome), (Some(256), Outcome::Hold));
    assert_eq!(facts.jobs[0].tree.cut + facts.jobs[0].substrate.cut, 0);
}

#[test]
fn jobs_for_which_there_is_still_no_room_are_counted_and_are_no_evidence() {
    let (mut now, before) = (matrix(256, bumped), matrix(256, usual));
    now[200] = leg(
        job("test", &[REGISTRY, "curl > odd-one-out.test"]),
        &["200"],
    );
    now[255] = with_gap(now[255].clone(), GapKind::EventsLost, 1, "");
    let body = comment(now.iter().zip(&before).map(|(now, old)| compared(now, old)));
    let (facts, outcome) = fitted(&body);
    assert_eq!(outcome, Outcome::NoEvidence);
    assert!(body.contains("odd-one-out[.]test") && body.contains("capture incomplete"));
    let shown: usize = facts
        .jobs
        .iter()
        .map(|job| job.tree.marked(Mark::Added))
        .sum();
    assert_eq!(shown + facts.hidden_others.delta.added, 256);

    let listed = (0..2_000).map(|n| unrecorded(&format!("macos-{n}"), false));
    let body = comment(listed.chain([compared(&now[0], &before[0])]));
    assert_eq!(fitted(&body).0.jobs[0].tree.marked(Mark::Added), 1);
}
