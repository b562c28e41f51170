//! `runprint profile show`.

use anyhow::Context;
use runprint_model::{
    ProfileId, json,
    text::visible_json,
    v1::{GetProfileRequest, Identity},
};
use runprint_render::terminal;

use crate::{
    files,
    query::client::{Connection, call},
};

#[derive(clap::Args)]
pub struct Args {
    /// The profile's id, as in the comment's link
    id: ProfileId,
    /// Print the profile's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let id = args.id.to_string();
    let found = (args.connection)
        .with(async |client| call!(client.get_profile(GetProfileRequest { id })))?;
    let profile = found.profile.context("the Query service sent no profile")?;
    let summary = found.summary.unwrap_or_default();
    if args.json {
        if summary.identity() != Identity::Confirmed {
            eprintln!(
                "note: the job's identity is {}",
                terminal::vouching(summary.identity())
            );
        }
        return files::print(&visible_json(&json::write(&profile)));
    }
    files::print_styled(&terminal::described_profile(&profile, &summary))
}
