//! The runners' folders on this host, and the job-completed hook in them.

mod discovery;
mod env_file;
mod runner;

pub use discovery::RunnerHost;
pub use env_file::HOOK_FILE;
pub use runner::{Hooked, Installed, Unhooked};
