//! The agent on the real kernel. `capture`, `lifecycle` and `neighbours` need only a shell and
//! the workload, so `make kernels` runs them in emulated guests too.

mod attribution;
mod capture;
mod containers;
mod docker;
mod endurance;
mod harm;
mod lifecycle;
mod names;
mod neighbours;
mod ordinary;
mod packages;
mod pods;
mod quiet;
mod spool;
mod steps;
