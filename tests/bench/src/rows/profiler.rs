//! The fold alone, on one thread.

use std::{
    hint::black_box,
    process::Command,
    time::{Duration, Instant},
};

use prost::Message;
use runprint_model::{
    JobId, batch,
    v1::{
        Adopt, Batch, Envelope, Event, Exec, Exit, Fork, JobEnded, JobStarted, Origin, Profile,
        event::Kind,
    },
};
use runprint_profiler::JobFold;

use crate::{
    accounting::{self, MEGABYTE},
    host::Host,
    replay::{self, MINUTE, Replay},
    report::{Report, Target, median},
};

const JOBS: u32 = 100;
const PROCESSES: u32 = 1_000_000;
const PROCESSES_A_BATCH: u32 = 1000;

fn new_fold(job: JobId) -> JobFold {
    JobFold::new("bench".parse().expect("a name"), job)
}

pub fn assert_complete(profile: &Profile) {
    let capture = profile.capture.as_ref().expect("a capture state");
    assert!(
        capture.complete,
        "a replayed job is incomplete: {capture:?}"
    );
}

pub fn measure(host: &Host, report: &mut Report) {
    let (replay, job) = (Replay::new(host, 5 * MINUTE), replay::new_job());
    let (envelopes, jobs) = (replay.envelopes(job), host.plan.size(JOBS));
    let title = format!(
        "{jobs} recorded jobs of {} events in {} batches",
        replay.events,
        envelopes.len()
    );
    report.row("profiler", &title);
    let fold = || {
        let mut fold = new_fold(job);
        assert!(envelopes.iter().all(|envelope| fold.accept(envelope)));
        let (checkpoint, profile) = (fold.checkpoint(), fold.profile());
        assert_complete(&profile);
        (fold, checkpoint, profile)
    };
    let decode = || {
        for envelope in &envelopes {
            batch::for_each_event(envelope, |event| drop(black_box(event))).expect("a batch");
        }
    };
    let rate = |jobs: u32, work: &dyn Fn()| {
        let started = Instant::now();
        (0..jobs).for_each(|_| work());
        f64::from(jobs) * replay.events as f64 / started.elapsed().as_secs_f64() / 1e6
    };
    let seal = || drop(black_box(fold()));
    let rounds = (0..host.plan.rounds_or(5)).map(|_| (rate(jobs, &decode), rate(jobs, &seal)));
    let (decoded, sealed): (Vec<_>, Vec<_>) = rounds.unzip();
    let usual = median(&sealed);
    report.add("only expanding and decoding", "M events/s", decoded);
    report.judge(
        "folding, with a checkpoint and the profile",
        "M events/s",
        sealed,
        Target::AtLeast(2.0),
    );
    if !host.plan.no_tenfold {
        report.add(
            "tenfold: time",
            "times",
            [usual / rate(jobs * 10, &seal) * 10.0],
        );
    }
    let (open, checkpoint, profile) = fold();
    let sent: usize = envelopes.iter().map(Message::encoded_len).sum();
    for (name, bytes) in [
        ("batches", sent),
        ("memory", open.memory_bytes()),
        ("checkpoint", checkpoint.len()),
        ("profile", profile.encoded_len()),
    ] {
        report.add(&format!("one job's {name}"), "kB", [bytes as f64 / 1e3]);
    }

    let count = host.plan.size(PROCESSES);
    let [seconds, megabytes] = in_a_child(count);
    report.add(&format!("a job of {count} processes: time"), "s", [seconds]);
    let name = format!("a job of {count} processes: peak memory");
    report.judge(&name, "MB", [megabytes], Target::AtMost(100.0));
    if !host.plan.no_tenfold {
        let [longer, megabytes] = in_a_child(count * 10);
        report.add("tenfold processes: time", "times", [longer / seconds]);
        report.add("tenfold processes: peak memory", "MB", [megabytes]);
    }
}

fn in_a_child(count: u32) -> [f64; 2] {
    let mut child = Command::new("/proc/self/exe");
    let output = child
        .args(["--fold-processes", &count.to_string()])
        .output();
    let output = output.expect("run the fold");
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// Folds, checkpoints, restores and seals one job, and prints the seconds that this took and
/// this process's peak megabytes.
pub fn fold_processes(count: u32) {
    let job = replay::new_job();
    let (mut fold, mut spent, mut sequence) = (new_fold(job), Duration::ZERO, 0);
    let total = u64::from(count.div_ceil(PROCESSES_A_BATCH)) + 2;
    let mut send = |kinds: Vec<Kind>| {
        sequence += 1;
        let event = |kind| Event {
            elapsed_ms: sequence * 1000,
            kind: Some(kind),
        };
        let batch = Batch {
            job_started_at: None,
            events: kinds.into_iter().map(event).collect(),
        };
        let envelope = Envelope {
            job_id: job.as_bytes().to_vec(),
            ..replay::envelope(&batch, sequence, total)
        };
        let started = Instant::now();
        assert!(fold.accept(&envelope));
        spent += started.elapsed();
    };
    let root = Adopt {
        process: 1,
        program: b"make".to_vec(),
        origin: Origin::Root.into(),
        ..Adopt::default()
    };
    send(vec![
        Kind::JobStarted(JobStarted::default()),
        Kind::Adopt(root),
    ]);
    for first in (0..count).step_by(PROCESSES_A_BATCH as usize) {
        let last = count.min(first + PROCESSES_A_BATCH);
        send((first + 2..last + 2).flat_map(life).collect());
    }
    send(vec![Kind::JobEnded(JobEnded::default())]);

    let started = Instant::now();
    let restored = JobFold::restore(&fold.checkpoint()).expect("a checkpoint");
    assert_complete(&restored.profile());
    let seconds = (spent + started.elapsed()).as_secs_f64();
    let peak = accounting::peak_resident_bytes(std::process::id()) as f64 / MEGABYTE;
    println!("{:?}", [seconds, peak]);
}

/// Every fourth process is the root's child, and the others are its descendants.
fn life(process: u32) -> [Kind; 3] {
    let depth = (process - 2) % 4;
    let parent = if depth == 0 { 1 } else { process - 1 };
    let program = ["dash", "gcc", "collect2", "ld"][depth as usize].into();
    [
        Kind::Fork(Fork {
            process,
            parent,
            pid: process % (1 << 22),
            step: 0,
        }),
        Kind::Exec(Exec {
            interpreted: None,
            process,
            program,
            script: None,
        }),
        Kind::Exit(Exit { process }),
    ]
}
