//! The rows, in the order in which they run.

mod agent;
mod fleet;
mod outside;
mod overhead;
mod pipeline;
pub mod profiler;
mod render;

use std::ops::Deref;

use crate::{Plan, host::Host, report::Report, workloads};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Row {
    Build,
    Npm,
    Fork,
    Connect,
    Distinct,
    Bulk,
    Udp,
    UdpConnected,
    Files,
    Outside,
    Agent,
    Wire,
    Profiler,
    Render,
    Pipeline,
    Fleet,
}

impl Row {
    /// `host` starts on first use.
    pub fn measure(self, host: &impl Deref<Target = Host>, plan: Plan, report: &mut Report) {
        match self {
            Self::Build => overhead::measure(host, &workloads::BUILD, report),
            Self::Npm => overhead::measure(host, &workloads::NPM, report),
            Self::Fork => overhead::measure(host, &workloads::FORK, report),
            Self::Connect => overhead::measure(host, &workloads::SAME, report),
            Self::Distinct => overhead::measure(host, &workloads::DISTINCT, report),
            Self::Bulk => overhead::measure(host, &workloads::BULK, report),
            Self::Udp => overhead::measure(host, &workloads::UDP, report),
            Self::UdpConnected => overhead::measure(host, &workloads::UDP_CONNECTED, report),
            Self::Files => overhead::measure(host, &workloads::FILES, report),
            Self::Outside => outside::measure(host, report),
            Self::Agent => agent::measure(host, report),
            Self::Wire => agent::measure_bytes(host, report),
            Self::Profiler => profiler::measure(host, report),
            Self::Render => render::measure(plan, report),
            Self::Pipeline => pipeline::measure(host, report),
            Self::Fleet => fleet::measure(host, report),
        }
    }
}
