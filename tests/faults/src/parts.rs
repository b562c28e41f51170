//! What each kind of fault does to each kind of part.

use std::{
    fs,
    net::TcpStream,
    path::Path,
    sync::{Arc, Mutex},
};

use prost::Message;
use runprint_model::{AgentName, v1::Envelope};
use runprint_rig::{disk::Disk, kafka::Kafka, net, postgres::Postgres};

use crate::{
    chaos::{Blow, Part},
    jobs::Register,
    lock::lock,
    process::Process,
    tap::{self, Batches, Ledger, Tap},
    topic::add_partitions,
};

const KILL_OR_FILL: &[Blow] = &[Blow::Kill, Blow::FillDisk];
/// A spooled batch's magic and checksum.
const SPOOL_HEADER_BYTES: usize = 8;

fn fill(disk: &Disk, outage: &dyn Fn()) {
    disk.fill();
    outage();
    disk.free();
}

pub struct Service {
    pub kind: &'static str,
    pub process: Process,
    /// If it is ingest.
    pub tap: Option<(Arc<Mutex<Ledger>>, Tap)>,
    /// If it has the store and the log.
    pub disk: Option<Disk>,
}

impl Part for Service {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn blows(&self) -> &'static [Blow] {
        match self.disk {
            // It stands for three services.
            Some(_) => &[Blow::Kill, Blow::Kill, Blow::FillDisk],
            None => &[Blow::Kill],
        }
    }

    fn suffer(&mut self, blow: Blow, _: usize, outage: &dyn Fn()) {
        if let (Blow::FillDisk, Some(disk)) = (blow, &self.disk) {
            return fill(disk, outage);
        }
        self.process.kill();
        let ledger = self.tap.take().map(|(ledger, _)| ledger);
        outage();
        self.tap = ledger.map(|ledger| (ledger.clone(), Tap::start(ledger)));
    }

    fn tend(&mut self) -> bool {
        self.process.tend();
        self.process.is_ready()
    }
}

pub struct Agent {
    pub name: AgentName,
    pub process: Process,
    pub disk: Disk,
    pub ledger: Arc<Mutex<Ledger>>,
    pub register: Arc<Mutex<Register>>,
}

/// What is whole of an agent's spool, whose state is in `folder`.
pub fn spooled(folder: &Path) -> Vec<Envelope> {
    let files = fs::read_dir(folder.join("spool")).expect("read a spool");
    let contents = files.filter_map(|file| fs::read(file.ok()?.path()).ok());
    let decode = |content: Vec<u8>| Envelope::decode(content.get(SPOOL_HEADER_BYTES..)?).ok();
    contents.filter_map(decode).collect()
}

fn is_whole(batches: &Batches) -> bool {
    let last = batches.values().next_back();
    last.is_some_and(|last| last.total == batches.len() as u64)
}

impl Part for Agent {
    fn kind(&self) -> &'static str {
        "agent"
    }

    fn blows(&self) -> &'static [Blow] {
        KILL_OR_FILL
    }

    /// A kill excuses only the jobs that began before the next agent was at work, and of which
    /// some batch was neither acknowledged nor on disk.
    fn suffer(&mut self, blow: Blow, _: usize, outage: &dyn Fn()) {
        if blow == Blow::FillDisk {
            return fill(&self.disk, outage);
        }
        self.process.kill();
        let mut safe = lock(&self.ledger).acknowledged.clone();
        for batch in spooled(self.disk.path()) {
            tap::enter(&mut safe, &self.name, &batch);
        }
        safe.retain(|(agent, _), batches| *agent == self.name && is_whole(batches));
        outage();
        self.process.wait_until_ready();
        lock(&self.register).excuse(&self.name, &safe);
    }

    fn tend(&mut self) -> bool {
        self.process.tend();
        self.process.is_ready()
    }
}

/// Between the agents and ingest. Packets vanish, and no connection is told.
pub struct Network;

impl Part for Network {
    fn kind(&self) -> &'static str {
        "network"
    }

    fn blows(&self) -> &'static [Blow] {
        &[Blow::Cut]
    }

    fn suffer(&mut self, _: Blow, _: usize, outage: &dyn Fn()) {
        let route = format!("blackhole {} table 255", tap::ADDRESS);
        net::ip(&format!("route add {route}"));
        assert!(TcpStream::connect((tap::ADDRESS, tap::PORT)).is_err());
        outage();
        net::ip(&format!("route del {route}"));
    }

    fn tend(&mut self) -> bool {
        true
    }
}

/// One part, so that only one broker is down at a time.
pub struct Brokers {
    pub nodes: Vec<(Kafka, Disk)>,
    pub blows: &'static [Blow],
}

impl Part for Brokers {
    fn kind(&self) -> &'static str {
        "broker"
    }

    fn blows(&self) -> &'static [Blow] {
        self.blows
    }

    fn suffer(&mut self, blow: Blow, pick: usize, outage: &dyn Fn()) {
        let count = self.nodes.len();
        let (broker, disk) = &mut self.nodes[pick % count];
        if blow == Blow::FillDisk {
            fill(disk, outage);
            // A broker that has met a full disk needs a restart, whether or not it has ended.
            broker.kill();
        } else {
            broker.kill();
            outage();
        }
        broker.restart();
    }

    fn tend(&mut self) -> bool {
        for (broker, _) in &mut self.nodes {
            if !broker.is_running() {
                broker.restart();
            }
        }
        true
    }
}

/// The events topic. Most open jobs go on in another partition when it gets one more.
pub struct Topic {
    pub brokers: String,
    pub partitions: usize,
}

impl Part for Topic {
    fn kind(&self) -> &'static str {
        "topic"
    }

    fn blows(&self) -> &'static [Blow] {
        &[Blow::AddPartition]
    }

    fn suffer(&mut self, _: Blow, _: usize, outage: &dyn Fn()) {
        self.partitions += 1;
        add_partitions(&self.brokers, self.partitions);
        outage();
    }

    fn tend(&mut self) -> bool {
        true
    }
}

pub struct Database {
    pub server: Postgres,
    pub disk: Disk,
}

impl Part for Database {
    fn kind(&self) -> &'static str {
        "PostgreSQL"
    }

    fn blows(&self) -> &'static [Blow] {
        KILL_OR_FILL
    }

    fn suffer(&mut self, blow: Blow, _: usize, outage: &dyn Fn()) {
        if blow == Blow::FillDisk {
            return fill(&self.disk, outage);
        }
        self.server.kill();
        outage();
        self.server.restart();
    }

    fn tend(&mut self) -> bool {
        if !self.server.is_running() {
            self.server.restart();
        }
        true
    }
}
