//! The profiler, from events in to profiles out.

mod bounds;
mod capture;
mod delivery;
mod events;
mod lineage;
mod naming;
#[cfg(feature = "service")]
mod service;
