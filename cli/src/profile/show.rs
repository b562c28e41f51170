//! `runprint profile show`.

use anyhow::Context;
use runprint_model::{
    ProfileId, json,
    text::visible_json,
    v1::{GetProfileRequest, Identity, ProfileSummary},
};
use runprint_review::terminal_tree;

use crate::{
    files,
    query::{
        client::{Connection, call},
        table::{FAINT, PLAIN, STRONG, WARNING, paint, table},
        words,
    },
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
                words::vouching(summary.identity())
            );
        }
        return files::print(&visible_json(&json::write(&profile)));
    }
    let line = |line: &str| {
        let is_warning = line.starts_with("The capture is INCOMPLETE");
        paint(if is_warning { WARNING } else { PLAIN }, line) + "\n"
    };
    let tree: String = terminal_tree(&profile).lines().map(line).collect();
    files::print(&format!("{}\n{tree}", heading(&summary)))
}

fn heading(summary: &ProfileSummary) -> String {
    let run = summary.run.clone().unwrap_or_default();
    let number = |number: u64| Some(number).filter(|it| *it != 0).map(|it| it.to_string());
    let identity = summary.identity();
    let facts = [
        ("job", STRONG, words::job(summary)),
        ("repository", PLAIN, words::name(&run.repository)),
        ("commit", PLAIN, words::name(&run.commit_sha)),
        ("pull request", PLAIN, words::pull_request(run.pull_request)),
        (
            "run",
            PLAIN,
            words::name(&number(run.run_id).unwrap_or_default()),
        ),
        ("ended", PLAIN, words::moment(summary.ended_at)),
        ("agent", PLAIN, words::name(&summary.agent)),
        (
            "identity",
            words::identity(identity).0,
            words::vouching(identity).to_owned(),
        ),
    ];
    let known = facts.into_iter().filter(|(.., text)| text != words::NONE);
    let rows = known.map(|(label, style, text)| vec![(FAINT, label.to_owned()), (style, text)]);
    table(&rows.collect::<Vec<_>>())
}
