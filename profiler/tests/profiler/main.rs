//! The profiler, from events in to profiles out.

mod bounds;
mod capture;
#[cfg(feature = "service")]
mod coverage;
mod delivery;
mod events;
mod headroom;
mod lineage;
mod naming;
mod newer_agent;
#[cfg(feature = "service")]
mod pipeline;
#[cfg(feature = "service")]
mod recovery;
#[cfg(feature = "service")]
mod service;
#[cfg(feature = "service")]
mod sharing;
