//! What a job does to credentials, sensitive files and other processes, and which files it runs.

mod catalog;
mod deeds;
mod git_index;
mod installs;
mod pattern;
mod programs;
mod sensor;
mod site;

pub use catalog::marks;
pub use pattern::PathPattern;
pub use sensor::FileSensor;
