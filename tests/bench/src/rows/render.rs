//! From a commit's profiles and their baselines to the comment.

use std::{hint::black_box, time::Instant};

use prost::Message;
use runprint_diff::{Baseline, Head, HeadJob};
use runprint_model::v1::{
    Association, Capture, Lineage, NameSource, Profile, RemoteName, Run, Scope, Step,
};
use runprint_render::{Masks, Options, Public, render};

use crate::{
    Plan,
    report::{Report, Target, median},
};

const JOBS: u32 = 100;
const CHAINS: u32 = 100;
const PATHS: [&[&str]; 5] = [
    &["Runner.Worker", "bash", "node"],
    &["Runner.Worker", "bash", "node", "dash", "node"],
    &["Runner.Worker", "bash", "cargo"],
    &["Runner.Worker", "bash", "make", "dash", "curl"],
    &["Runner.Worker", "node", "git", "git-remote-http"],
];

/// Its chains are those from `first` on.
fn profile(job: u32, first: u32) -> Profile {
    let chain = |chain: u32| {
        let path = PATHS[chain as usize % PATHS.len()];
        Association {
            lineage: Some(Lineage {
                pid: 1000 + chain,
                ancestry: path.iter().map(|name| (*name).to_owned()).collect(),
                attributed: u32::try_from(path.len() - 1).expect("a short path"),
                recorded: true,
                step: 1 + chain % 5,
                package: None,
                script: None,
            }),
            remote_address: format!("198.51.100.{}", chain + 1),
            protocol: "TCP".to_owned(),
            remote_ports: vec![443],
            remote_names: vec![RemoteName {
                name: format!(
                    "host-{}.service-{}.example.org",
                    chain * 37 % 1000,
                    chain % 7
                ),
                source: NameSource::ProcessLookup.into(),
            }],
            scope: Scope::Workload.into(),
            ..Association::default()
        }
    };
    let step = |id| Step {
        id,
        number: id,
        name: format!("Step {id}"),
        ..Step::default()
    };
    Profile {
        id: format!("job-{job}"),
        run: Some(Run {
            workflow: "CI".to_owned(),
            job: format!("test-{job}"),
            ..Run::default()
        }),
        capture: Some(Capture {
            complete: true,
            ..Capture::default()
        }),
        steps: (1..=5).map(step).collect(),
        associations: (first..first + CHAINS).map(chain).collect(),
        ..Profile::default()
    }
}

/// Each job has `changed` chains that its baseline lacks, and the other way round.
fn milliseconds(jobs: u32, changed: u32, rounds: usize) -> Vec<f64> {
    let recorded = (0..jobs).map(|job| {
        let before: Baseline = [profile(job, 0)].into_iter().collect();
        HeadJob {
            base: before.clone(),
            previous: before,
            ..HeadJob::recorded([profile(job, changed)])
        }
    });
    let head = Head {
        jobs: recorded.collect(),
        ..Head::default()
    };
    let head = Public::new(head, Masks::NONE);
    let options = Options::default();
    let time = |_| {
        let started = Instant::now();
        let comment = render(&head, &options);
        let elapsed = started.elapsed();
        assert_eq!(comment.contains("changed since"), changed > 0);
        elapsed.as_secs_f64() * 1e3
    };
    (0..rounds).map(time).collect()
}

/// What every comment costs before it can be rendered.
fn decoding_milliseconds(jobs: u32, rounds: usize) -> Vec<f64> {
    let stored = (0..2 * jobs).map(|job| profile(job, 0).encode_to_vec());
    let stored: Vec<_> = stored.collect();
    let time = |_| {
        let started = Instant::now();
        let decode = |bytes: &Vec<u8>| Profile::decode(&bytes[..]).expect("a profile");
        drop(black_box(stored.iter().map(decode).collect::<Vec<_>>()));
        started.elapsed().as_secs_f64() * 1e3
    };
    (0..rounds).map(time).collect()
}

pub fn measure(plan: Plan, report: &mut Report) {
    let (jobs, rounds) = (plan.size(JOBS), plan.rounds_or(21));
    report.row(
        "render",
        &format!("comparing and rendering {jobs} jobs of {CHAINS} chains"),
    );
    report.add(
        "only decoding their profiles and baselines",
        "ms",
        decoding_milliseconds(jobs, rounds),
    );
    for (name, changed) in [("no change", 0), ("two chains changed in every job", 2)] {
        let usual = milliseconds(jobs, changed, rounds);
        report.judge(name, "ms", usual.clone(), Target::AtMost(10.0));
        if !plan.no_tenfold {
            let longer = milliseconds(jobs * 10, changed, rounds.min(5));
            let growth = longer.iter().map(|longer| longer / median(&usual));
            report.add(&format!("tenfold, {name}: time"), "times", growth);
        }
    }
}
