//! `runprint-agent hook`. The runner waits for it without a timeout and fails the job if it
//! fails, so it has a deadline of its own and always exits 0.

use std::{io::Write, path::PathBuf, process::ExitCode, sync::mpsc, thread, time::Duration};

use anyhow::{Context, anyhow};
use runprint_agent::ci::actions::summary;
use runprint_review::{Aliases, Masks};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where the agent listens
    #[arg(long, value_name = "FILE", default_value = summary::DEFAULT_HOOK_SOCKET)]
    hook_socket: PathBuf,
    /// The longest that the job is kept waiting
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = humantime::parse_duration)]
    deadline: Duration,
    /// A host, with its subdomains, or an address range that the summary hides. May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    mask_host: Vec<String>,
}

pub fn run(
    Args {
        hook_socket,
        deadline,
        mask_host,
    }: Args,
) -> ExitCode {
    let (sender, outcome) = mpsc::channel();
    let work = move || {
        // Half of the time, so that there is some left to say that nothing came.
        let summary =
            masks(&mask_host).and_then(|masks| summary::fetch(&hook_socket, deadline / 2, &masks));
        let written = summary::append(summary.as_deref().ok());
        sender.send(summary.and(written))
    };
    // On a thread, so that nothing it blocks on can hold up the exit.
    let _ = thread::Builder::new().spawn(work);
    let outcome = outcome
        .recv_timeout(deadline)
        .unwrap_or_else(|_| Err(anyhow!("gave up after {deadline:?}")));
    if let Err(error) = outcome {
        let _ = writeln!(
            std::io::stderr(),
            "runprint-agent: no step summary: {error:#}"
        );
    }
    ExitCode::SUCCESS
}

/// A summary is compared with nothing, so its key is its own.
fn masks(patterns: &[String]) -> anyhow::Result<Masks> {
    let masks = Masks::new(patterns).context("--mask-host")?;
    Ok(masks.keyed(&rand::random::<[u8; 16]>(), &Aliases::default()))
}
