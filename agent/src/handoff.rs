//! What one agent leaves for the next, beside the probes that it leaves running.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    kernel::{Options, abi},
    procfs,
    tracker::State,
};

/// Pinned probes are of use only to an agent that would have made the same ones.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Circumstances {
    boot: String,
    abi: u32,
    scope: u64,
    /// The pinned ring's inode, so that maps made since are not mistaken for these.
    ring: u64,
}

impl Circumstances {
    fn now(options: &Options) -> Option<Self> {
        Some(Self {
            boot: procfs::boot_id(),
            abi: abi::VERSION,
            scope: options.scope.metadata().ok()?.ino(),
            ring: options
                .pin_directory
                .as_ref()?
                .join("events")
                .metadata()
                .ok()?
                .ino(),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Handoff {
    circumstances: Option<Circumstances>,
    state: State,
}

fn path(state_directory: &Path) -> PathBuf {
    state_directory.join("handoff.json")
}

pub fn leave(state_directory: &Path, options: &Options, state: State) -> io::Result<()> {
    let handoff = Handoff {
        circumstances: Circumstances::now(options),
        state,
    };
    fs::write(path(state_directory), serde_json::to_vec(&handoff)?)
}

/// Takes the state if it fits. The file goes either way: after a crash it would be stale.
pub fn take(state_directory: &Path, options: &Options) -> io::Result<Option<State>> {
    let content = match fs::read(path(state_directory)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        content => content?,
    };
    fs::remove_file(path(state_directory))?;
    let fits = |handoff: &Handoff| {
        handoff.circumstances.is_some() && handoff.circumstances == Circumstances::now(options)
    };
    let handoff = serde_json::from_slice(&content).ok().filter(fits);
    if handoff.is_none() {
        tracing::warn!(
            "cannot take over from the last agent: jobs that are running will be incomplete"
        );
    }
    Ok(handoff.map(|handoff| handoff.state))
}
