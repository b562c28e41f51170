//! The runners' folders on this host, and the job-completed hook in them.

mod discovery;
mod env_file;
mod runner;
mod script;

pub use discovery::RunnerHost;
pub use env_file::HOOK_FILE;
pub use runner::{Hooked, Installed, Unhooked};
pub use script::{is_open_to_all, remove_script, write_script};
