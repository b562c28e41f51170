//! The `runprint-agent` command.

mod commands {
    pub mod doctor;
    pub mod hook;
    pub mod run;
}

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::Parser;
use runprint_agent::kernel::{self, preflight};
use tracing_subscriber::EnvFilter;

use crate::commands::{doctor, hook, run};

const DEFAULT_PIN_DIRECTORY: &str = "/sys/fs/bpf/runprint";
const DEFAULT_HOOK_SOCKET: &str = "/run/runprint/hook.sock";

/// Records what each CI job on this host executes and reaches.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Record jobs and send their events to ingest
    Run(Box<run::Args>),
    /// Check this host, and say what to fix
    Doctor(doctor::Args),
    /// Write the job's record so far to its step summary; for the runner's job-completed hook
    Hook(hook::Args),
    /// Remove the probes that a stopped agent left running for its successor
    Detach {
        /// Where they are pinned
        #[arg(long, value_name = "DIR", default_value = DEFAULT_PIN_DIRECTORY)]
        pin_dir: PathBuf,
    },
}

fn main() -> ExitCode {
    let command = match runprint_settings::try_parse_from(std::env::args_os()) {
        Ok(command) => command,
        // Not even a wrong setting may fail a job.
        Err(error)
            if std::env::args_os()
                .nth(1)
                .is_some_and(|word| word == "hook") =>
        {
            let _ = error.print();
            return ExitCode::SUCCESS;
        }
        Err(error) => error.exit(),
    };
    tracing_subscriber::fmt()
        .with_env_filter(
            EnvFilter::try_from_env("RUNPRINT_LOG").unwrap_or_else(|_| "info,aya=error".into()),
        )
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
    let outcome = match command {
        Command::Run(args) => run::run(*args).map(|()| ExitCode::SUCCESS),
        Command::Doctor(args) => Ok(doctor::run(&args)),
        Command::Hook(args) => Ok(hook::run(args)),
        Command::Detach { pin_dir } => detach(&pin_dir).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("runprint-agent: {error:#}");
        ExitCode::FAILURE
    })
}

fn detach(pins: &std::path::Path) -> anyhow::Result<()> {
    preflight::privileges()?;
    kernel::detach(pins).with_context(|| format!("cannot empty {}", pins.display()))
}
