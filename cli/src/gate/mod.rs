//! `runprint gate`.

mod stored;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use runprint_model::{CommitSha, v1};
use runprint_policy::{Basis, Evidence, MAX_POLICY_BYTES, Policy, Verdict, base_branch};
use runprint_render::{
    Masks, Public,
    stated::{self, MAX_COMMENT_FILE_BYTES},
};

use crate::{files, query::client::Connection};

/// Decide from the record whether a commit may merge
#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 pass, 1 hold, 2 usage, 3 no evidence, 4 pending")]
pub struct Args {
    /// The pull request's head commit, in full
    #[arg(long, value_name = "SHA")]
    head: CommitSha,
    /// The comment's body, or the pull request's comments as GitHub's API returns them;
    /// - is standard input
    #[arg(long, value_name = "FILE")]
    comment: Option<PathBuf>,
    /// Accept only this login's comment, such as 'my-runprint[bot]'; needs the API's JSON
    #[arg(long, value_name = "LOGIN")]
    author: Option<String>,
    /// With --pr, in place of --comment: judge the full profiles that the Query service holds
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// The pull request's number
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// With --pr, wait while jobs are being recorded. It does not wait for its own job
    #[arg(long)]
    wait: bool,
    /// The longest that --wait waits
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = humantime::parse_duration)]
    wait_limit: Duration,
    /// With --pr, hosts that compare equal beside the installation's. May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    alias: Vec<String>,
    /// With --pr, a host or range to keep out of the output, beside the installation's masks
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    mask_host: Vec<String>,
    /// TOML rules that allow destinations
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Read the policy as it is in this git revision [default: the base branch, in a pull
    /// request's GitHub Actions job]
    #[arg(long, value_name = "REV")]
    policy_ref: Option<String>,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> ExitCode {
    files::exit_code(judge(args))
}

fn judge(args: &Args) -> anyhow::Result<ExitCode> {
    let (policy, policy_note) = match (&args.policy, &args.policy_ref) {
        (Some(path), revision) => read_policy(path, revision.as_deref())?,
        (None, None) => (Policy::default(), None),
        (None, Some(_)) => bail!("--policy-ref needs --policy"),
    };
    let (mut evidence, masks) = match (&args.comment, &args.repo, args.pr) {
        // What a comment shows is public already.
        (Some(path), _, None) => (from_comment(args, path)?, Masks::default()),
        (None, Some(repository), Some(number)) => from_review(args, repository, number, &policy)?,
        _ => bail!("give either --comment, or --repo and --pr"),
    };
    evidence.notes.extend(policy_note);
    let verdict = Public::new(Verdict::new(evidence, &policy), &masks);
    files::print(&if args.json {
        verdict.json()
    } else {
        verdict.to_string()
    })?;
    Ok(verdict.outcome.exit_code().into())
}

fn from_comment(args: &Args, path: &Path) -> anyhow::Result<Evidence> {
    ensure!(
        !args.wait,
        "--wait needs --repo and --pr: a file does not change"
    );
    let (name, author) = (files::name(path), args.author.as_deref());
    Ok(match files::read(path, MAX_COMMENT_FILE_BYTES) {
        Ok(file) => stated::evidence(&name, &file, &args.head, author),
        Err(error) => Evidence::lacking(&args.head, Basis::Comment, format!("{error:#}")),
    })
}

fn from_review(
    args: &Args,
    repository: &str,
    pull_request: u64,
    policy: &Policy,
) -> anyhow::Result<(Evidence, Masks)> {
    let question = stored::Question {
        repository,
        pull_request,
        head: &args.head,
        policy,
        own_rules: v1::Rules {
            aliases: args.alias.clone(),
            masks: args.mask_host.clone(),
        },
    };
    let wait = if args.wait {
        args.wait_limit
    } else {
        Duration::ZERO
    };
    (args.connection).with(async |client| question.ask(&client, wait).await)
}

/// Also says where the policy came from, if not from the file itself.
fn read_policy(path: &Path, revision: Option<&str>) -> anyhow::Result<(Policy, Option<String>)> {
    let name = files::name(path);
    let revision = match revision {
        Some(given) => Some(given.to_owned()),
        None => base_branch::revision_for(path).context(name.clone())?,
    };
    let Some(revision) = revision else {
        let policy = Policy::parse(&files::read(path, MAX_POLICY_BYTES)?).context(name)?;
        return Ok((policy, None));
    };
    let place = format!("{name} in {revision}");
    let Some(bytes) = base_branch::read(&revision, path).context(place.clone())? else {
        let note = format!("there is no {place}, so nothing is allowed");
        return Ok((Policy::default(), Some(note)));
    };
    let note = format!("the policy is {place}");
    Ok((Policy::parse(&bytes).context(place)?, Some(note)))
}
