//! `runprint gate`.

mod stored;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use runprint_model::{CommitSha, text::visible_json};
use runprint_review::{
    Aliases, Masks,
    gate::{Basis, MAX_COMMENT_FILE_BYTES, MAX_POLICY_BYTES, Policy, Verdict, judge_comment},
};

use crate::{base_branch, files, query::client::Connection};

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
    /// With --pr, hosts that compare equal, such as 'store{0-99}.example.org'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    alias: Vec<String>,
    /// With --pr, a host or an address range to keep out of the output. May be repeated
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
    let mut verdict = match (&args.comment, &args.repo, args.pr) {
        (Some(path), _, None) => from_comment(args, path, &policy)?,
        (None, Some(repository), Some(number)) => from_review(args, repository, number, &policy)?,
        _ => bail!("give either --comment, or --repo and --pr"),
    };
    verdict.notes.extend(policy_note);
    if args.json {
        files::print(&visible_json(
            &(serde_json::to_string_pretty(&verdict)? + "\n"),
        ))?;
    } else {
        files::print(&verdict.to_string())?;
    }
    Ok(verdict.outcome.exit_code().into())
}

fn from_comment(args: &Args, path: &Path, policy: &Policy) -> anyhow::Result<Verdict> {
    ensure!(
        !args.wait,
        "--wait needs --repo and --pr: a file does not change"
    );
    Ok(match files::read(path, MAX_COMMENT_FILE_BYTES) {
        Ok(file) => {
            let (name, author) = (files::name(path), args.author.as_deref());
            judge_comment(&name, &file, &args.head, author, policy)
        }
        Err(error) => Verdict::no_evidence(&args.head, Basis::Comment, format!("{error:#}")),
    })
}

fn from_review(
    args: &Args,
    repository: &str,
    pull_request: u64,
    policy: &Policy,
) -> anyhow::Result<Verdict> {
    let aliases = Aliases::new(&args.alias).context("--alias")?;
    // The services' key stays in the store. With none, a stand-in could be guessed.
    let masks = Masks::new(&args.mask_host).context("--mask-host")?;
    let masks = masks.keyed(&rand::random::<[u8; 32]>(), &aliases);
    let question = stored::Question {
        repository,
        pull_request,
        head: &args.head,
        policy,
        aliases: &aliases,
    };
    let wait = if args.wait {
        args.wait_limit
    } else {
        Duration::ZERO
    };
    let verdict = args
        .connection
        .with(async |client| question.ask(&client, wait).await);
    Ok(verdict?.masked(&masks))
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
