//! Partitions are added to the events topic while jobs are open: real services, Kafka and
//! PostgreSQL, and made-up agents.

use std::{process::Command, thread, time::Duration};

use nix::sys::signal::Signal;
use prost::Message;
use rdkafka::{
    ClientConfig,
    producer::{BaseProducer, BaseRecord, Producer},
};
use runprint_faults::{EVENTS_TOPIC, add_partitions};
use runprint_model::{
    AgentName, ProfileId, batch, record_key,
    v1::{event::Kind, ingest_service_client::IngestServiceClient, *},
};
use runprint_profiler::{JobFold, limits::WAITING_BATCHES};
use runprint_rig::{
    eventually,
    kafka::Kafka,
    net,
    postgres::Postgres,
    tools::{self, Daemon},
};
use runprint_store::Store;
use sqlx::{AnyConnection, Connection, Executor};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const WAIT: Duration = Duration::from_secs(30);
/// More batches than a job holds in memory while an earlier one is missing.
const MANY: usize = WAITING_BATCHES + 300;

fn agent() -> AgentName {
    "vm-1".parse().unwrap()
}

fn id(job: u8) -> ProfileId {
    ProfileId::derive(&agent(), [job; 16].into())
}

/// The first identifies the job, and each later one looks up a name of its own.
fn batches(job: u8, count: usize) -> Vec<Envelope> {
    let total = count as u64;
    let batch = |sequence| {
        let run = Some(Run {
            run_id: job.into(),
            ..Run::default()
        });
        let kinds = match sequence {
            1 => vec![
                Kind::JobStarted(JobStarted::default()),
                Kind::JobIdentified(JobIdentified { run }),
            ],
            last if last == total => vec![Kind::JobEnded(JobEnded::default())],
            _ => vec![Kind::Lookup(NameLookup {
                name: format!("{sequence}.a.test").into(),
                ..NameLookup::default()
            })],
        };
        let event = |kind| Event {
            elapsed_ms: sequence,
            kind: Some(kind),
        };
        let (compression, payload) = batch::pack(&Batch {
            job_started_at: None,
            events: kinds.into_iter().map(event).collect(),
        });
        Envelope {
            job_id: vec![job; 16],
            epoch: 1,
            sequence,
            total: if sequence == total { total } else { 0 },
            compression: compression.into(),
            payload,
            grant: None,
        }
    };
    (1..=total).map(batch).collect()
}

struct World {
    producer: BaseProducer,
    store: Store,
    runtime: Runtime,
    kafka: Kafka,
    postgres: Postgres,
    folder: TempDir,
}

impl World {
    fn new() -> Self {
        net::isolate();
        let (kafka, postgres) = (Kafka::start(), Postgres::start());
        let runtime = Runtime::new().unwrap();
        let store = runtime.block_on(Store::open(&postgres.url().parse().unwrap()));
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", kafka.brokers());
        config.set("enable.idempotence", "true");
        config.set("topic.metadata.refresh.interval.ms", "500");
        Self {
            producer: config.create().unwrap(),
            store: store.unwrap(),
            runtime,
            kafka,
            postgres,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    fn start(&self, name: &str, line: &str) -> Daemon {
        let mut command = Command::new(tools::built("runprint"));
        command.env_clear().current_dir(&self.folder);
        command.args(line.split_whitespace());
        command.args(["--kafka-partitions", "2", "--kafka-brokers"]);
        command.arg(self.kafka.brokers());
        let log = self.folder.path().join(name);
        let mut service = Daemon::spawn(&mut command, &log, Signal::SIGKILL);
        service.wait_for_output(" ready");
        service
    }

    fn profiler(&self, name: &str, flags: &str) -> Daemon {
        let database = self.postgres.url();
        self.start(name, &format!("profiler --database {database} {flags}"))
    }

    fn ingest(&self, port: u16) -> Daemon {
        std::fs::write(self.folder.path().join("token"), "made-up-agent-token").unwrap();
        let line = format!("ingest --ingest-listen 127.0.0.1:{port} --agent-token-file token");
        self.start(&format!("ingest-{port}"), &line)
    }

    fn submit(&self, port: u16, envelopes: Vec<Envelope>) {
        let agent = agent().to_string();
        let mut request = tonic::Request::new(SubmitRequest { agent, envelopes });
        let bearer = "Bearer made-up-agent-token".parse().unwrap();
        request.metadata_mut().insert("authorization", bearer);
        self.runtime.block_on(async {
            let client = IngestServiceClient::connect(format!("http://127.0.0.1:{port}"));
            client.await.unwrap().submit(request).await.unwrap();
        });
    }

    /// As an ingest replica would that maps their job to this partition.
    fn append(&self, partition: i32, envelopes: &[Envelope]) {
        for envelope in envelopes {
            let key = record_key::encode(&agent(), [envelope.job_id[0]; 16].into());
            let record = EventRecord {
                agent: agent().to_string(),
                received_at: None,
                envelope: Some(envelope.clone()),
            };
            let value = record.encode_to_vec();
            let record = BaseRecord::to(EVENTS_TOPIC).key(&key).payload(&value);
            self.producer.send(record.partition(partition)).unwrap();
        }
        self.producer.flush(WAIT).unwrap();
    }

    fn end_of(&self, partition: i32) -> i64 {
        let client = self.producer.client();
        let ends = client.fetch_watermarks(EVENTS_TOPIC, partition, WAIT);
        ends.map_or(0, |(_, end)| end)
    }

    fn await_identified(&self, job: u8) {
        eventually("a job", || {
            self.runtime.block_on(self.store.job(id(job))).unwrap()
        });
    }

    fn profile(&self, job: u8) -> Option<Profile> {
        self.runtime.block_on(self.store.profile(id(job))).unwrap()
    }

    /// The job's first profile is the one that these batches make in order.
    fn assert_sealed_as(&self, job: u8, batches: &[Envelope]) {
        let mut fold = JobFold::new(agent(), [job; 16].into());
        for batch in batches {
            fold.accept(batch);
        }
        let found = eventually(&format!("job {job}'s profile"), || self.profile(job));
        let expected = fold.profile();
        assert_eq!(found.capture, expected.capture, "job {job}");
        assert_eq!(found.revision, 1, "job {job}");
        assert!(found == expected, "job {job}");
    }
}

#[test]
fn running_services_take_up_new_partitions_and_split_no_job() {
    let world = World::new();
    let (_stale, _profiler) = (world.ingest(7001), world.profiler("profiler", ""));
    let jobs: Vec<_> = (0..20).map(|job| batches(job, 6)).collect();
    let nth = |batch: usize| jobs.iter().map(|job| job[batch].clone()).collect();
    world.submit(7001, nth(0));
    (0..20).for_each(|job| world.await_identified(job));

    add_partitions(&world.kafka.brokers(), 5);
    let _fresh = world.ingest(7002);
    for (batch, port) in [(1, 7002), (2, 7001), (3, 7002), (4, 7001), (5, 7002)] {
        world.submit(port, nth(batch));
    }
    for (job, batches) in (0..).zip(&jobs) {
        world.assert_sealed_as(job, batches);
    }

    let before = eventually("the new partition", || {
        Some(world.end_of(4)).filter(|end| *end > 0)
    });
    eventually("the older ingest to use it", || {
        world.submit(7001, nth(5));
        (world.end_of(4) > before).then_some(())
    });
}

#[test]
fn a_job_is_whole_whichever_of_its_partitions_lags_and_whoever_reads_them() {
    let world = World::new();
    let mut first = world.profiler("first", "");
    let [saved, stalled] = [1, 2].map(|job| batches(job, 9));
    world.append(0, &saved[..2]);
    world.append(0, &stalled[..2]);
    world.append(1, &batches(3, 2));
    (1..=3).for_each(|job| world.await_identified(job));
    first.stop(Signal::SIGKILL);
    add_partitions(&world.kafka.brokers(), 4);
    eventually("the test's producer to know of them", || {
        let found = world
            .producer
            .client()
            .fetch_metadata(Some(EVENTS_TOPIC), WAIT);
        (found.ok()?.topics()[0].partitions().len() == 4).then_some(())
    });

    // Nobody can claim partition 1 while this lasts, so it lags behind the others.
    let mut lag = world.runtime.block_on(async {
        let mut lag = AnyConnection::connect(&world.postgres.url()).await.unwrap();
        let lock = "BEGIN; SELECT 1 FROM log_partitions WHERE number = 1 FOR UPDATE";
        lag.execute(lock).await.unwrap();
        lag
    });
    world.append(2, &saved[2..]);
    world.append(1, &stalled[2..]);
    // The end of a long job is read before its start.
    let long = batches(4, 2 * MANY);
    world.append(1, &long[..MANY]);
    world.append(3, &long[MANY..]);
    // One whose batch is in no partition.
    let mut holed = batches(5, 2 * MANY);
    holed.remove(4);
    world.append(0, &holed[..MANY]);
    world.append(2, &holed[MANY..]);
    // Jobs that no partition has saved yet, and that go to and fro.
    let restless: Vec<_> = (10..20).map(|job| batches(job, 6)).collect();
    for (batch, partition) in [0, 2, 0, 3, 2, 0].into_iter().enumerate() {
        let nth: Vec<_> = restless.iter().map(|job| job[batch].clone()).collect();
        world.append(partition, &nth);
    }

    let hasty = "--silence-deadline 1s --checkpoint-interval 200ms";
    let mut profilers = ["second", "third"].map(|name| world.profiler(name, hasty));
    world.assert_sealed_as(1, &saved);
    for (job, batches) in (10..).zip(&restless) {
        world.assert_sealed_as(job, batches);
    }
    thread::sleep(Duration::from_secs(4));
    for job in [2, 4, 5] {
        assert!(
            world.profile(job).is_none(),
            "job {job} was taken for silent"
        );
    }

    world.runtime.block_on(lag.execute("ROLLBACK")).unwrap();
    profilers[0].stop(Signal::SIGKILL);
    for (job, batches) in [(2, &stalled), (4, &long), (5, &holed)] {
        world.assert_sealed_as(job, batches);
    }
    let parked = sqlx::query_scalar("SELECT COUNT(*) FROM parked_records").fetch_one(&mut lag);
    let parked: i64 = world.runtime.block_on(parked).unwrap();
    assert_eq!(parked, 0);
}
