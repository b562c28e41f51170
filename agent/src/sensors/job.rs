//! All of one job's sensors, and the batches that they fill.

use runprint_model::v1::Sensor;
use serde::{Deserialize, Serialize};

use super::{
    args::SensorArgs,
    files::FileSensor,
    network::{HostNames, NetworkSensor, SystemNames},
    processes::{ContainerEntry, ProcessSensor, SharedEngines, SharedProcess, Starters},
};
use crate::{
    batcher::Batcher,
    kernel::abi::{self, RingRecord},
    procfs::Proc,
};

/// What this agent watches, for the job's profile to say.
pub const SENSORS: [Sensor; 6] = [
    Sensor::Processes,
    Sensor::Connections,
    Sensor::Lookups,
    Sensor::Files,
    Sensor::Memory,
    Sensor::Inventory,
];

#[derive(Debug, Serialize, Deserialize)]
pub struct JobSensors {
    pub out: Batcher,
    pub processes: ProcessSensor,
    network: NetworkSensor,
    #[serde(default)]
    pub files: FileSensor,
    /// Those of shared engines, which the kernel does not count as the job's.
    #[serde(default)]
    pub served_attempts: u64,
}

impl JobSensors {
    /// `view` is a process that sees the files that the job begins with.
    pub fn new(mut out: Batcher, args: &SensorArgs, view: Proc, network: u32) -> Self {
        let (mut system, files) =
            view.seen_or_own(|view| (SystemNames::seen_by(view, network), FileSensor::new(view)));
        system
            .resolvers
            .extend(args.resolver.iter().map(std::net::IpAddr::to_canonical));
        Self {
            processes: ProcessSensor::default(),
            network: NetworkSensor::new(system, network, &mut out),
            files,
            served_attempts: 0,
            out,
        }
    }

    /// Each sensor takes the kinds of record that it knows.
    pub fn handle(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        args: &SensorArgs,
        host: &HostNames,
        engines: &SharedEngines,
    ) {
        if record.kind == abi::EVENT_EXIT {
            return self.exit(record.actor.tgid);
        }
        let Self {
            out,
            processes,
            network,
            files,
            ..
        } = self;
        files.handle(
            record,
            data,
            &args.credential_path,
            &mut processes.table,
            out,
        );
        processes.handle(record, data, engines, out);
        network.handle(
            record,
            data,
            &mut processes.table,
            (&args.trusted_proxy, host),
            out,
        );
    }

    /// Takes the traffic of a shared engine that is serving this job alone.
    pub fn served(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        engine: &SharedProcess,
        args: &SensorArgs,
        host: &HostNames,
    ) {
        if self.processes.lend(&record.actor, engine, &mut self.out) {
            self.served_attempts += u64::from(record.kind == abi::EVENT_ATTEMPT);
            self.network
                .names
                .add_container_network(record.flow().network);
            let (table, context) = (&mut self.processes.table, (&args.trusted_proxy[..], host));
            self.network
                .handle(record, data, table, context, &mut self.out);
        }
    }

    pub fn exit(&mut self, tgid: u32) {
        self.processes
            .daemons
            .clients
            .retain(|client| client != tgid);
        if let Some(process) = self.processes.table.exit(tgid, &mut self.out) {
            self.network.names.forget(process);
        }
    }

    /// Takes the entry of a container that is tied to this job.
    pub fn admit(&mut self, entry: &ContainerEntry, starters: Starters) {
        let record = entry.exec.record;
        let Some(parent) = self.processes.parent_of_new(entry, starters) else {
            return self.processes.exec(entry.exec, &mut self.out);
        };
        self.exit(record.actor.tgid);
        let (network, process) = (record.process.network, Proc(record.process.agent_pid));
        self.network.names.add_container(network, entry.id, process);
        self.files.site.add_mounts(process);
        self.processes
            .table
            .enter_container(entry.exec, parent, &mut self.out);
    }

    /// Whether a restart now would lose part of a message.
    pub fn is_mid_message(&self) -> bool {
        self.network.is_mid_message()
    }

    pub fn finish(&mut self) {
        self.network.finish(&mut self.out);
        self.files.upkeep(true, &mut self.out);
        self.processes.finish(&mut self.out);
    }
}
