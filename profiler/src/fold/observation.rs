//! What one epoch's events add up to, applied one at a time and in order.

use std::{collections::BTreeMap, net::IpAddr};

use prost::Message;
use runprint_model::{
    Timestamp, batch, grant,
    v1::{
        Claim, Connect, Envelope, Event, Exec, GapKind, Grant, Installed, JobEnded, JobStarted,
        NameLookup, Run, StepNamed, event::Kind,
    },
    wire,
};

use super::{
    accesses::Accesses,
    gaps::Gaps,
    limits,
    processes::Process,
    texts::Texts,
    traffic::{Answer, Contact, Flow, Naming, Question, TCP, Traffic},
    tree::{PackageRef, ProcessTree, ScriptRef},
};

#[derive(Clone, Copy, PartialEq, Message)]
pub struct StepState {
    #[prost(uint32, tag = "1")]
    pub number: u32,
    #[prost(uint32, tag = "2")]
    pub name: u32,
    #[prost(int32, tag = "3")]
    pub name_source: i32,
    #[prost(uint32, tag = "4")]
    pub action: u32,
    #[prost(bool, tag = "5")]
    pub scaffolding: bool,
    /// Its first process. The step ends with it, whatever daemons it leaves.
    #[prost(uint32, tag = "6")]
    leader: u32,
    #[prost(uint64, optional, tag = "7")]
    pub started_ms: Option<u64>,
    #[prost(uint64, optional, tag = "8")]
    pub ended_ms: Option<u64>,
    #[prost(message, optional, tag = "9")]
    pub uses: Option<PackageRef>,
}

#[derive(Clone, Copy, Message)]
pub struct InstalledState {
    #[prost(message, required, tag = "1")]
    pub package: PackageRef,
    #[prost(uint32, tag = "2")]
    pub commit: u32,
}

#[derive(Clone, Copy, Message)]
pub struct ScriptRun {
    #[prost(message, required, tag = "1")]
    pub by: Process,
    #[prost(message, required, tag = "2")]
    pub package: PackageRef,
    #[prost(uint32, tag = "3")]
    pub script: u32,
}

/// How the job began and ended, and its steps: the parts of an observation that need no index.
#[derive(Clone, Message)]
pub struct Lifecycle {
    #[prost(message, optional, tag = "1")]
    pub job_started_at: Option<Timestamp>,
    #[prost(message, optional, tag = "2")]
    pub started: Option<JobStarted>,
    #[prost(message, optional, tag = "3")]
    pub run: Option<Run>,
    #[prost(message, optional, tag = "4")]
    pub ended: Option<JobEnded>,
    /// The time of the job's end or, until then, of its latest event.
    #[prost(uint64, tag = "5")]
    pub last_ms: u64,
    #[prost(uint64, tag = "6")]
    pub connects: u64,
    #[prost(btree_map = "uint32, message", tag = "7")]
    pub steps: BTreeMap<u32, StepState>,
    #[prost(message, repeated, tag = "8")]
    pub scripts: Vec<ScriptRun>,
    #[prost(message, repeated, tag = "9")]
    pub survivors: Vec<Process>,
    #[prost(message, required, tag = "10")]
    pub accesses: Accesses,
    #[prost(message, repeated, tag = "11")]
    pub installed: Vec<InstalledState>,
}

impl Lifecycle {
    pub fn memory_bytes(&self) -> usize {
        self.started.as_ref().map_or(0, Message::encoded_len)
            + self.run.as_ref().map_or(0, Message::encoded_len)
            // A B-tree's nodes may be half empty.
            + self.steps.len() * size_of::<(u32, StepState)>() * 2
            + self.scripts.capacity() * size_of::<ScriptRun>()
            + self.installed.capacity() * size_of::<InstalledState>()
            + self.accesses.memory_bytes()
            + self.survivors.capacity() * size_of::<Process>()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Observation {
    pub lifecycle: Lifecycle,
    pub texts: Texts,
    pub tree: ProcessTree,
    pub traffic: Traffic,
    pub gaps: Gaps,
}

impl Observation {
    pub fn apply_batch(&mut self, envelope: &Envelope) {
        match batch::for_each_event(envelope, |event| self.apply(event, envelope.grant.as_ref())) {
            Ok(rest) => {
                self.lifecycle.job_started_at =
                    self.lifecycle.job_started_at.or(rest.job_started_at);
            }
            Err(_) => self.gaps.add(GapKind::UndecodableBatch, "", 1),
        }
    }

    fn apply(&mut self, event: Event, grant: Option<&Grant>) {
        let at_ms = event.elapsed_ms;
        if self.lifecycle.ended.is_none() {
            self.lifecycle.last_ms = self.lifecycle.last_ms.max(at_ms);
        }
        let Some(kind) = event.kind else {
            return self.gaps.add(GapKind::UnknownEvent, "", 1);
        };
        match kind {
            Kind::Fork(fork) => {
                let step = self.enter_step(fork.step, fork.process, at_ms);
                self.tree.fork(&fork, step, &mut self.gaps);
            }
            Kind::Adopt(adopt) => {
                let step = self.enter_step(adopt.step, adopt.process, at_ms);
                let program = self.intern(&adopt.program);
                self.tree.adopt(&adopt, program, step, &mut self.gaps);
            }
            Kind::Exec(exec) => self.exec(&exec),
            Kind::Exit(exit) => self.exit(exit.process, at_ms),
            Kind::Connect(connect) => _ = self.connect(&connect, at_ms),
            Kind::Claim(claim) => _ = self.claim(&claim, at_ms),
            Kind::Lookup(lookup) => _ = self.look_up(&lookup, at_ms),
            Kind::Accessed(event) => {
                let Self {
                    lifecycle,
                    tree,
                    texts,
                    gaps,
                    ..
                } = self;
                lifecycle.accesses.add(&event, at_ms, tree, texts, gaps);
            }
            Kind::Installed(installed) => self.install(&installed),
            Kind::StepNamed(named) => self.name_step(&named),
            Kind::Gap(gap) => self.gaps.merge(gap),
            Kind::JobStarted(started) => _ = self.lifecycle.started.get_or_insert(started),
            Kind::JobIdentified(job) => self.identify(job.run, grant),
            Kind::JobEnded(ended) => self.end(ended),
        }
    }

    /// A record that is refused its identity stays out of every repository.
    fn identify(&mut self, run: Option<Run>, grant: Option<&Grant>) {
        let Some(run) = run.filter(|_| self.lifecycle.run.is_none()) else {
            return;
        };
        match grant.and_then(|grant| grant::objection(grant, &run)) {
            Some(objection) => self.gaps.add(GapKind::NotAuthorized, &objection, 1),
            None => self.lifecycle.run = Some(run),
        }
    }

    fn intern(&mut self, text: &[u8]) -> u32 {
        self.texts.intern(text, &mut self.gaps)
    }

    fn intern_address(&mut self, bytes: &[u8]) -> Option<u32> {
        let id = match wire::address_from_bytes(bytes) {
            Some(IpAddr::V4(address)) => self.intern(&address.octets()),
            Some(IpAddr::V6(address)) => self.intern(&address.octets()),
            None => {
                self.gaps
                    .add(GapKind::UndecodableBatch, "an invalid address", 1);
                0
            }
        };
        (id != 0).then_some(id)
    }

    fn step(&mut self, step: u32) -> Option<&mut StepState> {
        if step as usize > limits::STEPS {
            self.gaps.limit("steps");
            return None;
        }
        (step != 0).then(|| self.lifecycle.steps.entry(step).or_default())
    }

    /// The step's number, or 0 if there is none or no room for it.
    fn enter_step(&mut self, step: u32, process: u32, at_ms: u64) -> u32 {
        let Some(state) = self.step(step) else {
            return 0;
        };
        if state.started_ms.is_none() {
            state.started_ms = Some(at_ms);
            state.leader = process;
        }
        step
    }

    fn name_step(&mut self, named: &StepNamed) {
        let (name, action) = (self.intern(&named.name), self.intern(&named.action));
        let uses =
            (named.uses.as_ref()).map(|it| self.package(&it.ecosystem, &it.name, &it.version));
        if let Some(state) = self.step(named.step) {
            *state = StepState {
                uses,
                number: named.number,
                name,
                name_source: named.source,
                action,
                scaffolding: named.scaffolding,
                ..*state
            };
        }
    }

    fn package(&mut self, ecosystem: &str, name: &[u8], version: &[u8]) -> PackageRef {
        PackageRef {
            ecosystem: self.intern(ecosystem.as_bytes()),
            name: self.intern(name),
            version: self.intern(version),
        }
    }

    fn install(&mut self, it: &Installed) {
        if self.lifecycle.installed.len() >= limits::INSTALLED {
            return self.gaps.limit("actions and packages");
        }
        let package = self.package(&it.ecosystem, &it.name, &it.version);
        let commit = self.intern(it.commit_sha.as_bytes());
        self.lifecycle
            .installed
            .push(InstalledState { package, commit });
    }

    fn exec(&mut self, exec: &Exec) {
        let program = self.intern(&exec.program);
        let script = exec.script.as_ref().map(|started| {
            let package = self.package(&started.ecosystem, &started.package, &started.version);
            (package, self.intern(&started.script))
        });
        let package = script.map(|(package, _)| package);
        let interpreted = exec.interpreted.as_ref().map(|it| ScriptRef {
            program,
            path: self.intern(&it.path),
            package: (!it.package.is_empty())
                .then(|| self.package(&it.ecosystem, &it.package, &it.version)),
        });
        let by = self
            .tree
            .exec(exec.process, program, package, interpreted, &mut self.gaps);
        let Some((package, script)) = script else {
            return;
        };
        if self.lifecycle.scripts.len() >= limits::INSTALL_SCRIPTS {
            return self.gaps.limit("install scripts");
        }
        self.lifecycle.scripts.push(ScriptRun {
            by,
            package,
            script,
        });
    }

    fn exit(&mut self, process: u32, at_ms: u64) {
        let step = self.tree.process(process).step;
        if let Some(state) = self.lifecycle.steps.get_mut(&step)
            && state.leader == process
        {
            state.ended_ms.get_or_insert(at_ms);
        }
        self.tree.exit(process);
    }

    fn add_contact(&mut self, flow: Flow, to_resolver: bool, first_ms: u64) -> Option<u32> {
        let contact = Contact {
            flow,
            by: self.tree.process(flow.process),
            to_resolver,
            first_ms,
        };
        self.traffic.contact(contact, &mut self.gaps)
    }

    fn add_name(&mut self, name: &[u8], naming: Naming, at_ms: u64) {
        let name = self.intern(name);
        if name != 0 {
            let naming = Naming { name, ..naming };
            self.traffic.name(naming, at_ms, &mut self.gaps);
        }
    }

    fn connect(&mut self, connect: &Connect, at_ms: u64) -> Option<()> {
        self.lifecycle.connects += 1;
        let flow = Flow {
            process: connect.process,
            address: self.intern_address(&connect.address)?,
            protocol: connect.protocol,
            port: connect.port,
        };
        let contact = self.add_contact(flow, connect.to_resolver, at_ms)?;
        for backed in &connect.names {
            let naming = Naming {
                contact,
                backing: backed.source,
                ..Naming::default()
            };
            self.add_name(&backed.name, naming, at_ms);
        }
        Some(())
    }

    fn claim(&mut self, claim: &Claim, at_ms: u64) -> Option<()> {
        let flow = Flow {
            process: claim.process,
            address: self.intern_address(&claim.address)?,
            protocol: TCP,
            port: claim.port,
        };
        // The process may have exec'd since it connected, or its Connect may be lost.
        let connected = self.traffic.latest(flow);
        let naming = Naming {
            contact: connected.or_else(|| self.add_contact(flow, false, at_ms))?,
            name: 0,
            backing: claim.backing,
            claimed_in: Some(claim.source),
            target_port: claim.target_port,
        };
        self.add_name(&claim.name, naming, at_ms);
        Some(())
    }

    fn look_up(&mut self, lookup: &NameLookup, at_ms: u64) -> Option<()> {
        let question = Question {
            name: Some(self.intern(&lookup.name)).filter(|name| *name != 0)?,
            short_name: self.intern(&lookup.short_name),
            by: self.tree.process(lookup.process),
            first_ms: at_ms,
        };
        let question = self.traffic.ask(question, &mut self.gaps)?;
        for address in &lookup.addresses {
            if let Some(address) = self.intern_address(address) {
                let answer = Answer { question, address };
                self.traffic.answer(answer, &mut self.gaps);
            }
        }
        Some(())
    }

    fn end(&mut self, ended: JobEnded) {
        if self.lifecycle.ended.is_some() {
            return;
        }
        self.lifecycle.ended = Some(ended);
        let mut running = self.tree.running();
        self.lifecycle.survivors = running.by_ref().take(limits::SURVIVORS).collect();
        let left_out = running.count() as u64;
        if left_out > 0 {
            self.gaps.add(GapKind::LimitReached, "survivors", left_out);
        }
    }
}
