//! The pages of a running `runprint serve`, with the fake GitHub behind it.

mod access;
mod advisories;
mod alerts;
mod browse;
mod browser;
mod growth;
mod guest;
mod investigation;
mod masks;
mod outlets;
mod readers;
mod report;
mod samples;
mod sign_in;
mod walkthrough;
mod world;

pub use guest::Guest;
