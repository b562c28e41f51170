//! The `runprint-agent` command.

mod commands {
    pub mod doctor;
    pub mod enrol;
    pub mod hook;
    pub mod ping;
    pub mod run;
    pub mod unenrol;
}

use std::{env, ffi::OsString, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::Parser;
use runprint_agent::{
    ci::actions::summary,
    kernel::{self, preflight},
};
use runprint_telemetry::{DEFAULT_FILTER, LogFormat};

use crate::commands::{doctor, enrol, hook, ping, run, unenrol};

/// Records what each CI job on this host executes and reaches.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Record jobs and send their events to ingest
    Run(Box<run::Args>),
    /// Store the URL and token, start the service, and add the step summary's hook to each runner
    #[command(alias = "enroll")]
    Enrol(Box<enrol::Args>),
    /// Undo `enrol`
    #[command(alias = "unenroll")]
    Unenrol(unenrol::Args),
    /// Check this host, and say what to fix
    Doctor(doctor::Args),
    /// Ask ingest whether it takes this token, and send nothing
    Ping(ping::Args),
    /// Write the job's record so far to its step summary; for the runner's job-completed hook
    Hook(hook::Args),
    /// Copy that hook into a folder; for the init container of a runner's pod
    InstallHook {
        /// Where to put this program and job-completed.sh
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
    /// Remove the probes that a stopped agent left running for its successor
    Detach {
        /// Where they are pinned
        #[arg(long, value_name = "DIR", default_value = kernel::DEFAULT_PIN_DIRECTORY)]
        pin_dir: PathBuf,
    },
}

fn main() -> ExitCode {
    // Here and not in the library, since only this crate is compiled anew for a static build.
    if cfg!(target_feature = "crt-static") {
        kernel::use_built_in_resolver();
    }
    let command = match runprint_settings::try_parse_from(env::args_os()) {
        Ok(command) => command,
        // Not even a wrong setting may fail a job.
        Err(error) if env::args_os().nth(1).is_some_and(|word| word == "hook") => {
            let _ = error.print();
            return ExitCode::SUCCESS;
        }
        Err(error) => error.exit(),
    };
    // `run` has flags for its log.
    if !matches!(command, Command::Run(_)) {
        let filter = env::var("RUNPRINT_LOG").unwrap_or_else(|_| DEFAULT_FILTER.to_owned());
        let _ = runprint_telemetry::start_log(&filter, LogFormat::Text);
    }
    let outcome = match command {
        Command::Doctor(args) => return doctor::run(&args),
        Command::Hook(args) => return hook::run(args),
        Command::Run(args) => run::run(*args),
        Command::Enrol(args) => enrol::run(&args, parse_run),
        Command::Unenrol(args) => unenrol::run(&args),
        Command::Ping(args) => ping::run(args),
        Command::InstallHook { directory } => summary::install_hook(&directory)
            .with_context(|| format!("cannot install the hook in {}", directory.display())),
        Command::Detach { pin_dir } => detach(&pin_dir),
    };
    if let Err(error) = outcome {
        eprintln!("runprint-agent: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// As the whole program does, since a settings file may hold any command's keys.
fn parse_run(flags: Vec<OsString>) -> Result<run::Args, clap::Error> {
    let command = ["runprint-agent", "run"].map(OsString::from);
    match runprint_settings::try_parse_from(command.into_iter().chain(flags))? {
        Command::Run(args) => Ok(*args),
        _ => unreachable!("the command is `run`"),
    }
}

fn detach(pins: &std::path::Path) -> anyhow::Result<()> {
    preflight::privileges()?;
    kernel::detach(pins).with_context(|| format!("cannot empty {}", pins.display()))
}
