//! Many agents that each send a batch a second, and how soon a job's profile can be read.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::try_join_all, stream};
use runprint_model::JobId;
use tokio::time::{Instant, sleep_until};

use super::pipeline::report_cpu;
use crate::{
    host::Host,
    replay::{self, MINUTE, Replay},
    report::{Report, Target, rank},
    stack::{Agent, Stack, await_profile},
};

const AGENTS: u32 = 1000;
const SECONDS: u32 = 20;
const JOINING_AT_ONCE: usize = 64;

struct Runner {
    agent: Agent,
    job: JobId,
    next_batch: usize,
}

/// Connects each agent and brings it part of the way through a job, each to another point.
async fn join(stack: &Stack, replay: &Replay, agents: u32) -> Vec<Runner> {
    let join_one = async |number| {
        let (mut agent, job) = (Agent::new(number), replay::new_job());
        let next_batch = replay.batches() - 1 - number as usize % (replay.batches() - 1);
        agent.submit(&replay.envelopes(job)[..next_batch]).await;
        Runner {
            agent,
            job,
            next_batch,
        }
    };
    let runners = stream::iter(0..agents)
        .map(join_one)
        .buffered(JOINING_AT_ONCE)
        .collect()
        .await;
    // The profiler has caught up once whole jobs, sent after those and to every partition, are in.
    let mut agent = Agent::new(agents);
    let jobs = [(); 100].map(|()| replay::new_job());
    for job in jobs {
        agent.submit(&replay.envelopes(job)).await;
    }
    for job in jobs {
        await_profile(stack.api(), agent.name.clone(), job).await;
    }
    runners
}

/// Milliseconds from when each job's last batch was due, so that a late sender hides nothing.
async fn run(stack: &Stack, replay: &Arc<Replay>, runners: Vec<Runner>) -> Vec<f64> {
    let (start, count) = (Instant::now(), runners.len() as f64);
    let tasks = runners.into_iter().enumerate().map(|(number, mut runner)| {
        let (replay, api) = (replay.clone(), stack.api());
        let phase = Duration::from_secs_f64(number as f64 / count);
        tokio::spawn(async move {
            let mut waits = Vec::new();
            for second in 0..SECONDS {
                let due = start + phase + Duration::from_secs(second.into());
                sleep_until(due).await;
                let Runner {
                    agent,
                    job,
                    next_batch,
                } = &mut runner;
                agent.submit(&[replay.envelope(*job, *next_batch)]).await;
                *next_batch = (*next_batch + 1) % replay.batches();
                if *next_batch == 0 {
                    let ended = std::mem::replace(job, replay::new_job());
                    let profile = await_profile(api.clone(), agent.name.clone(), ended);
                    waits.push(tokio::spawn(async move {
                        profile.await;
                        due.elapsed().as_secs_f64() * 1e3
                    }));
                }
            }
            // The runner stays connected until all have finished.
            (try_join_all(waits).await.expect("wait"), runner)
        })
    });
    let finished = try_join_all(tasks).await.expect("send");
    finished.into_iter().flat_map(|(waits, _)| waits).collect()
}

pub fn measure(host: &Host, report: &mut Report) {
    // Jobs so short give enough ends for a 99th percentile.
    let replay = Arc::new(Replay::new(host, MINUTE));
    let agents = host.plan.size(AGENTS);
    let rate = replay.events / replay.batches();
    report.row(
        "fleet",
        &format!("{agents} agents at {rate} events a second each, for {SECONDS} s"),
    );
    let stack = host.stack();
    let sizes = [
        ("fleet", agents, Some(Target::AtMost(1000.0))),
        ("tenfold", agents * 10, None),
    ];
    for (name, agents, target) in sizes
        .into_iter()
        .take(if host.plan.no_tenfold { 1 } else { 2 })
    {
        let runners = stack.runtime.block_on(join(stack, &replay, agents));
        let before = stack.log_bytes();
        let (waits, cost) = stack.cost_of(run(stack, &replay, runners));
        report.add(
            &format!("{name}: jobs that ended"),
            "",
            [waits.len() as f64],
        );
        report.judge(
            &format!("{name}: end to profile, 99th percentile"),
            "ms",
            [rank(&waits, 0.99)],
            target,
        );
        report.add(&format!("{name}: end to profile"), "ms", waits);
        report_cpu(name, &[cost], (agents * SECONDS) as usize, report);
        let logged = (stack.log_bytes() - before) / f64::from(agents * SECONDS);
        report.add(&format!("{name}: disk of Kafka"), "bytes/batch", [logged]);
        for (part, megabytes) in stack.peak_megabytes() {
            report.add(&format!("{name}: memory of {part}"), "MB", [megabytes]);
        }
    }
}
