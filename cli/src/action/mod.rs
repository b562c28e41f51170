//! `runprint action`: the commands that Runprint's GitHub action runs.

#[cfg(feature = "record")]
mod record;
mod report;
#[cfg(feature = "record")]
mod save;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    #[cfg(feature = "record")]
    Record(record::Args),
    #[cfg(feature = "record")]
    Save(save::Args),
    Report(report::Args),
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        #[cfg(feature = "record")]
        Command::Record(args) => record::run(args).await?,
        #[cfg(feature = "record")]
        Command::Save(args) => save::run(args).await?,
        Command::Report(args) => report::run(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}
