//! `runprint profile list`.

use runprint_model::v1::{ListProfilesRequest, ListProfilesResponse};
use runprint_render::terminal::{coverage, profile_list};

use crate::{
    files,
    query::{
        client::{Connection, call},
        flags::{Filter, Period, page_size},
        json,
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    period: Period,
    /// The most profiles to print, or 0 for all
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut asked = ListProfilesRequest {
        filter: Some(args.filter.try_into()?),
        since: args.period.since,
        until: args.period.until,
        ..ListProfilesRequest::default()
    };
    let found = args.connection.with(async |client| {
        let mut found = ListProfilesResponse::default();
        while let Some(size) = page_size(args.limit, found.profiles.len()) {
            (asked.page_size, asked.page_token) = (size, found.next_page_token);
            let page = call!(client.list_profiles(asked.clone()))?;
            found.profiles.extend(page.profiles);
            found.coverage = found.coverage.or(page.coverage);
            found.next_page_token = page.next_page_token;
            if found.next_page_token.is_empty() {
                break;
            }
        }
        Ok(found)
    })?;
    if args.json {
        json::print(&found)?;
    } else if found.profiles.is_empty() {
        eprintln!("note: no profile matches");
    } else {
        files::print_styled(&profile_list(&found.profiles))?;
    }
    if let Some(covered) = found.coverage.as_ref().filter(|_| !args.json) {
        anstream::eprint!("{}", coverage(covered));
    }
    if !found.next_page_token.is_empty() {
        eprintln!("note: there are more; raise --limit, or set it to 0 for all");
    }
    Ok(())
}
