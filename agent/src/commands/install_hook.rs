//! `runprint-agent install-hook`, for the init container of a runner's pod. The runner fails a job
//! whose hook is missing, so the hook must not depend on the node's agent being there.

use std::{env, fs, path::PathBuf};

use anyhow::Context;

const SCRIPT: &str = "\"${0%/*}/runprint-agent\" hook || true\n";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to put this program and job-completed.sh
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn run(Args { directory }: &Args) -> anyhow::Result<()> {
    let install = || {
        fs::create_dir_all(directory)?;
        // By way of another name, since the folder may hold the very file that is running.
        let copy = directory.join("runprint-agent.new");
        fs::copy(env::current_exe()?, &copy)?;
        fs::rename(copy, directory.join("runprint-agent"))?;
        fs::write(directory.join("job-completed.sh"), SCRIPT)
    };
    install().with_context(|| format!("cannot install the hook in {}", directory.display()))
}
