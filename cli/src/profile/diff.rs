//! `runprint profile diff`.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use runprint_diff::{Aliases, Overrides};
use runprint_model::{
    ProfileId,
    confirmation::summarize,
    v1::{
        CompareCommitsRequest, CompareCommitsResponse, CompareProfilesRequest, GetReviewRequest,
        Identity, Profile, ProfileSummary,
    },
};
use runprint_render::terminal::{commits, comparisons, review};

use crate::{
    files,
    query::{
        client::{Client, Connection, call},
        json,
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier profile's file, or a folder of earlier runs; its id; or, with --repo, its commit
    #[arg(requires = "head")]
    base: Option<String>,
    /// The later one
    head: Option<String>,
    /// The repository of the commits, or of the pull request
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// In place of two commits: this pull request's head, against the base branch's recent runs
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// Hosts that compare equal, beside the installation's, such as 'store{0-99}.example.org'
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    alias: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let is_path = |text: &String| Path::new(text).exists() || text.contains(['.', '/']);
    match (&args.base, &args.head) {
        (Some(base), Some(head)) if args.repo.is_none() && (is_path(base) || is_path(head)) => {
            diff_files(base.into(), head.into(), args)
        }
        _ => (args.connection).with(async |client| diff(&client, args).await),
    }
}

fn diff_files(base: PathBuf, head: PathBuf, args: &Args) -> anyhow::Result<()> {
    let aliases = Aliases::new(&args.alias).context("--alias")?;
    let overrides = Overrides {
        trusts_earlier_pushes: true,
        ..Overrides::default()
    };
    let head = files::head(&[head], &[base], overrides)?;
    let summary = |profile: &Profile| ProfileSummary {
        identity: Identity::Imported.into(),
        ..summarize(profile)
    };
    let newest = head.jobs.iter().find_map(|job| job.base.newest());
    let found = CompareCommitsResponse {
        base_sha: newest.map(|run| run.commit.to_string()).unwrap_or_default(),
        head_sha: head.commit.to_string(),
        jobs: head
            .jobs
            .iter()
            .map(|job| job.comparison(&aliases, summary))
            .collect(),
        running_jobs: 0,
    };
    if args.json {
        return json::print(&found);
    }
    files::print_styled(&commits(&found))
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
            let lacking =
                "these are neither files nor profiles' ids; to compare commits, add --repo";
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
            commits(&found)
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
    files::print_styled(&text)
}
