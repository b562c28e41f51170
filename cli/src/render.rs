//! `runprint render`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use runprint_diff::{Aliases, Files, Overrides};
use runprint_model::{BaseUrl, CommitSha};
use runprint_render::{Layout, Masks, Options, Public, render};

use crate::files;

/// Print the pull request comment for one commit's profiles
#[derive(clap::Args)]
pub struct Args {
    /// The commit's profiles, ours or Garnet's; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A profile to compare with; repeat it for each job
    #[arg(long, value_name = "FILE")]
    previous: Vec<PathBuf>,
    /// The name by which the comment calls its maker
    #[arg(long, value_name = "TEXT", default_value = "Runprint", value_parser = brand)]
    brand: String,
    /// Where the report pages are served; without it there are no permalinks
    #[arg(long, value_name = "URL")]
    public_url: Option<BaseUrl>,
    /// `contract`, or `lineage` for one unfiltered tree per job and no comparison
    #[arg(long, default_value = "contract")]
    layout: Layout,
    /// Hosts that compare equal, such as 'store{0-99}.example.org'; may be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    alias: Vec<String>,
    /// The commit, in place of the one that the profiles name
    #[arg(long, value_name = "SHA")]
    commit: Option<CommitSha>,
    /// The commit of the --previous profiles, in place of the ones that they name
    #[arg(long, value_name = "SHA")]
    previous_commit: Option<CommitSha>,
    /// The repository's web page, in place of the one that the profiles name
    #[arg(long, value_name = "URL")]
    repository_url: Option<BaseUrl>,
}

pub fn brand(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("expected a name"),
        name => Ok(name.to_owned()),
    }
}

pub fn run(args: Args) -> ExitCode {
    files::exit_code(print_comment(args))
}

fn print_comment(args: Args) -> anyhow::Result<ExitCode> {
    let options = Options {
        brand: args.brand,
        public_url: args.public_url,
        layout: args.layout,
        aliases: Aliases::new(&args.alias).context("--alias")?,
        explainer_open: true,
    };
    let overrides = Overrides {
        commit: args.commit,
        previous_commit: args.previous_commit,
        repository_url: args.repository_url,
    };
    let (head, previous) = (
        files::profiles(&args.files)?,
        files::profiles(&args.previous)?,
    );
    let records = Files::new(head, previous, overrides)?;
    for note in &records.notes {
        eprintln!("note: {note}");
    }
    files::print(&render(&Public::new(records.head, Masks::NONE), &options))?;
    Ok(ExitCode::SUCCESS)
}
