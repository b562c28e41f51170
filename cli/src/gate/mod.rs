//! `runprint gate`.

mod stored;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use runprint_diff::Overrides;
use runprint_model::{CommitSha, v1};
use runprint_policy::{Basis, Evidence, MAX_POLICY_BYTES, Policy, Verdict, base_branch};
use runprint_render::{
    Masks, Public,
    stated::{self, MAX_COMMENT_FILE_BYTES},
};

use crate::{files, query::client::Connection, rules};

/// Decide from the record whether a commit may merge
#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 pass, 1 hold, 2 usage, 3 no evidence, 4 pending")]
pub struct Args {
    /// The commit's profiles, ours or Garnet's, in place of --comment or --pr
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// With FILE, a run of the base branch or a folder of them. Repeat it for each job and run
    #[arg(long, value_name = "FILE")]
    previous: Vec<PathBuf>,
    /// The pull request's head commit, in full. With FILE it may be left out
    #[arg(long, value_name = "SHA")]
    head: Option<CommitSha>,
    /// The comment's body, or the pull request's comments as GitHub's API returns them;
    /// - is standard input
    #[arg(long, value_name = "FILE")]
    comment: Option<PathBuf>,
    /// Accept only this login's comment, such as 'my-runprint[bot]'; needs the API's JSON
    #[arg(long, value_name = "LOGIN")]
    author: Option<String>,
    /// With --pr, in place of --comment: judge the full profiles that the services have stored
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
    /// With --pr or FILE, hosts that compare equal beside the installation's. May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    alias: Vec<String>,
    /// With --pr or FILE, a host or range to keep out of the output, beside the installation's masks
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    mask_host: Vec<String>,
    /// TOML rules that allow findings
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
    ensure!(
        !args.wait || args.pr.is_some(),
        "--wait needs --repo and --pr: a file does not change"
    );
    ensure!(
        args.previous.is_empty() || !args.files.is_empty(),
        "--previous needs the commit's own profiles too"
    );
    let head = || args.head.as_ref().context("--head is required");
    let (mut evidence, masks) = match (&args.files[..], &args.comment, &args.repo, args.pr) {
        ([_, ..], None, _, None) => from_files(args)?,
        // What a comment shows is public already.
        ([], Some(path), _, None) => (from_comment(args, path, head()?), Masks::default()),
        ([], None, Some(repository), Some(number)) => {
            from_review(args, head()?, repository, number, &policy)?
        }
        _ => bail!("give either profiles, or --comment, or --repo and --pr"),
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

impl Args {
    fn own_rules(&self) -> v1::Rules {
        v1::Rules {
            aliases: self.alias.clone(),
            masks: self.mask_host.clone(),
        }
    }
}

fn from_files(args: &Args) -> anyhow::Result<(Evidence, Masks)> {
    let rules = rules::checked(args.own_rules())?;
    let wanted = args.head.clone().unwrap_or_default();
    let lacking = |reason| Evidence::lacking(&wanted, Basis::Profiles, reason);
    let evidence = match files::head(&args.files, &args.previous, Overrides::default()) {
        Err(error) => lacking(format!("{error:#}")),
        Ok(mut head) if head.commit == CommitSha::default() => {
            head.commit = wanted.clone();
            Evidence::of(&head, &rules.aliases)
        }
        Ok(head) if args.head.is_some() && head.commit != wanted => lacking(format!(
            "the profiles are of {}, not of {wanted}",
            head.commit
        )),
        Ok(head) => Evidence::of(&head, &rules.aliases),
    };
    Ok((evidence, rules.masks))
}

fn from_comment(args: &Args, path: &Path, head: &CommitSha) -> Evidence {
    let (name, author) = (files::name(path), args.author.as_deref());
    match files::read(path, MAX_COMMENT_FILE_BYTES) {
        Ok(file) => stated::evidence(&name, &file, head, author),
        Err(error) => Evidence::lacking(head, Basis::Comment, format!("{error:#}")),
    }
}

fn from_review(
    args: &Args,
    head: &CommitSha,
    repository: &str,
    pull_request: u64,
    policy: &Policy,
) -> anyhow::Result<(Evidence, Masks)> {
    let question = stored::Question {
        repository,
        pull_request,
        head,
        policy,
        own_rules: args.own_rules(),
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
