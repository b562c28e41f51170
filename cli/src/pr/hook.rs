//! The optional pre-push hook. It uses no network, and never stops a push.

use std::{
    env, fs,
    io::{self, IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, bail};

use super::connection::git;
use crate::files;

const CALL: &str = "runprint pr hook pre-push";
/// Coding agents set one of these for the commands that they run.
const AGENT_VARIABLES: [&str; 6] = [
    "AI_AGENT",
    "AGENT",
    "CLAUDECODE",
    "CODEX_SANDBOX",
    "CURSOR_AGENT",
    "GEMINI_CLI",
];

const REMINDER: &str = "\
runprint: once this is pushed, explain the pull request to its reviewers. N is its number.
  runprint pr explain N > FILE          a scaffold; keep FILE outside the repository
  runprint pr explain apply N -f FILE   when you have filled it in
Each push is a new revision, and its scaffold starts from the last walkthrough.";

/// A pre-push hook that reminds an agent to explain its pull request
#[derive(clap::Subcommand)]
pub enum Command {
    /// Add the hook to this clone
    Install {
        /// Remind people too
        #[arg(long)]
        always: bool,
    },
    /// What the hook runs, with git's list of refs on standard input
    PrePush {
        /// Remind people too
        #[arg(long)]
        always: bool,
    },
}

pub fn run(command: &Command) -> anyhow::Result<ExitCode> {
    match *command {
        Command::Install { always } => install(always)?,
        Command::PrePush { always } => {
            let tips = pushed_tips();
            let is_agents = || runs_in_agent() || tips.iter().any(|tip| is_by_agent(tip));
            if !tips.is_empty() && (always || is_agents()) {
                let _ = writeln!(io::stderr(), "{REMINDER}");
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn script(always: bool) -> String {
    let flag = if always { " --always" } else { "" };
    format!("#!/bin/sh\nif command -v runprint >/dev/null; then {CALL}{flag}; fi\nexit 0\n")
}

fn install(always: bool) -> anyhow::Result<()> {
    let add_it = format!("add this line to your own pre-push hook: {CALL}");
    // That folder is often in the working tree, or shared by other clones.
    if git(&["config", "core.hooksPath"]).is_some() {
        bail!("core.hooksPath is set; {add_it}");
    }
    let path = git(&["rev-parse", "--git-path", "hooks/pre-push"]);
    let path = PathBuf::from(path.context("this is no git clone")?);
    let name = files::name(&path);
    let is_ours = |text: String| text == script(true) || text == script(false);
    if path.symlink_metadata().is_ok() && !fs::read_to_string(&path).is_ok_and(is_ours) {
        bail!("{name} exists; {add_it}");
    }
    let write = || {
        fs::create_dir_all(path.with_file_name(""))?;
        let mut options = fs::OpenOptions::new();
        let mut file = options
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o755)
            .open(&path)?;
        file.write_all(script(always).as_bytes())
    };
    write().with_context(|| name.clone())?;
    files::print(&format!(
        "Installed {name}. Delete it to turn the reminder off.\n"
    ))
}

/// The commits that branches are being moved to, but for the remote's default branch.
fn pushed_tips() -> Vec<String> {
    if io::stdin().is_terminal() {
        return Vec::new();
    }
    let default = git(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]);
    let default = default
        .as_deref()
        .and_then(|it| it.strip_prefix("refs/remotes/origin/"));
    let tip = |line: String| {
        let [_, commit, remote, _] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_commit = commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_deletion = commit.bytes().all(|byte| byte == b'0');
        let branch = remote.strip_prefix("refs/heads/")?;
        (is_commit && !is_deletion && Some(branch) != default).then(|| commit.to_owned())
    };
    io::stdin()
        .lines()
        .map_while(Result::ok)
        .filter_map(tip)
        .collect()
}

fn runs_in_agent() -> bool {
    let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
    AGENT_VARIABLES.iter().any(is_set)
}

/// Whether a commit that no remote has is by a bot, or credits one.
fn is_by_agent(tip: &str) -> bool {
    let format = "--format=%an %ae %(trailers:key=Co-authored-by)";
    let log = git(&["log", "--max-count=100", format, tip, "--not", "--remotes"]);
    let log = log.unwrap_or_default().to_lowercase();
    log.contains("[bot]") || log.contains("<noreply@") || log.contains("agent@")
}
