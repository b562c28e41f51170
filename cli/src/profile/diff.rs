//! `runprint profile diff`.

use std::fmt::Write;

use anyhow::{Context, bail};
use runprint_model::{
    ProfileId,
    v1::{
        CompareCommitsRequest, CompareProfilesRequest, Comparison, GetReviewRequest,
        GetReviewResponse, JobResult, JobState, ProfileSummary, ReviewState,
    },
};
use runprint_review::terminal_changes;

use crate::{
    files,
    query::{
        client::{Client, Connection, call},
        json,
        table::{ADDED, FAINT, PLAIN, REMOVED, STRONG, WARNING, paint, table},
        words,
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier profile's id or, with --repo, commit
    #[arg(requires = "head")]
    base: Option<String>,
    /// The later one
    head: Option<String>,
    /// The repository of the commits, or of the pull request
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// In place of two commits: this pull request's head, against what its comment compares with
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// Hosts that compare equal, such as 'store{0-99}.example.org'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    alias: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    args.connection
        .with(async |client| diff(&client, args).await)
}

async fn diff(client: &Client, args: &Args) -> anyhow::Result<()> {
    let aliases = args.alias.clone();
    let is_id = |text: &String| text.contains('-') && text.parse::<ProfileId>().is_ok();
    let text = match (args.base.clone().zip(args.head.clone()), args.pr) {
        (Some((base_id, head_id)), _) if is_id(&base_id) || is_id(&head_id) => {
            let asked = CompareProfilesRequest {
                base_id,
                head_id,
                aliases,
            };
            let found = call!(client.compare_profiles(asked))?;
            if args.json {
                return json::print(&found);
            }
            comparisons(found.comparison.as_slice())
        }
        (Some((base_sha, head_sha)), _) => {
            let lacking = "these are no profiles' ids; to compare commits, add --repo";
            let repository = args.repo.clone().context(lacking)?;
            let asked = CompareCommitsRequest {
                repository,
                base_sha,
                head_sha,
                aliases,
            };
            let found = call!(client.compare_commits(asked))?;
            if args.json {
                return json::print(&found);
            }
            comparisons(&found.jobs)
        }
        (None, Some(pull_request)) => {
            let asked = GetReviewRequest {
                repository: args.repo.clone().context("--pr needs --repo")?,
                pull_request,
                aliases,
                ..GetReviewRequest::default()
            };
            let found = call!(client.get_review(asked))?;
            if args.json {
                return json::print(&found);
            }
            review(found)
        }
        (None, None) => bail!("name two profiles, two commits with --repo, or --repo and --pr"),
    };
    files::print(&text)
}

fn review(found: GetReviewResponse) -> String {
    let review = found.review.unwrap_or_default();
    let (style, state) = match review.state() {
        ReviewState::Complete => (PLAIN, "the record is complete"),
        ReviewState::Pending => (WARNING, "PENDING: jobs are still being recorded"),
        _ => (
            WARNING,
            "INCOMPLETE: the jobs may have done more than this shows",
        ),
    };
    let mut text = format!(
        "{}#{} at {}: {}\n",
        words::name(&review.repository),
        review.pull_request,
        words::commit(&review.head_sha),
        paint(style, state)
    );
    for job in &review.jobs {
        let state = match job.state() {
            JobState::Recorded | JobState::NoLongerRun | JobState::NotRun => continue,
            JobState::Running | JobState::Unspecified => "has not finished",
            JobState::Awaited | JobState::NotAwaited => "is not recorded yet",
            JobState::NoAgent => "ran with no agent",
            JobState::Missing => "ran with no record, though one was expected",
        };
        let _ = writeln!(
            text,
            "- {} {state}",
            words::job_in(&job.workflow, &job.name)
        );
    }
    if found.jobs.is_empty() {
        return text;
    }
    text + "\n" + &comparisons(&found.jobs)
}

fn comparisons(jobs: &[Comparison]) -> String {
    jobs.iter().map(comparison).collect::<Vec<_>>().join("\n")
}

fn comparison(job: &Comparison) -> String {
    let name = job.head.as_ref().or(job.base.as_ref()).map(words::job);
    let outcome = match (job.added.len(), job.removed.len()) {
        (0, 0) if !job.added_substrate.is_empty() => "only the substrate differs".to_owned(),
        (0, 0) if job.conclusive => "no change".to_owned(),
        (0, 0) => "no difference was recorded".to_owned(),
        (added, removed) => format!("+{added} −{removed}, {} unchanged", job.unchanged),
    };
    let mut text = format!("{}: {outcome}\n", paint(STRONG, &name.unwrap_or_default()));
    let side = |label: &str, summary: &Option<ProfileSummary>| {
        let mut row = vec![(FAINT, format!("  {label}"))];
        let Some(summary) = summary else {
            row.extend([
                (PLAIN, words::NONE.to_owned()),
                (WARNING, "no record".to_owned()),
            ]);
            return row;
        };
        let commit = summary.run.as_ref().map_or("", |run| &run.commit_sha);
        row.extend([
            (PLAIN, words::commit(commit)),
            (PLAIN, words::name(&summary.id)),
            words::identity(summary.identity()),
        ]);
        if !summary.complete {
            row.push((WARNING, "INCOMPLETE: it may have done more".to_owned()));
        } else if summary.result() == JobResult::Cancelled {
            row.push((WARNING, "cancelled before its end".to_owned()));
        }
        row
    };
    text += &table(&[side("base", &job.base), side("head", &job.head)]);
    for line in terminal_changes(job).lines() {
        let style = match line.as_bytes().first() {
            Some(b'+') => ADDED,
            Some(b'-') => REMOVED,
            _ => PLAIN,
        };
        let _ = writeln!(text, "{}", paint(style, line));
    }
    text
}
