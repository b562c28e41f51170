//! Starts the product as an operator would, each part on a small disk of its own.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
};

use runprint_fake_github::{FakeGitHub, TOKEN};
use runprint_model::AgentName;
use runprint_rig::{
    Rig, ServerSetup, cgroup::Cgroup, disk::Disk, inbox::Inbox, kafka::Kafka, postgres::Postgres,
};

use crate::{
    chaos::{Blow, Part},
    jobs::Register,
    parts::{Agent, Brokers, Database, Network, Service, Topic},
    process::Process,
    tap::{self, Ledger, Tap},
};

/// Above the agents' heartbeat, and as short as that allows.
const PROFILER: &str = "--silence-deadline 15s --checkpoint-interval 1s";
const COMMENTER: &str = "--layout contract --agent-label self-hosted --profile-wait 15s --settle-wait 0s \
    --recheck-interval 500ms --poll-interval 3s --sweep-interval 5s --edit-interval 0s";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backends {
    /// `runprint serve`, on SQLite and the embedded log.
    Embedded,
    /// Ingest, two profilers and a commenter, on three Kafka brokers and PostgreSQL.
    Kafka,
}

pub struct World {
    pub webhook: Inbox,
    pub parts: Vec<Box<dyn Part>>,
    /// Each agent's name, and the cgroup that it watches.
    pub hosts: Vec<(AgentName, Cgroup)>,
    pub state_folders: Vec<PathBuf>,
    pub database: String,
    pub ledger: Arc<Mutex<Ledger>>,
    pub register: Arc<Mutex<Register>>,
}

impl World {
    pub fn new(rig: &Rig) -> Self {
        Self {
            webhook: Inbox::start(rig.runtime.handle()),
            parts: Vec::new(),
            hosts: Vec::new(),
            state_folders: Vec::new(),
            database: String::new(),
            ledger: Arc::default(),
            register: Arc::default(),
        }
    }
}

pub struct Builder<'a> {
    pub rig: &'a Rig,
    pub github: &'a FakeGitHub,
    pub logs: &'a Path,
    /// A broker takes longer to start again than a short run has to spare.
    pub fills_brokers_disks: bool,
    pub world: World,
}

impl Builder<'_> {
    pub fn start(mut self, backends: Backends, agents: usize) -> World {
        let token = self.rig.write("agent-token", "made-up-agent-token\n");
        fs::set_permissions(&token, fs::Permissions::from_mode(0o600)).expect("protect the token");
        let token = token.display().to_string();
        let ingest = format!("--ingest-listen {} --agent-token-file {token}", tap::INGEST);
        let api = self.github.api_url();
        let commenter = format!(
            "{COMMENTER} --github-api-url {api} --github-token {TOKEN} \
             --alert-webhook-url {} --alert-webhook-secret-file {token}",
            self.world.webhook.url
        );
        match backends {
            Backends::Embedded => self.serve(&format!("{ingest} {PROFILER} {commenter}")),
            Backends::Kafka => self.separate_services(&ingest, &commenter),
        }
        for number in 0..agents {
            self.agent(&format!("vm-{number}"), &token);
        }
        self.world.parts.push(Box::new(Network));
        for part in &mut self.world.parts {
            runprint_rig::eventually(part.kind(), || part.tend().then_some(()));
        }
        self.world
    }

    fn disk(&self, name: &str, mib: u32) -> Disk {
        Disk::mount(&self.rig.path(name), mib)
    }

    fn service(&mut self, kind: &'static str, flags: &str, disk: Option<Disk>) {
        let name = format!("{kind}-{}", self.world.parts.len());
        let (line, ledger) = (format!("runprint {kind} {flags}"), &self.world.ledger);
        let takes_batches = ["ingest", "serve"].contains(&kind);
        self.world.parts.push(Box::new(Service {
            kind,
            process: Process::start(&name, &line, " ready", self.logs),
            tap: takes_batches.then(|| (ledger.clone(), Tap::start(ledger.clone()))),
            disk,
        }));
    }

    fn serve(&mut self, flags: &str) {
        let disk = self.disk("data", 64);
        let folder = disk.path().display().to_string();
        self.world.database = format!("sqlite:{folder}/store.db");
        self.service("serve", &format!("--data-dir {folder} {flags}"), Some(disk));
    }

    fn separate_services(&mut self, ingest: &str, commenter: &str) {
        let on = |disk: &Disk| ServerSetup {
            parent: disk.path().to_owned(),
            ..ServerSetup::default()
        };
        let disks = [0, 1, 2].map(|number| self.disk(&format!("broker-{number}"), 64));
        let disk = self.disk("postgres", 192);
        let setup = on(&disk);
        let server = thread::spawn(|| Postgres::start_with(setup));
        let nodes = Kafka::cluster(&disks.each_ref().map(on));
        let server = server.join().expect("start PostgreSQL");

        let brokers: Vec<_> = nodes.iter().map(Kafka::brokers).collect();
        let brokers = brokers.join(",");
        let partitions = 4;
        let log =
            format!("--kafka-brokers {brokers} --kafka-partitions {partitions} --kafka-replicas 3");
        self.world.database = server.url();
        let both = format!("{log} --database {}", server.url());
        self.service("ingest", &format!("{log} {ingest}"), None);
        for _ in 0..2 {
            self.service("profiler", &format!("{both} {PROFILER}"), None);
        }
        self.service("commenter", &format!("{both} {commenter}"), None);
        self.world.parts.push(Box::new(Database { server, disk }));
        self.world.parts.push(Box::new(Topic {
            brokers,
            partitions,
        }));
        self.world.parts.push(Box::new(Brokers {
            nodes: nodes.into_iter().zip(disks).collect(),
            blows: if self.fills_brokers_disks {
                &[Blow::Kill, Blow::FillDisk]
            } else {
                &[Blow::Kill]
            },
        }));
    }

    /// With no place to pin its probes, which a SIGKILL would remove anyway.
    fn agent(&mut self, name: &str, token: &str) {
        let (cgroup, disk) = (self.rig.scope.child(name), self.disk(name, 16));
        let (scope, state) = (cgroup.path().display(), disk.path().display());
        let line = format!(
            "runprint-agent run --name {name} --scope {scope} --state-dir {state} \
             --pin-dir /run/{name}/pins --hook-socket /run/{name}/hook --token-file {token} \
             --ingest http://{}:{} --allow-plaintext",
            tap::ADDRESS,
            tap::PORT
        );
        let (process, world) = (
            Process::start(name, &line, "recording", self.logs),
            &mut self.world,
        );
        let name: AgentName = name.parse().expect("an agent's name");
        world.hosts.push((name.clone(), cgroup));
        world.state_folders.push(disk.path().to_owned());
        world.parts.push(Box::new(Agent {
            name,
            process,
            disk,
            ledger: world.ledger.clone(),
            register: world.register.clone(),
        }));
    }
}
