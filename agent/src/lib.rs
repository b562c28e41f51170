//! Records what CI jobs execute and reach: probes, job and step tracking, naming, spool and uplink.

pub mod daemon;
pub mod enrol;
mod environment;
mod folder;
mod handoff;
pub mod kernel;
pub mod kubernetes;
pub mod naming;
pub mod options;
mod packages;
pub mod parse;
mod procfs;
pub mod record;
pub mod runner;
pub mod spool;
pub mod summary;
pub mod tracker;
pub mod uplink;
mod wiped;
