//! One Apache Kafka broker, in KRaft mode, from Apache's jars.

use std::{fs, path::Path, process::Command};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::tools::{Daemon, free_ports, installed};

const CLUSTER_ID: &str = "cnVucHJpbnQtcmlnLTAwMQ";
/// For a short life on few cores.
const JVM_FLAGS: [&str; 5] = [
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
];
const SETTINGS: &str = "
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
log.dirs=data
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=100
broker.session.timeout.ms=3000
controller.quorum.election.timeout.ms=100
controller.quorum.election.backoff.max.ms=100
log.cleaner.dedupe.buffer.size=2097152
";

/// It listens on loopback in the calling thread's namespace, and stops when dropped.
pub struct Kafka {
    port: u16,
    broker: Daemon,
    folder: TempDir,
}

impl Kafka {
    /// Call `net::isolate` first.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().expect("make a folder");
        let [port, controller] = free_ports();
        let settings = format!(
            "{SETTINGS}listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}\n\
             controller.quorum.voters=1@127.0.0.1:{controller}\n"
        );
        fs::write(folder.path().join("server.properties"), settings).expect("write the settings");
        fs::write(folder.path().join("hosts"), hosts()).expect("write a hosts file");

        let mut format = java(folder.path(), "kafka.tools.StorageTool");
        format.args(["format", "-c", "server.properties", "-t", CLUSTER_ID]);
        let formatted = format.output().expect("run java");
        assert!(formatted.status.success(), "{formatted:?}");
        Self {
            port,
            broker: start_broker(folder.path()),
            folder,
        }
    }

    /// As `--kafka-brokers` takes it.
    pub fn brokers(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Ends the broker with SIGKILL.
    pub fn kill(&mut self) {
        self.broker.stop(Signal::SIGKILL);
    }

    /// Starts a killed broker again, with its records and on its port.
    pub fn restart(&mut self) {
        self.broker = start_broker(self.folder.path());
    }
}

fn start_broker(folder: &Path) -> Daemon {
    let mut command = java(folder, "kafka.Kafka");
    command.arg("server.properties");
    let mut broker = Daemon::spawn(&mut command, &folder.join("log"), Signal::SIGKILL);
    broker.wait_for_output("Kafka Server started");
    broker
}

fn java(folder: &Path, class: &str) -> Command {
    let mut command = Command::new("java");
    command.current_dir(folder).args(JVM_FLAGS);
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
