//! Real runners, registries, brokers and databases in a closed network.
//!
//! A test starts with [`rig!`], names some hosts, and runs a [`runner::Job`].

mod archives;
pub mod browser;
pub mod cgroup;
pub mod disk;
pub mod dns;
pub mod docker;
pub mod inbox;
pub mod kafka;
mod machine;
pub mod net;
pub mod pki;
pub mod postgres;
pub mod proxy;
pub mod registry;
pub mod runner;
mod sensor;
mod setup;
pub mod tools;
pub mod web;

pub use machine::{JOB_USER, Rig, eventually};
pub use sensor::{can_load_probes, why_probes_cannot_load};
pub use setup::{Guard, ServerSetup};

/// Starts a rig for a test that loads probes, or leaves the test where the kernel allows none.
#[macro_export]
macro_rules! rig {
    () => {
        if $crate::can_load_probes() {
            $crate::Rig::start()
        } else {
            return;
        }
    };
}
