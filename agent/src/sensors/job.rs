//! All of one job's sensors, and the batches that they fill.

use runprint_model::v1::Sensor;
use serde::{Deserialize, Serialize};

use super::{
    args::SensorArgs,
    network::{HostNames, NetworkSensor, SystemNames},
    processes::{ContainerEntry, ProcessSensor, Starters},
};
use crate::{
    batcher::Batcher,
    kernel::abi::{self, RingRecord},
    procfs::Proc,
};

/// What this agent watches, for the job's profile to say.
pub const SENSORS: [Sensor; 3] = [Sensor::Processes, Sensor::Connections, Sensor::Lookups];

#[derive(Debug, Serialize, Deserialize)]
pub struct JobSensors {
    pub out: Batcher,
    pub processes: ProcessSensor,
    network: NetworkSensor,
}

impl JobSensors {
    /// `view` is a process that sees the files that the job begins with.
    pub fn new(out: Batcher, args: &SensorArgs, view: Proc, network: u32) -> Self {
        let mut system = SystemNames::seen_by(view);
        system
            .resolvers
            .extend(args.resolver.iter().map(std::net::IpAddr::to_canonical));
        Self {
            out,
            processes: ProcessSensor::default(),
            network: NetworkSensor::new(system, network),
        }
    }

    /// Each sensor takes the kinds of record that it knows.
    pub fn handle(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        args: &SensorArgs,
        host: &HostNames,
    ) {
        if record.kind == abi::EVENT_EXIT {
            return self.exit(record.actor.tgid);
        }
        let Self {
            out,
            processes,
            network,
        } = self;
        processes.handle(record, data, out);
        network.handle(
            record,
            data,
            &mut processes.table,
            (&args.trusted_proxy, host),
            out,
        );
    }

    pub fn exit(&mut self, tgid: u32) {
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
        self.network
            .names
            .add_container_network(record.process.network);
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
        self.processes.finish(&mut self.out);
    }
}
