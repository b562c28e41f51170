//! `runprint-agent hook`. The runner waits for it without a timeout and fails the job if it
//! fails, so it has a deadline of its own and always exits 0.

use std::{io::Write, path::PathBuf, process::ExitCode, sync::mpsc, thread, time::Duration};

use anyhow::{Context, anyhow};
use runprint_agent::ci::actions::summary;
use runprint_model::v1;
use runprint_render::Rules;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where the agent listens
    #[arg(long, value_name = "FILE", default_value = summary::DEFAULT_HOOK_SOCKET)]
    hook_socket: PathBuf,
    /// The longest that the job is kept waiting
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = humantime::parse_duration)]
    deadline: Duration,
    /// A host, with its subdomains, or an address range that the summary hides, beside the installation's masks. May be repeated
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
        // A third of the time for each answer, so that some is left to say that none came.
        let patterns = v1::Rules {
            masks: mask_host,
            aliases: Vec::new(),
        };
        let rules = Rules::new(patterns, &rand::random::<[u8; 32]>()).context("--mask-host");
        let summary = rules.and_then(|it| summary::fetch(&hook_socket, deadline / 3, &it.masks));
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
