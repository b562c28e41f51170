//! The agent on the real kernel. `capture`, `files`, `lifecycle` and `neighbours` need only a
//! shell and the rig's programs, so `make kernels` runs them in emulated guests too.

mod attribution;
mod capture;
mod containers;
mod docker;
mod endurance;
mod files;
mod harm;
mod incidents;
mod inventory;
mod lifecycle;
mod names;
mod neighbours;
mod ordinary;
mod packages;
mod pods;
mod quiet;
mod rest;
mod sources;
mod spool;
mod steps;
