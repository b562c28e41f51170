//! `runprint action report`.

use runprint_commenter::{CheckRun, Patterns, Settings, report_once};
use runprint_github::{Credentials, RepoName};

use crate::{files, github::Connection, rules::RulesArgs};

/// Bring the comment and check runs of a workflow run up to date, from its jobs' artifacts
#[derive(clap::Args)]
pub struct Args {
    /// The repository
    #[arg(long, value_name = "OWNER/NAME")]
    repo: RepoName,
    /// The run that has begun or ended
    #[arg(long, value_name = "ID")]
    run: u64,
    /// The reporting workflow's own token. Use the variable, which no other user can read
    #[arg(long, value_name = "TOKEN")]
    github_token: String,
    /// The check run's name, by which branch protection requires it
    #[arg(long, value_name = "NAME", default_value = "Runprint")]
    check_name: String,
    /// The gate's policy, on the base branch
    #[arg(long, value_name = "PATH", default_value_t = Settings::default().policy_path)]
    policy_path: String,
    /// A job that is not waited for, as NAME or "WORKFLOW / NAME" with * and ?. May be repeated
    #[arg(long, value_name = "PATTERN")]
    ignore_job: Vec<String>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    rules: RulesArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let github = args
        .connection
        .client(Credentials::token(&args.github_token)?)?;
    let settings = Settings {
        check_run: Some(CheckRun {
            name: args.check_name,
        }),
        policy_path: args.policy_path,
        ignored_jobs: Patterns::new(&args.ignore_job),
        ..Settings::default()
    };
    let done = report_once(
        github,
        settings,
        &args.rules.check()?,
        (args.repo, args.run),
    )
    .await?;
    files::print(&match &done[..] {
        [] => "The run has no open pull request, so there is nothing to report.\n".to_owned(),
        done => format!("Runprint {}.\n", done.join(", and ")),
    })
}
