//! `runprint profile diff`.

use anyhow::{Context, bail};
use runprint_model::{
    ProfileId,
    v1::{CompareCommitsRequest, CompareProfilesRequest, GetReviewRequest},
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
    /// The earlier profile's id or, with --repo, commit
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
