//! From gRPC to the stored profile as fast as it will go, beside plain Kafka clients.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, future::try_join_all, stream};
use prost::Message;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{Consumer, StreamConsumer},
    producer::{FutureProducer, FutureRecord},
};
use runprint_model::{AgentName, record_key, v1::EventRecord};

use crate::{
    host::Host,
    replay::{self, MINUTE, Replay},
    report::{Report, Target, median},
    stack::{Agent, PARTITIONS, PLAIN_TOPIC, Stack, await_profile},
};

/// With few, the rate would show only how long an acknowledgement takes.
const SENDERS: u32 = 512;
const READERS: usize = 8;
/// Until then, the broker's JVM spends more on compiling than on records.
const WARMING: Duration = Duration::from_mins(1);
/// An agent that is up to date sends each batch as it is made. One with a backlog sends many.
/// Each shape has its batches a request, and the length of its jobs.
const SHAPES: [(&str, usize, Duration); 2] = [
    ("one batch a request", 1, MINUTE),
    ("backlog", 256, MINUTE.saturating_mul(5)),
];

/// Each sender waits for one request's acknowledgement before it sends the next.
#[derive(Clone)]
struct Load {
    replay: Arc<Replay>,
    senders: u32,
    jobs_each: usize,
    batches_a_request: usize,
}

impl Load {
    fn batches(&self) -> usize {
        self.senders as usize * self.jobs_each * self.replay.batches()
    }

    fn thousand_events(&self) -> f64 {
        (self.senders as usize * self.jobs_each * self.replay.events) as f64 / 1e3
    }

    /// Thousands of events a second, until the last profile can be read.
    async fn through_runprint(&self, stack: &Stack) -> f64 {
        let started = Instant::now();
        let send = |number| {
            let load = self.clone();
            tokio::spawn(async move {
                let mut agent = Agent::new(number);
                let jobs: Vec<_> = (0..load.jobs_each).map(|_| replay::new_job()).collect();
                for job in &jobs {
                    for request in load.replay.envelopes(*job).chunks(load.batches_a_request) {
                        agent.submit(request).await;
                    }
                }
                (agent.name, jobs)
            })
        };
        let finished = try_join_all((0..self.senders).map(send)).await;
        let read = async |(agent, jobs): (AgentName, Vec<_>)| {
            for job in jobs {
                await_profile(stack.api(), agent.clone(), job).await;
            }
        };
        let agents = stream::iter(finished.expect("send"));
        agents.for_each_concurrent(READERS, read).await;
        self.thousand_events() / started.elapsed().as_secs_f64()
    }

    /// The same, until a consumer has received the last record. It opens none.
    async fn through_plain_clients(
        &self,
        (producer, consumer): &(FutureProducer, StreamConsumer),
    ) -> f64 {
        let started = Instant::now();
        let send = |number| {
            let (load, producer) = (self.clone(), producer.clone());
            tokio::spawn(async move {
                let agent = format!("runner-{number}").parse().expect("a name");
                for job in (0..load.jobs_each).map(|_| replay::new_job()) {
                    let key = record_key::encode(&agent, job);
                    for request in load.replay.envelopes(job).chunks(load.batches_a_request) {
                        let deliveries = request.iter().map(|envelope| {
                            let record = EventRecord {
                                agent: agent.to_string(),
                                envelope: Some(envelope.clone()),
                                ..EventRecord::default()
                            };
                            let value = record.encode_to_vec();
                            let record = FutureRecord::to(PLAIN_TOPIC).key(&key).payload(&value);
                            producer
                                .send_result(record)
                                .map_err(|(error, _)| error)
                                .expect("queue")
                        });
                        for delivery in try_join_all(deliveries).await.expect("a report") {
                            delivery.expect("a delivery");
                        }
                    }
                }
            })
        };
        let receive = async {
            for _ in 0..self.batches() {
                consumer.recv().await.expect("a record");
            }
            Ok(())
        };
        tokio::try_join!(try_join_all((0..self.senders).map(send)), receive).expect("send");
        self.thousand_events() / started.elapsed().as_secs_f64()
    }
}

/// With the product's guarantees and its pace.
fn plain_clients(stack: &Stack) -> (FutureProducer, StreamConsumer) {
    let _context = stack.runtime.enter();
    let (mut producer, mut consumer) = (stack.kafka_client(), stack.kafka_client());
    producer
        .set("acks", "all")
        .set("enable.idempotence", "true")
        .set("linger.ms", "25");
    consumer
        .set("group.id", "plain")
        .set("enable.auto.commit", "false");
    consumer.set("fetch.queue.backoff.ms", "10");
    consumer
        .set("fetch.min.bytes", "32768")
        .set("fetch.wait.max.ms", "100");
    let consumer: StreamConsumer = consumer.create().expect("a consumer");
    let mut start = TopicPartitionList::new();
    for partition in 0..PARTITIONS {
        start
            .add_partition_offset(PLAIN_TOPIC, partition, Offset::Beginning)
            .expect("an offset");
    }
    consumer.assign(&start).expect("assign the partitions");
    (producer.create().expect("a producer"), consumer)
}

/// `costs` has each part's CPU seconds in each round.
fn report_cpu(name: &str, costs: &[Vec<(&str, f64)>], batches: usize, report: &mut Report) {
    for (index, (part, _)) in costs[0].iter().enumerate() {
        let each = costs
            .iter()
            .map(|cost| cost[index].1 * 1e6 / batches as f64);
        report.add(&format!("{name}: CPU of {part}"), "µs/batch", each);
    }
}

pub fn measure(host: &Host, report: &mut Report) {
    let replays = SHAPES.map(|(_, _, length)| Arc::new(Replay::new(host, length)));
    let senders = host.plan.size(SENDERS);
    report.row(
        "pipeline",
        &format!("{senders} agents that each send a recorded job"),
    );
    let stack = host.stack();
    let (clients, started) = (plain_clients(stack), Instant::now());
    for ((name, batches_a_request, _), replay) in SHAPES.into_iter().zip(replays) {
        report.add(
            &format!("{name}: events a batch"),
            "",
            [replay.events as f64 / replay.batches() as f64],
        );
        let load = Load {
            replay,
            senders,
            jobs_each: 1,
            batches_a_request,
        };
        let (mut plain, mut ours, mut costs) = (Vec::new(), Vec::new(), Vec::new());
        let mut stored = Vec::new();
        while ours.len() < host.plan.rounds_or(3) {
            let is_warm = started.elapsed() >= WARMING / host.plan.shrink;
            let baseline = stack.runtime.block_on(load.through_plain_clients(&clients));
            let before = stack.database_bytes();
            let (rate, cost) = stack.cost_of(load.through_runprint(stack));
            if is_warm {
                plain.push(baseline);
                ours.push(rate);
                costs.push(cost);
                stored.push((stack.database_bytes() - before) / 1e3 / f64::from(senders));
            }
        }
        let shares: Vec<_> = ours
            .iter()
            .zip(&plain)
            .map(|(ours, plain)| ours / plain * 100.0)
            .collect();
        let usual = median(&ours);
        report.add(&format!("{name}: plain clients"), "k events/s", plain);
        report.judge(
            &format!("{name}: Runprint"),
            "k events/s",
            ours,
            Target::AtLeast(500.0),
        );
        report.judge(
            &format!("{name}: Runprint's share"),
            "% of plain",
            shares,
            Target::AtLeast(70.0),
        );
        report_cpu(name, &costs, load.batches(), report);
        let job = format!("a job of {} s", load.replay.length().as_secs());
        report.add(&format!("{name}: database, {job}"), "kB", stored);
        for (part, megabytes) in stack.peak_megabytes() {
            report.add(&format!("{name}: memory of {part}"), "MB", [megabytes]);
        }
        if !host.plan.no_tenfold {
            let load = Load {
                jobs_each: 10,
                ..load
            };
            let (rate, _) = stack.cost_of(load.through_runprint(stack));
            report.add(
                &format!("tenfold, {name}: time"),
                "times",
                [usual / rate * 10.0],
            );
            for (part, megabytes) in stack.peak_megabytes() {
                report.add(
                    &format!("tenfold, {name}: memory of {part}"),
                    "MB",
                    [megabytes],
                );
            }
        }
    }
}
