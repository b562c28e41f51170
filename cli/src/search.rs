//! `runprint search`.

use std::process::ExitCode;

use anyhow::Context;
use runprint_model::v1::SearchRequest;
use runprint_render::terminal;

use crate::{
    files,
    query::{
        client::{Connection, call},
        flags::{Activity, Period, page_size},
        json,
    },
};

/// Find which jobs reached a host, touched a file or had a package or an action, and since when
#[derive(clap::Args)]
pub struct Args {
    /// A host, '*.domain', address or CIDR range. It may be defanged, or a URL
    #[arg(value_name = "HOST")]
    destination: Option<String>,
    #[command(flatten)]
    activity: Activity,
    /// Only these repositories' jobs. A * stands for any text
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    #[command(flatten)]
    period: Period,
    /// The most results to print, or 0 for all
    #[arg(long, value_name = "N", default_value_t = 200)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let criteria = args.activity.criteria(args.destination)?;
    let mut asked = SearchRequest {
        criteria: Some(criteria.context(
            "name a host, a --program, a --package or an --action, or what a job --read or --wrote",
        )?),
        repository: args.repo.unwrap_or_default(),
        since: args.period.since,
        until: args.period.until,
        page_size: page_size(args.limit, 0).unwrap_or_default(),
        page_token: String::new(),
    };
    let found = args.connection.with(async |client| {
        // The first page's coverage holds for all, since later ones see no less.
        let mut found = call!(client.search(asked.clone()))?;
        while !found.next_page_token.is_empty()
            && let Some(size) = page_size(args.limit, found.sightings.len())
        {
            (asked.page_size, asked.page_token) = (size, found.next_page_token);
            let page = call!(client.search(asked.clone()))?;
            found.sightings.extend(page.sightings);
            found.next_page_token = page.next_page_token;
        }
        Ok(found)
    })?;
    if args.json {
        json::print(&found)?;
    } else {
        files::print_styled(&terminal::search(found))?;
    }
    Ok(ExitCode::SUCCESS)
}
