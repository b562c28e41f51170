//! The job-completed hook, which adds the job's record so far to its step summary.

use std::{
    env,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    path::Path,
    time::Duration,
};

use anyhow::Context;
use runprint_render::{Masks, Public, execution_summary};

use crate::{masking, sink::journal};

pub const DEFAULT_HOOK_SOCKET: &str = "/run/runprint/hook.sock";
const NO_RECORD: &str = "**Runprint has no Execution Summary for this job.** That says nothing about what the job reached.\n";
const SCRIPT: &str = "\"${0%/*}/runprint-agent\" hook || true\n";

/// Asks the agent for the calling job's record, and renders it. `masks` are the hook's own.
pub fn fetch(socket: &Path, timeout: Duration, masks: &Masks) -> anyhow::Result<String> {
    let mut stream = UnixStream::connect(socket)
        .with_context(|| format!("no agent answers at {}", socket.display()))?;
    stream.set_read_timeout(Some(timeout))?;
    let mut reply = Vec::new();
    stream
        .read_to_end(&mut reply)
        .context("the agent did not answer in time")?;
    let text = execution_summary(&Public::new(journal::profile_in(&reply)?, masks));
    if is_private() == Some(true) {
        return Ok(text);
    }
    match masking::request(socket, timeout, &text) {
        Err(_) if !masks.is_empty() => Ok(text),
        masked => masked,
    }
}

/// What the event of the calling job says of its repository.
pub fn is_private() -> Option<bool> {
    let event = fs::read(env::var_os("GITHUB_EVENT_PATH")?).ok()?;
    serde_json::from_slice::<serde_json::Value>(&event).ok()?["repository"]["private"].as_bool()
}

/// With no summary, it says that there is none.
pub fn append(summary: Option<&str>) -> anyhow::Result<()> {
    let path = env::var_os("GITHUB_STEP_SUMMARY").context("GITHUB_STEP_SUMMARY is not set")?;
    let mut file = File::options()
        .append(true)
        .create(true)
        .open(path)
        .context("cannot open the step summary")?;
    Ok(file.write_all(summary.unwrap_or(NO_RECORD).as_bytes())?)
}

/// For a runner's pod. The runner fails a job whose hook is missing, so the hook must not depend
/// on the node's agent being there.
pub fn install_hook(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    // By way of another name, since the folder may hold the very file that is running.
    let copy = directory.join("runprint-agent.new");
    fs::copy(env::current_exe()?, &copy)?;
    fs::rename(copy, directory.join("runprint-agent"))?;
    fs::write(directory.join("job-completed.sh"), SCRIPT)
}
