//! `runprint render`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use runprint_diff::{Aliases, Overrides};
use runprint_model::{BaseUrl, CommitSha};
use runprint_render::{Layout, Masks, Options, Public, render};

use crate::files;

/// Print the pull request comment for one commit's profiles
#[derive(clap::Args)]
pub struct Args {
    /// The commit's profiles, ours or Garnet's; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// An earlier run to compare with, or a folder of them. Repeat it for each job and run
    #[arg(long, value_name = "FILE")]
    previous: Vec<PathBuf>,
    /// The name by which the comment calls its maker
    #[arg(long, value_name = "TEXT", default_value = "Runprint", value_parser = brand)]
    brand: String,
    /// Where the report pages are served; without it there are no permalinks
    #[arg(long, value_name = "URL")]
    public_url: Option<BaseUrl>,
    /// `review`; `contract` for Garnet's lines alone; or `lineage` for whole trees and no comparison
    #[arg(long, default_value = "review")]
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
        ..Overrides::default()
    };
    let head = files::head(&args.files, &args.previous, overrides)?;
    if head.commit == CommitSha::default() {
        eprintln!("note: no profile names a commit, so zeros stand for it; see --commit");
    }
    files::print(&render(&Public::new(head, Masks::NONE), &options))?;
    Ok(ExitCode::SUCCESS)
}
