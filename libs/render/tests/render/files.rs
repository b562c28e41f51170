//! How loose profiles are paired into a head.

use runprint_diff::{Files, Overrides, Source};
use runprint_model::v1::{GapKind, Profile};
use runprint_render::stated::StatedComment;

use crate::build::*;

fn sources(profiles: &[Profile], commit: char) -> Vec<Source> {
    let sources = profiles
        .iter()
        .cloned()
        .enumerate()
        .map(|(n, mut profile)| {
            profile.run.as_mut().unwrap().commit_sha = sha(commit).as_str().to_uppercase();
            let name = format!("{commit}{n}.json");
            Source { name, profile }
        });
    sources.collect()
}

/// Also checks that the order of the files does not matter.
fn assemble(head: &[Profile], previous: &[Profile]) -> (StatedComment, Vec<String>) {
    let (mut head, mut previous) = (sources(head, 'a'), sources(previous, 'b'));
    let files = Files::new(head.clone(), previous.clone(), Overrides::default()).unwrap();
    head.reverse();
    previous.reverse();
    let reversed = Files::new(head, previous, Overrides::default()).unwrap();
    let body = render(&files.head, &options());
    assert_eq!(body, render(&reversed.head, &options()));
    (parse(&body), files.notes)
}

#[test]
fn each_leg_is_compared_with_its_own_and_the_latest_attempt_wins() {
    let before = [
        leg(usual(), &["arm"]),
        leg(bumped(), &["x64"]),
        job("gone", NO_LINES),
    ];
    let mut again = leg(bumped(), &["arm"]);
    again.run.as_mut().unwrap().run_attempt = 2;
    let (facts, notes) = assemble(&[again, before[1].clone(), before[0].clone()], &before);
    let jobs: Vec<_> = facts
        .jobs
        .iter()
        .map(|job| (&*job.job, job.unchanged))
        .collect();
    assert_eq!(jobs, [("test (arm)", false), ("test (x64)", true)]);
    assert_eq!(notes, ["a2.json is replaced by a0.json"]);
    assert_eq!(
        (&*facts.notices[0].job, &*facts.notices[0].text),
        ("gone", "no longer run.")
    );
}

#[test]
fn records_that_nothing_tells_apart_are_merged_and_none_is_lost() {
    let other = with_gap(job("test", &[CHECKOUT]), GapKind::EventsLost, 1, "");
    let (facts, _) = assemble(&[job("test", &[REGISTRY]), other], &[]);
    assert_eq!(
        facts.jobs[0].steps,
        [("Check out".to_owned(), 1), ("Install".to_owned(), 1)]
    );
    assert!(facts.incomplete);
}

#[test]
fn records_that_are_shown_as_one_keep_every_kind_of_activity() {
    let lookup = |name| job("test", &[format!("Leak: sh > {name} lookup")]);
    let both = sources(&[lookup("one.evil.test"), lookup("two.evil.test")], 'a');
    let files = Files::new(both, sources(&[usual()], 'b'), Overrides::default());
    let verdict = judge(&files.unwrap().head, "");
    assert_eq!(held(&verdict), ["one.evil.test", "two.evil.test"]);
}

#[test]
fn two_calls_of_one_reusable_workflow_are_two_jobs() {
    let called = |caller: &str, lines: &[&str]| {
        let mut profile = job("build", lines);
        profile.run.as_mut().unwrap().job_name = format!("{caller} / build");
        profile
    };
    let (api, web) = (called("api", &[REGISTRY]), called("web", NO_LINES));
    let (facts, _) = assemble(&[api.clone(), called("web", &[REGISTRY])], &[api, web]);
    let jobs: Vec<_> = facts
        .jobs
        .iter()
        .map(|it| (&*it.job, it.unchanged))
        .collect();
    assert_eq!(jobs, [("api / build", true), ("web / build", false)]);
}

#[test]
fn a_profile_without_the_workflows_file_matches_by_its_name() {
    let mut old = usual();
    old.run.as_mut().unwrap().workflow_path.clear();
    assert!(assemble(&[usual()], &[old]).0.jobs[0].unchanged);
}

#[test]
fn an_incomplete_previous_profile_is_left_out_with_a_note() {
    let (facts, notes) = assemble(&[usual()], &[with_gap(usual(), GapKind::EventsLost, 1, "")]);
    assert_eq!(facts.comparison, None);
    assert_eq!(
        notes,
        ["b0.json is incomplete or cancelled, so it is no baseline"]
    );
}
