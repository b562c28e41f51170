//! Random heads, against facts worked out here with plain sets.

use std::collections::BTreeSet;

use proptest::{collection::vec, option, prelude::*, sample::select};
use runprint_diff::{Aliases, Head};
use runprint_model::v1::{GapKind, Profile};
use runprint_policy::{Detail, Outcome, suggest_policy};
use runprint_render::{
    Options,
    report::{Process, Report, Row},
    stated::{Counts, Delta, Mark, StatedJob, Tree},
};

use crate::build::*;

#[derive(Debug, Clone)]
struct Reach {
    step: &'static str,
    path: String,
    host: &'static str,
    substrate: bool,
}

#[derive(Debug, Clone)]
struct Case {
    now: Vec<Reach>,
    before: Option<Vec<Reach>>,
    complete: bool,
}

type Chains = BTreeSet<(String, String)>;

fn reaches() -> impl Strategy<Value = Vec<Reach>> {
    let hosts = &[
        "a.test",
        "b.a.test",
        "c.example.org",
        "db",
        "198.51.100.9",
        "2001:db8::9",
    ];
    let parts = (
        select(&["", "Build", "Install", "Test"]),
        vec(select(&["bash", "node", "curl"]), 1..4),
        select(hosts),
        prop::bool::weighted(0.2),
    );
    let reach = parts.prop_map(|(step, path, host, substrate)| Reach {
        step,
        path: path.join(" "),
        host,
        substrate,
    });
    vec(reach, 0..8)
}

fn cases() -> impl Strategy<Value = Vec<Case>> {
    // The baseline shares a prefix with the head, or they would hardly ever agree.
    let before = option::weighted(0.7, (0..12_usize, prop_oneof![Just(Vec::new()), reaches()]));
    let parts = (reaches(), before, prop::bool::weighted(0.9));
    let case = parts.prop_map(|(now, before, complete)| Case {
        before: before.map(|(shared, own)| now.iter().take(shared).cloned().chain(own).collect()),
        now,
        complete,
    });
    vec(case, 1..4)
}

fn profile(index: usize, reaches: &[Reach]) -> Profile {
    let lines = reaches.iter().map(
        |Reach {
             step,
             path,
             host,
             substrate,
         }| {
            let scope = if *substrate { " substrate" } else { "" };
            format!("{step}: {path} > {host}{scope}")
        },
    );
    job(&format!("job-{index}"), &lines.collect::<Vec<_>>())
}

fn profiles(cases: &[Case]) -> Vec<(Profile, Option<Profile>)> {
    let pairs = cases.iter().enumerate().map(|(index, case)| {
        let mut now = profile(index, &case.now);
        if !case.complete {
            now = with_gap(now, GapKind::EventsLost, 1, "");
        }
        (now, case.before.as_ref().map(|old| profile(index, old)))
    });
    pairs.collect()
}

fn head_of(profiles: &[(Profile, Option<Profile>)]) -> Head {
    head(profiles.iter().map(|(now, before)| match before {
        Some(before) => compared(now, before),
        None => first(now),
    }))
}

fn chains<'a>(reaches: impl IntoIterator<Item = &'a Reach>, substrate: bool) -> Chains {
    let kept = reaches.into_iter().filter(|r| r.substrate == substrate);
    kept.map(|r| (format!("Runner.Worker {}", r.path), r.host.to_owned()))
        .collect()
}

/// Those of `these` that `others` lack, where a shell that only starts a program makes no difference.
fn beyond(these: &Chains, others: &Chains) -> Chains {
    let programs = |(path, host): &(String, String)| (path.replace("bash ", ""), host.clone());
    let others: Chains = others.iter().map(programs).collect();
    these
        .iter()
        .filter(|it| !others.contains(&programs(it)))
        .cloned()
        .collect()
}

fn hosts<'a>(chains: impl IntoIterator<Item = &'a (String, String)>) -> usize {
    let hosts: BTreeSet<_> = chains.into_iter().map(|(_, host)| host).collect();
    hosts.len()
}

fn leaves(tree: &Tree, mark: Mark) -> Chains {
    let marked = tree.leaves.iter().filter(|leaf| leaf.mark == mark);
    let chains: Chains = marked
        .map(|l| (l.path.join(" "), l.destination.clone()))
        .collect();
    assert_eq!(chains.len(), tree.marked(mark), "a leaf is repeated");
    chains
}

fn check_job(job: &StatedJob, case: &Case, comparing: bool, several: bool) {
    let now = chains(&case.now, false);
    let before = if comparing {
        chains(case.before.iter().flatten(), false)
    } else {
        now.clone()
    };
    let (added, removed) = (&now - &before, &before - &now);
    assert_eq!(leaves(&job.tree, Mark::Plain), &now & &before);
    assert_eq!(leaves(&job.tree, Mark::Added), added);
    assert_eq!(leaves(&job.tree, Mark::Removed), removed);
    assert_eq!(leaves(&job.substrate, Mark::Plain), chains(&case.now, true));
    let delta = Delta {
        added: added.len(),
        removed: removed.len(),
    };
    assert_eq!(job.delta, (now != before).then_some(delta));
    let compared = case.before.is_some() && case.complete && !case.now.is_empty();
    assert_eq!(job.unchanged, compared && now == before);

    let of_step = |step: &str| chains(case.now.iter().filter(|r| r.step == step), false);
    let named = ["Build", "Install", "Test"].map(of_step);
    let groups = named.iter().filter(|chains| !chains.is_empty()).count();
    assert_eq!(
        (job.steps.len(), job.more_steps),
        (groups.min(2), groups.saturating_sub(2))
    );
    for (step, reached) in &job.steps {
        assert_eq!(*reached, hosts(&of_step(step)));
    }
    let covered = groups <= 2 && named.into_iter().flatten().collect::<Chains>() == now;
    let counted = !job.tree.leaves.is_empty() && (groups == 0 || (several && !covered));
    let counts = Counts {
        chains: now.len(),
        destinations: hosts(&now),
    };
    assert_eq!(job.counts, counted.then_some(counts));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_comment_parses_to_its_heads_facts_and_counts(cases in cases()) {
        let facts = parse(&render(&head_of(&profiles(&cases)), &options()));
        let comparing = cases.iter().any(|case| case.before.is_some());
        prop_assert_eq!(facts.jobs.len(), cases.len());
        for (job, case) in facts.jobs.iter().zip(&cases) {
            check_job(job, case, comparing, cases.len() > 1);
        }
        let trees = cases.iter().flat_map(|case| [false, true].map(|s| chains(&case.now, s)));
        let all: Vec<_> = trees.flatten().collect();
        prop_assert_eq!(facts.totals, Some(Counts { chains: all.len(), destinations: hosts(&all) }));
        prop_assert_eq!(facts.commit, Some(head_sha()));
        prop_assert_eq!(facts.incomplete, cases.iter().any(|case| !case.complete));
        let changed = facts.jobs.iter().any(|job| job.delta.is_some());
        let stated = comparing && (changed || !facts.incomplete);
        prop_assert_eq!(facts.comparison.map(|c| c.changed), stated.then_some(changed));
    }

    #[test]
    fn the_lineage_layout_parses_to_every_chain(cases in cases()) {
        let facts = parse(&render(&head_of(&profiles(&cases)), &lineage_options()));
        prop_assert_eq!(facts.jobs.len(), cases.len());
        for (job, case) in facts.jobs.iter().zip(&cases) {
            let all = &chains(&case.now, false) | &chains(&case.now, true);
            prop_assert_eq!(leaves(&job.tree, Mark::Plain), all);
            let paths: BTreeSet<_> = case.now.iter().map(|reach| &reach.path).collect();
            prop_assert_eq!(job.processes.unwrap_or(0), paths.len());
            for leaf in &job.tree.leaves {
                let own = case.now.iter().filter(|r| r.path == leaf.path[1..].join(" "));
                let steps: BTreeSet<_> = own.map(|r| r.step).filter(|s| !s.is_empty()).collect();
                prop_assert_eq!(&leaf.steps, &Vec::from_iter(steps));
                prop_assert!(leaf.bold);
            }
        }
    }

    #[test]
    fn the_order_of_the_input_changes_nothing(
        (cases, shuffled) in cases().prop_flat_map(|cases| {
            let each: Vec<_> = cases.iter().map(|c| Just(c.now.clone()).prop_shuffle()).collect();
            (Just(cases), each)
        }),
    ) {
        let mut reordered = cases.clone();
        for (case, now) in reordered.iter_mut().zip(shuffled) {
            case.now = now;
            case.before.iter_mut().for_each(|before| before.reverse());
        }
        let (one, mut other) = (profiles(&cases), profiles(&reordered));
        other.reverse();
        for options in [options(), lineage_options(), Options::default()] {
            prop_assert_eq!(render(&head_of(&one), &options), render(&head_of(&other), &options));
        }
    }

    #[test]
    fn the_gate_passes_just_when_nothing_is_new_or_the_suggested_policy_allows_it(
        cases in cases(),
        brand in select(&["Runprint", "Garnet"]),
    ) {
        let profiles = profiles(&cases);
        let head = head_of(&profiles);
        let comment = render(&head, &Options { brand: brand.into(), ..options() });
        let sides = |case: &Case| (chains(&case.now, false), chains(case.before.iter().flatten(), false));
        let has_new_chain = cases.iter().map(sides).any(|(now, before)| !now.is_subset(&before));
        let has_new_programs = cases.iter().map(sides).any(|(now, before)| !beyond(&now, &before).is_empty());
        let outcome = |holds| match holds {
            _ if cases.iter().any(|case| !case.complete) => Outcome::NoEvidence,
            true => Outcome::Hold,
            false => Outcome::Pass,
        };
        let now: Vec<_> = profiles.iter().map(|(now, _)| now.clone()).collect();
        let aliases = options().aliases;
        let suggested = suggest_policy(&now, Detail::Process, &aliases);
        for rules in ["", &suggested] {
            prop_assert_eq!(gate_comment(&comment, rules).outcome, outcome(has_new_chain && rules.is_empty()));
            let expected = outcome(has_new_programs && rules.is_empty());
            prop_assert_eq!(judge(&head, rules).outcome, expected);
            prop_assert_eq!(gate_comment(&review(&head), rules).outcome, expected);
        }
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_report_has_every_contact_and_marks_the_chains_on_one_side(now in reaches(), before in reaches()) {
        let job = compared(&profile(0, &now), &profile(0, &before));
        let report = Report::new(job.diff(&Aliases::default()), &job.latest[0]);
        let of = |rows: &mut dyn Iterator<Item = &Row>| {
            let chain = |row: &Row| {
                let path: Vec<_> = row.job_path().iter().map(Process::shown).collect();
                (path.join(" "), row.object())
            };
            rows.filter(|row| !row.is_substrate()).map(chain).collect::<Chains>()
        };
        let (is, was) = (chains(&now, false), chains(&before, false));
        prop_assert_eq!(of(&mut report.added.iter()), beyond(&is, &was));
        prop_assert_eq!(of(&mut report.removed.iter()), beyond(&was, &is));
        prop_assert_eq!(report.added.iter().filter(|it| !it.is_substrate()).count(), beyond(&is, &was).len());
        let mut marked = report.rows.iter().filter(|row| row.is_added());
        prop_assert_eq!(of(&mut marked), beyond(&is, &was));
        let behind: usize = report.rows.iter().map(|row| row.sources().count()).sum();
        prop_assert_eq!(behind, now.len());
    }
}
