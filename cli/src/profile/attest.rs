//! `runprint profile attest`.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use runprint_model::{
    CommitSha, ProfileId, json,
    v1::{self, GetProfileRequest, Identity, Profile},
};
use runprint_render::{Public, Subject, attestation};
use sha2::{Digest, Sha256};

use crate::{
    files,
    query::client::{Connection, call},
    rules,
};

#[derive(clap::Args)]
pub struct Args {
    /// A stored profile's id, or a file that holds one profile
    #[arg(value_name = "ID|FILE")]
    profile: PathBuf,
    /// A file that the job built. May be repeated [default: the job's commit]
    #[arg(long, value_name = "FILE")]
    subject: Vec<PathBuf>,
    /// A host or an address range to hide, beside those that the service hides. May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    mask_host: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (profile, identity, mut patterns) = load(args)?;
    patterns.masks.extend_from_slice(&args.mask_host);
    let mut subjects: Vec<_> = args
        .subject
        .iter()
        .map(|it| subject(it))
        .collect::<Result<_, _>>()?;
    if subjects.is_empty() {
        let run = profile.run.clone().unwrap_or_default();
        let commit: CommitSha = run
            .commit_sha
            .parse()
            .ok()
            .context("the profile names no commit: give a --subject")?;
        let (name, digest) = (run.repository, ("gitCommit", commit.to_string()));
        subjects.push(Subject { name, digest });
    }
    let profile = Public::new(profile, &rules::checked(patterns)?.masks);
    files::print(&attestation(&profile, identity, &subjects))
}

fn load(args: &Args) -> anyhow::Result<(Profile, Identity, v1::Rules)> {
    let Some(Ok(id)) = args.profile.to_str().map(str::parse::<ProfileId>) else {
        let (bytes, name) = (
            files::read(&args.profile, json::MAX_BYTES)?,
            files::name(&args.profile),
        );
        let Ok([profile]) = <[_; 1]>::try_from(json::read(&bytes).with_context(|| name.clone())?)
        else {
            bail!("{name} holds several profiles, and a statement is about one");
        };
        return Ok((profile, Identity::Imported, v1::Rules::default()));
    };
    let asked = GetProfileRequest { id: id.to_string() };
    let found = args
        .connection
        .with(async |client| call!(client.get_profile(asked)))?;
    let summary = found.summary.unwrap_or_default();
    let (identity, profile) = (
        summary.identity(),
        found.profile.context("the Query service sent no profile")?,
    );
    Ok((
        Profile {
            run: summary.run,
            ..profile
        },
        identity,
        found.rules.unwrap_or_default(),
    ))
}

fn subject(path: &Path) -> anyhow::Result<Subject> {
    let mut digest = Sha256::new();
    let read = File::open(path).and_then(|mut file| io::copy(&mut file, &mut digest));
    read.with_context(|| format!("cannot read {}", files::name(path)))?;
    Ok(Subject {
        name: path.file_name().unwrap_or_default().display().to_string(),
        digest: ("sha256", hex::encode(digest.finalize())),
    })
}
