//! Kafka, PostgreSQL and the three services, each in a cgroup that accounts for it.

use std::{
    fs,
    process::Command,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
};
use runprint_model::{
    AgentName, JobId, ProfileId,
    v1::{
        Envelope, GetProfileRequest, SubmitRequest, ingest_service_client::IngestServiceClient,
        query_service_client::QueryServiceClient,
    },
};
use runprint_rig::{ServerSetup, cgroup::Cgroup, kafka::Kafka, postgres::Postgres, tools::Daemon};
use tokio::{runtime::Runtime, time::sleep};
use tonic::{
    Code, Request,
    transport::{Channel, Endpoint},
};

use crate::{
    accounting::{self, MEGABYTE},
    host::Host,
    rows::profiler::assert_complete,
};

/// The product's default.
pub const PARTITIONS: i32 = 12;
const EVENTS_TOPIC: &str = "runprint.events";
pub const PLAIN_TOPIC: &str = "plain";
/// The sink of the sensor's rows has ingest's usual port.
const INGEST: &str = "127.0.0.1:7420";
const API: &str = "127.0.0.1:7421";
const TOKEN: &str = "made-up-agent-token";
pub const RETRY: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_mins(2);

pub struct Stack {
    pub runtime: Runtime,
    api: QueryServiceClient<Channel>,
    parts: Vec<(&'static str, Cgroup)>,
    services: Vec<Daemon>,
    kafka: Kafka,
    postgres: Postgres,
}

impl Stack {
    pub fn start(host: &Host) -> Self {
        // Each simulated agent has a connection. The services inherit the limit.
        let limit = format!(
            "prlimit --pid {} --nofile=$(ulimit -Hn)",
            std::process::id()
        );
        let raised = Command::new("sh").args(["-c", &limit]).status();
        assert!(raised.expect("run sh").success());

        let parts = ["Kafka", "PostgreSQL", "ingest", "profiler", "api"];
        let parts = parts.map(|name| (name, host.scope.child(name)));
        let setup = || ServerSetup {
            as_in_production: true,
            ..ServerSetup::default()
        };
        let kafka = started_in(&parts[0].1, || Kafka::start_with(setup()));
        let postgres = started_in(&parts[1].1, || Postgres::start_with(setup()));
        let runtime = Runtime::new().expect("start a runtime");
        runtime.block_on(create_topics(&kafka.brokers()));

        host.run_in(
            &host.scope,
            &format!("umask 077; echo {TOKEN} >agent-token"),
        );
        let log = format!("--kafka-brokers {}", kafka.brokers());
        let store = format!("--database {}", postgres.url());
        let flags = [
            format!("{log} --ingest-listen {INGEST} --agent-token-file agent-token"),
            // As docs/performance.md sizes it for the largest fleet.
            format!("{log} {store} --open-jobs-mib 4096"),
            format!("{store} --api-listen {API} --allow-unauthenticated-readers"),
        ];
        let start = |((name, cgroup), flags): (&(&str, Cgroup), String)| {
            let mut command = host.shell_in(cgroup, &format!("exec runprint {name} {flags}"));
            let log = host.path(&format!("{name}.log"));
            let mut service = Daemon::spawn(&mut command, &log, Signal::SIGKILL);
            service.wait_for_output(" ready");
            service
        };
        let mut services: Vec<_> = parts[2..].iter().zip(flags).map(start).collect();
        services[1].wait_for_output("reading");
        let api = runtime.block_on(async { QueryServiceClient::new(channel(API)) });
        Self {
            runtime,
            api,
            parts: parts.into(),
            services,
            kafka,
            postgres,
        }
    }

    pub fn kafka_client(&self) -> ClientConfig {
        client(&self.kafka.brokers())
    }

    pub fn api(&self) -> QueryServiceClient<Channel> {
        self.api.clone()
    }

    /// Each part's CPU seconds while the work ran. The senders are this process.
    pub fn cost_of<T>(&self, work: impl Future<Output = T>) -> (T, Vec<(&'static str, f64)>) {
        let used = || {
            let own = nix::time::clock_gettime(nix::time::ClockId::CLOCK_PROCESS_CPUTIME_ID);
            let own = Duration::from(own.expect("this process's CPU time")).as_secs_f64();
            let parts = self.parts.iter();
            let parts = parts.map(|(name, cgroup)| (*name, accounting::cpu_seconds(cgroup)));
            parts
                .chain([("the benchmark's clients", own)])
                .collect::<Vec<_>>()
        };
        for service in &self.services {
            accounting::reset_peak(service.pid().as_raw().cast_unsigned());
        }
        let before = used();
        let outcome = self.runtime.block_on(work);
        let spent = used().into_iter().zip(before);
        (
            outcome,
            spent
                .map(|((name, after), (_, before))| (name, after - before))
                .collect(),
        )
    }

    /// Of the events topic's records, with one replica.
    pub fn log_bytes(&self) -> f64 {
        let is_segment =
            |path: &str| path.contains(EVENTS_TOPIC) && path.rsplit('.').next() == Some("log");
        accounting::file_bytes(&self.kafka.data(), is_segment)
    }

    /// Of tables and indexes, with the dead rows that vacuum has not freed yet.
    pub fn database_bytes(&self) -> f64 {
        accounting::file_bytes(&self.postgres.data().join("base"), |_| true)
    }

    /// Of ingest and the profiler, in the latest [`Self::cost_of`].
    pub fn peak_megabytes(&self) -> [(&'static str, f64); 2] {
        [0, 1].map(|index| {
            let pid = self.services[index].pid().as_raw().cast_unsigned();
            (
                self.parts[index + 2].0,
                accounting::peak_resident_bytes(pid) as f64 / MEGABYTE,
            )
        })
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        for service in self.services.iter().filter(|_| std::thread::panicking()) {
            let output = service.output();
            let lines: Vec<_> = output.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}

/// Moves the processes that `start` leaves running into the cgroup.
fn started_in<T>(cgroup: &Cgroup, start: impl FnOnce() -> T) -> T {
    let before = accounting::children(std::process::id());
    let server = start();
    let mut unmoved = Vec::from_iter(&accounting::children(std::process::id()) - &before);
    while let Some(pid) = unmoved.pop() {
        // It may have exited.
        let _ = fs::write(cgroup.path().join("cgroup.procs"), pid.to_string());
        unmoved.extend(accounting::children(pid));
    }
    server
}

fn client(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers);
    config
}

/// One broker has no replica to rely on, so it syncs before every acknowledgement.
async fn create_topics(brokers: &str) {
    let admin: AdminClient<DefaultClientContext> = client(brokers).create().expect("a client");
    let topics = [EVENTS_TOPIC, PLAIN_TOPIC].map(|name| {
        NewTopic::new(name, PARTITIONS, TopicReplication::Fixed(1)).set("flush.messages", "1")
    });
    let options = AdminOptions::new().operation_timeout(Some(PATIENCE));
    for made in admin
        .create_topics(&topics, &options)
        .await
        .expect("reach Kafka")
    {
        made.expect("create a topic");
    }
}

fn channel(address: &str) -> Channel {
    Endpoint::from_shared(format!("http://{address}"))
        .expect("a URL")
        .connect_lazy()
}

/// A simulated agent, with a connection of its own.
pub struct Agent {
    pub name: AgentName,
    ingest: IngestServiceClient<Channel>,
}

impl Agent {
    pub fn new(number: u32) -> Self {
        Self {
            name: format!("runner-{number}").parse().expect("a name"),
            ingest: IngestServiceClient::new(channel(INGEST)),
        }
    }

    /// Tries again until ingest takes them, as the real one does.
    pub async fn submit(&mut self, envelopes: &[Envelope]) {
        let started = Instant::now();
        loop {
            let mut request = Request::new(SubmitRequest {
                agent: self.name.to_string(),
                envelopes: envelopes.to_vec(),
            });
            let bearer = format!("Bearer {TOKEN}").parse().expect("a header");
            request.metadata_mut().insert("authorization", bearer);
            match self.ingest.submit(request).await {
                Ok(response) => return assert_eq!(response.into_inner().rejections, []),
                Err(status) => assert!(started.elapsed() < PATIENCE, "ingest refuses: {status}"),
            }
            sleep(RETRY).await;
        }
    }
}

/// Returns when the Query service gives the job's profile, at most [`RETRY`] or a tenth of the wait
/// late. Asking more often would take much of the two cores from what is measured.
pub async fn await_profile(mut api: QueryServiceClient<Channel>, agent: AgentName, job: JobId) {
    let (id, started) = (ProfileId::derive(&agent, job).to_string(), Instant::now());
    loop {
        match api.get_profile(GetProfileRequest { id: id.clone() }).await {
            Ok(found) => return assert_complete(&found.into_inner().profile.expect("a profile")),
            Err(status) => {
                let may_come = matches!(status.code(), Code::NotFound | Code::Unavailable);
                assert!(
                    may_come && started.elapsed() < PATIENCE,
                    "no profile: {status}"
                );
            }
        }
        sleep((started.elapsed() / 10).max(RETRY)).await;
    }
}
