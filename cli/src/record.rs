//! `runprint record`.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::Write,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use runprint_agent::{
    ci::{
        actions::identity,
        command::{Caller, CannotRun, record},
    },
    kernel::preflight,
    sensors::SensorArgs,
};
use runprint_github::RepoName;
use runprint_model::{CommitSha, json, v1::Run};
use runprint_render::terminal::profile_tree;

/// As `env` and `timeout` exit when the fault is their own.
const OUR_FAULT: u8 = 125;

/// Run a command, then print who reached what. Needs sudo, and no server
#[derive(clap::Args)]
pub struct Args {
    /// The name of the profile's one step [default: the command's]
    #[arg(long, value_name = "NAME")]
    step: Option<OsString>,
    /// The repository that the profile names [default: `GITHUB_REPOSITORY`]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<RepoName>,
    /// Its commit, in full [default: the pull request's head in GitHub Actions, or `GITHUB_SHA`]
    #[arg(long, value_name = "SHA")]
    commit: Option<CommitSha>,
    /// Its job, by which it is matched with earlier runs [default: `GITHUB_JOB`]
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Save the profile as JSON
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print no tree, so that standard output is the command's alone
    #[arg(long)]
    quiet: bool,
    #[command(flatten)]
    sensor: SensorArgs,
    /// It runs as the user who called sudo
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> ExitCode {
    ExitCode::from(observe(args).unwrap_or_else(|error| {
        eprintln!("runprint: {error:#}");
        error.downcast_ref().map_or(OUR_FAULT, CannotRun::exit_code)
    }))
}

fn observe(args: Args) -> anyhow::Result<u8> {
    preflight::host(&args.sensor.btf)?;
    let caller = Caller::find()?;
    let cannot_write = |path: &Path| format!("cannot write {}", path.display());
    // Opened first, so that a wrong path costs no run; emptied last, so that a failure loses no profile.
    let open = |path: PathBuf| {
        let file =
            caller.with_their_access(|| File::options().create(true).append(true).open(&path))?;
        anyhow::Ok((file.with_context(|| cannot_write(&path))?, path))
    };
    let out = args.out.map(open).transpose()?;
    // Without its arguments, which may hold a secret.
    let program = || {
        args.command
            .first()
            .and_then(|program| Path::new(program).file_name())
            .map(Into::into)
    };
    let step = args.step.or_else(program).unwrap_or_default();

    // Before the command can change the event's file.
    let read = |path: &str| caller.with_their_access(|| fs::read(path)).ok()?.ok();
    let mut run = identity::of_step(|name| caller.variable(name), read);
    run.repository = args.repo.map_or(run.repository, |it| it.to_string());
    run.commit_sha = args.commit.map_or(run.commit_sha, |it| it.to_string());
    run.job = args.job.unwrap_or(run.job);

    let mut recording = record(&args.command, step.into_vec(), &args.sensor, &caller)?;
    recording.profile.run = Some(run).filter(|run| *run != Run::default());
    if !args.quiet {
        // A reader that has gone away is no reason to lose the command's exit code.
        let _ = anstream::stdout().write_all(profile_tree(&recording.profile).as_bytes());
    }
    if let Some((file, path)) = out {
        replace_content(file, &json::write(&recording.profile))
            .with_context(|| cannot_write(&path))?;
    }
    Ok(recording.exit_code)
}

fn replace_content(mut file: File, content: &str) -> std::io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    file.write_all(content.as_bytes())
}
