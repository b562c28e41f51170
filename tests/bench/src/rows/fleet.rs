//! Many agents that each send their batches as the real one did, and how soon a job's profile can be read.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::try_join_all, stream};
use runprint_model::JobId;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    host::Host,
    replay::{self, MINUTE, Replay},
    report::{Report, Target, rank},
    stack::{Agent, RETRY, Stack, await_profile},
};

const AGENTS: [u32; 2] = [1000, 10_000];
/// Long enough for every open job to be saved.
const WATCHED: Duration = MINUTE;
const JOINING_AT_ONCE: usize = 64;

struct Runner {
    agent: Agent,
    job: JobId,
    next_batch: usize,
    /// How far into its job it is at the start.
    head_start: Duration,
}

/// Connects each agent and brings it part of the way through a job, each to another point.
async fn join(stack: &Stack, replay: &Replay, agents: u32) -> Vec<Runner> {
    let join_one = async |number| {
        let (mut agent, job) = (Agent::new(number), replay::new_job());
        let head_start = replay.length() * number / agents;
        let next_batch = replay.times.partition_point(|made| *made < head_start);
        agent.submit(&replay.envelopes(job)[..next_batch]).await;
        Runner {
            agent,
            job,
            next_batch,
            head_start,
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
/// Also returns the number of batches.
async fn run(
    stack: &Stack,
    replay: &Arc<Replay>,
    runners: Vec<Runner>,
    watched: Duration,
) -> (Vec<f64>, usize) {
    let start = Instant::now();
    let tasks = runners.into_iter().map(|mut runner| {
        let (replay, api) = (replay.clone(), stack.api());
        tokio::spawn(async move {
            let Runner {
                agent,
                job,
                next_batch,
                head_start,
            } = &mut runner;
            let (mut began, mut waits, mut sent) = (start - *head_start, Vec::new(), 0);
            while let due = began + replay.times[*next_batch]
                && due < start + watched
            {
                sleep_until(due).await;
                agent.submit(&[replay.envelope(*job, *next_batch)]).await;
                (*next_batch, sent) = ((*next_batch + 1) % replay.batches(), sent + 1);
                if *next_batch == 0 {
                    began = due;
                    let ended = std::mem::replace(job, replay::new_job());
                    let profile = await_profile(api.clone(), agent.name.clone(), ended);
                    waits.push(tokio::spawn(async move {
                        sleep(RETRY).await;
                        profile.await;
                        due.elapsed().as_secs_f64() * 1e3
                    }));
                }
            }
            // The runner stays connected until all have finished.
            (try_join_all(waits).await.expect("wait"), sent, runner)
        })
    });
    let finished = try_join_all(tasks).await.expect("send");
    let sent = finished.iter().map(|(_, sent, _)| sent).sum();
    let waits = finished.into_iter().flat_map(|(waits, ..)| waits);
    (waits.collect(), sent)
}

pub fn measure(host: &Host, report: &mut Report) {
    let (replays, watched) = (
        [1, 5].map(|it| Arc::new(Replay::new(host, it * MINUTE))),
        WATCHED / host.plan.shrink,
    );
    report.row(
        "fleet",
        &format!("agents that are never idle, for {watched:?}"),
    );
    let stack = host.stack();
    let [short, long] = &replays;
    let fleets = [(AGENTS[0], short), (AGENTS[1], long), (AGENTS[1], short)];
    for (agents, replay) in fleets
        .into_iter()
        .take(if host.plan.no_tenfold { 1 } else { 3 })
    {
        let agents = host.plan.size(agents);
        let name = format!("{agents} in jobs of {} s", replay.length().as_secs());
        let runners = stack.runtime.block_on(join(stack, replay, agents));
        let before = stack.log_bytes();
        let ((waits, batches), cost) = stack.cost_of(run(stack, replay, runners, watched));
        report.add(
            &format!("{name}: jobs that ended"),
            "",
            [waits.len() as f64],
        );
        report.judge(
            &format!("{name}: end to profile, 99th percentile"),
            "ms",
            [rank(&waits, 0.99)],
            Target::AtMost(1000.0),
        );
        report.add(&format!("{name}: end to profile"), "ms", waits);
        let a_second = |amount: f64| [amount / watched.as_secs_f64()];
        report.add(
            &format!("{name}: batches"),
            "a second",
            a_second(batches as f64),
        );
        for (part, seconds) in cost {
            report.add(
                &format!("{name}: CPU of {part}"),
                "cores",
                a_second(seconds),
            );
        }
        let logged = (stack.log_bytes() - before) / f64::from(agents);
        report.add(
            &format!("{name}: disk of Kafka, for each"),
            "bytes/s",
            a_second(logged),
        );
        for (part, megabytes) in stack.peak_megabytes() {
            report.add(&format!("{name}: memory of {part}"), "MB", [megabytes]);
        }
    }
}
