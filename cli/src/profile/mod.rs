//! `runprint profile`.

mod attest;
mod diff;
mod import;
mod list;
mod show;
mod watch;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List recorded jobs, the latest first
    List(list::Args),
    /// Print one profile as a tree of who reached what
    Show(show::Args),
    /// Print what changed between two profiles or two commits, or in a pull request
    Diff(diff::Args),
    /// Print profiles as they are stored
    Watch(watch::Args),
    /// Print a profile as an in-toto runtime-trace statement, for cosign to sign
    Attest(attest::Args),
    /// Store profiles from files, marked as imported. It opens the database directly
    Import(import::Args),
    /// Remove for good all that was recorded of a job. It opens the database directly
    Purge(crate::purge::Args),
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::List(args) => list::run(args)?,
        Command::Show(args) => show::run(&args)?,
        Command::Diff(args) => diff::run(&args)?,
        Command::Watch(args) => watch::run(args)?,
        Command::Attest(args) => attest::run(&args)?,
        Command::Import(args) => import::run(args)?,
        Command::Purge(args) => return crate::purge::run(args),
    }
    Ok(ExitCode::SUCCESS)
}
