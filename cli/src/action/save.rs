//! `runprint action save`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use runprint_agent::{
    ci::actions::summary,
    one_job::{self, MAX_RECORD_BYTES},
    sink::{
        journal::profile_in,
        uplink::{Token, UplinkSettings},
    },
};
use runprint_model::{
    artifact::{self, PROFILE_FILE, REPORT_FILE},
    json,
    v1::{self, Profile},
};
use runprint_net::client::ClientArgs;
use runprint_render::{Public, execution_summary};
use runprint_telemetry::Health;
use tonic::transport::Uri;

use crate::{files, rules};

/// Write the step summary of the record on standard input, and save or send it. The action's post step runs this
#[derive(clap::Args)]
pub struct Args {
    /// The folder for the artifact's files. The artifact's name is printed
    #[arg(long, value_name = "DIR")]
    artifact_dir: PathBuf,
    /// Send the record to this ingest service, and make no artifact
    #[arg(long, value_name = "URL")]
    ingest: Option<Uri>,
    /// The job's OIDC token for it. Use the variable, which no other user can read
    #[arg(long, value_name = "TOKEN")]
    oidc_token: Option<String>,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let record = files::read(Path::new("-"), MAX_RECORD_BYTES)?;
    let profile = profile_in(&record)?;
    let Some(url) = args.ingest else {
        summary::append(Some(&execution_summary(&profile)))?;
        return write_artifact(&args.artifact_dir, profile);
    };
    let settings = UplinkSettings {
        url,
        token: Token::fixed(args.oidc_token.as_deref())?,
        client: args.client,
        allow_plaintext: false,
        health: Health::default(),
    };
    let answer = one_job::deliver(&record, settings).await?;
    // Where the public may read the summary, it needs the operator's masks.
    let patterns = match summary::is_private() {
        Some(true) => Some(v1::Rules::default()),
        _ => answer.rules,
    };
    let masked = patterns.map(rules::checked).transpose()?;
    let text = masked.map(|it| execution_summary(&Public::new(profile, &it.masks)));
    summary::append(text.as_deref())
}

fn write_artifact(folder: &Path, profile: Profile) -> anyhow::Result<()> {
    let job_id = profile.run.as_ref().map_or(0, |run| run.github_job_id);
    ensure!(
        job_id != 0,
        "GitHub did not tell the runner the job's id, so no report could find its record"
    );
    let profile_json = json::write(&profile);
    for (name, text) in [
        (PROFILE_FILE, profile_json),
        (REPORT_FILE, runprint_api::web::report_file(profile)),
    ] {
        let path = folder.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", files::name(&path)))?;
    }
    files::print(&artifact::name(job_id))
}
