//! Apache Kafka in KRaft mode, from Apache's jars: one broker, or a cluster.

use std::{
    fs,
    net::SocketAddrV4,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::{
    Guard, ServerSetup,
    tools::{Daemon, free_ports, installed},
};

const CLUSTER_ID: &str = "cnVucHJpbnQtcmlnLTAwMQ";
const STARTED: &str = "Kafka Server started";
/// For a short life on few cores.
const BRIEF_JVM: &[&str] = &["-Xmx256m", "-XX:TieredStopAtLevel=1"];
const LASTING_JVM: &[&str] = &["-Xmx1g"];
const JVM_FLAGS: [&str; 7] = [
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
];
const SETTINGS: &str = "
process.roles=broker,controller
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,GUARDED:SASL_SSL
log.dirs=data
auto.create.topics.enable=false
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=2097152
";
const ALONE: &str = "
broker.heartbeat.interval.ms=100
broker.session.timeout.ms=3000
controller.quorum.election.timeout.ms=100
controller.quorum.election.backoff.max.ms=100
";
/// Patient enough that a busy machine is not taken for a dead one.
const TOGETHER: &str = "
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
controller.quorum.election.timeout.ms=2000
controller.quorum.fetch.timeout.ms=4000
controller.quorum.request.timeout.ms=5000
initial.broker.registration.timeout.ms=600000
";
const GUARDED: &str = "
sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER
listener.name.guarded.oauthbearer.sasl.jaas.config=\
org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
unsecuredLoginStringClaim_sub=\"broker\" unsecuredValidatorRequiredScope=\"events\";
compression.type=zstd
listener.name.guarded.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.guarded.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.keystore.location=keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=truststore.pem
";

/// It listens in the calling thread's namespace, and stops when dropped.
pub struct Kafka {
    address: SocketAddrV4,
    setup: ServerSetup,
    broker: Daemon,
    folder: TempDir,
}

impl Kafka {
    /// Call `net::isolate` first.
    pub fn start() -> Self {
        Self::start_with(ServerSetup::default())
    }

    pub fn start_with(setup: ServerSetup) -> Self {
        Self::cluster(&[setup]).remove(0)
    }

    /// Up to five brokers, each of which is a controller too.
    pub fn cluster(setups: &[ServerSetup]) -> Vec<Self> {
        let ports: [u16; 15] = free_ports();
        let (ports, _) = ports[..3 * setups.len()].as_chunks();
        let voter = |(id, [_, port, _]): (u32, &[u16; 3])| format!("{id}@127.0.0.1:{port}");
        let voters: Vec<_> = (1..).zip(ports).map(voter).collect();
        let shared = format!(
            "{SETTINGS}{}controller.quorum.voters={}\noffsets.topic.replication.factor={}\n",
            if setups.len() == 1 { ALONE } else { TOGETHER },
            voters.join(","),
            setups.len(),
        );
        let start = |setup: &ServerSetup, id: u32, [port, controller, inner]: [u16; 3]| {
            let folder = tempfile::tempdir_in(&setup.parent).expect("make a folder");
            let address = SocketAddrV4::new(setup.address, port);
            let listeners = match setup.guard {
                Some(_) => format!("GUARDED://{address},PLAINTEXT://127.0.0.1:{inner}{GUARDED}"),
                None => format!("PLAINTEXT://{address}\n"),
            };
            let own =
                format!("node.id={id}\nlisteners=CONTROLLER://127.0.0.1:{controller},{listeners}");
            format_storage(
                folder.path(),
                &format!("{shared}{own}"),
                setup.guard.as_ref(),
            );
            let mut broker = spawn_broker(folder.path(), setup);
            broker.wait_for_output(STARTED);
            Self {
                address,
                setup: setup.clone(),
                broker,
                folder,
            }
        };
        thread::scope(|scope| {
            let nodes = setups.iter().zip(1..).zip(ports);
            let starting: Vec<_> = nodes
                .map(|((setup, id), ports)| scope.spawn(move || start(setup, id, *ports)))
                .collect();
            let started = starting.into_iter().map(thread::ScopedJoinHandle::join);
            started.map(|node| node.expect("start Kafka")).collect()
        })
    }

    /// As `--kafka-brokers` takes it.
    pub fn brokers(&self) -> String {
        self.address.to_string()
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Ends the broker with SIGKILL.
    pub fn kill(&mut self) {
        self.broker.stop(Signal::SIGKILL);
    }

    pub fn is_running(&mut self) -> bool {
        self.broker.is_running()
    }

    /// Starts a killed broker again, with its records and on its port.
    pub fn restart(&mut self) {
        self.broker = spawn_broker(self.folder.path(), &self.setup);
        self.broker.wait_for_output(STARTED);
    }
}

fn format_storage(folder: &Path, settings: &str, guard: Option<&Guard>) {
    fs::write(folder.join("server.properties"), settings).expect("write the settings");
    fs::write(folder.join("hosts"), hosts()).expect("write a hosts file");
    let mut format = java(folder, BRIEF_JVM, "kafka.tools.StorageTool");
    format.args(["format", "-c", "server.properties", "-t", CLUSTER_ID]);
    if let Some(Guard { password, .. }) = guard {
        let user = format!("SCRAM-SHA-512=[name=runprint,password={password}]");
        format.args(["--add-scram", &user]);
    }
    let formatted = format.output().expect("run java");
    assert!(formatted.status.success(), "{formatted:?}");
}

fn spawn_broker(folder: &Path, setup: &ServerSetup) -> Daemon {
    if let Some(guard) = &setup.guard {
        let read = |file| fs::read(file).expect("read a PEM file");
        let keystore = [read(&guard.key), read(&guard.certificate)].concat();
        fs::write(folder.join("keystore.pem"), keystore).expect("write the key store");
        fs::copy(&guard.clients, folder.join("truststore.pem")).expect("copy the authority");
    }
    let jvm = if setup.as_in_production {
        LASTING_JVM
    } else {
        BRIEF_JVM
    };
    let mut command = java(folder, jvm, "kafka.Kafka");
    command.arg("server.properties");
    Daemon::spawn(&mut command, &folder.join("log"), Signal::SIGKILL)
}

fn java(folder: &Path, jvm: &[&str], class: &str) -> Command {
    let mut command = Command::new("java");
    command.current_dir(folder).args(JVM_FLAGS).args(jvm);
    command.arg("-Djdk.net.hosts.file=hosts");
    command
        .arg("-cp")
        .arg(installed("kafka/libs").join("*"))
        .arg(class);
    command
}

/// The JVM looks its own host name up, and the namespace may have no resolver.
fn hosts() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    format!("127.0.0.1 localhost {}\n", name.trim())
}
