//! `runprint policy`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use runprint_diff::Aliases;
use runprint_model::capture::is_complete;
use runprint_policy::{Detail, MAX_POLICY_BYTES, suggest_policy};

use crate::files;

/// Work with the gate's policy
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Suggest(Suggest),
}

/// Print a policy that allows what these profiles' jobs reached
#[derive(clap::Args)]
struct Suggest {
    /// Profiles of runs that you trust, ours or Garnet's; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Limit rules to the package that reached the host, which a comment does not state
    #[arg(long)]
    by_package: bool,
    /// A pattern to write in place of the hosts that it matches; may be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    alias: Vec<String>,
}

pub fn run(args: Args) -> ExitCode {
    let Command::Suggest(args) = args.command;
    files::exit_code(suggest(&args))
}

fn suggest(args: &Suggest) -> anyhow::Result<ExitCode> {
    let aliases = Aliases::new(&args.alias).context("--alias")?;
    let sources = files::profiles(&args.files)?;
    for source in sources.iter().filter(|s| !is_complete(&s.profile)) {
        eprintln!(
            "note: {} is incomplete, so rules may be missing",
            source.name
        );
    }
    let profiles: Vec<_> = sources.into_iter().map(|source| source.profile).collect();
    let detail = if args.by_package {
        Detail::Package
    } else {
        Detail::Process
    };
    let policy = suggest_policy(&profiles, detail, &aliases);
    ensure!(
        policy.len() <= MAX_POLICY_BYTES,
        "the policy would be larger than the {} MiB that the gate reads: \
         join rotating hosts with --alias, or name fewer profiles",
        MAX_POLICY_BYTES >> 20
    );
    files::print(&policy)?;
    Ok(ExitCode::SUCCESS)
}
