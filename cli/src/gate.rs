//! `runprint gate`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use runprint_model::CommitSha;
use runprint_review::gate::{
    Basis, MAX_COMMENT_FILE_BYTES, MAX_POLICY_BYTES, Policy, Verdict, judge_comment,
};

use crate::{base_branch, files};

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
    comment: PathBuf,
    /// Accept only this login's comment, such as 'my-runprint[bot]'; needs the API's JSON
    #[arg(long, value_name = "LOGIN")]
    author: Option<String>,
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
}

pub fn run(args: &Args) -> ExitCode {
    files::exit_code(judge(args))
}

fn judge(args: &Args) -> anyhow::Result<ExitCode> {
    let (policy, policy_note) = match (&args.policy, &args.policy_ref) {
        (Some(path), revision) => read_policy(path, revision.as_deref())?,
        (None, None) => (Policy::default(), None),
        (None, Some(_)) => anyhow::bail!("--policy-ref needs --policy"),
    };
    let mut verdict = match files::read(&args.comment, MAX_COMMENT_FILE_BYTES) {
        Ok(file) => {
            let (name, author) = (files::name(&args.comment), args.author.as_deref());
            judge_comment(&name, &file, &args.head, author, &policy)
        }
        Err(error) => Verdict::no_evidence(&args.head, Basis::Comment, format!("{error:#}")),
    };
    verdict.notes.extend(policy_note);
    if args.json {
        files::print(&(serde_json::to_string_pretty(&verdict)? + "\n"))?;
    } else {
        files::print(&verdict.to_string())?;
    }
    Ok(verdict.outcome.exit_code().into())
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
