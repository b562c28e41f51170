//! The `runprint` command: flags, configuration and wiring.

mod action;
mod alerts;
mod direct;
mod files;
mod gate;
mod github;
mod init;
mod local_token;
mod mcp;
mod outlets;
mod policy;
mod pr;
mod profile;
mod purge;
mod query;
#[cfg(feature = "record")]
mod record;
mod render;
mod rules;
mod search;
mod services;
mod token;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// With thousands of agents, glibc's own takes an eighth of the services' time.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `cargo install` builds one package, and prints nothing of ours.
const AGENT_HINT: &str =
    "Runners' hosts need runprint-agent too. It has a .deb and a tarball of its own, or:
  cargo install --locked --git URL runprint-agent";

/// Shows what a pull request's CI jobs did that the base branch's did not, and which package did it.
#[derive(Parser)]
#[command(name = "runprint", version, after_help = AGENT_HINT)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    #[cfg(feature = "record")]
    Record(record::Args),
    Render(render::Args),
    Gate(Box<gate::Args>),
    Policy(policy::Args),
    /// Read stored profiles
    #[command(subcommand)]
    Profile(Box<profile::Command>),
    Search(Box<search::Args>),
    Alerts(Box<alerts::Args>),
    Mcp(mcp::Args),
    /// Explain a pull request to its reviewers
    #[command(subcommand)]
    Pr(pr::Command),
    #[command(subcommand)]
    Docs(pr::Docs),
    /// Create, list and revoke the tokens of agents and readers
    #[command(subcommand)]
    Token(token::Command),
    /// Create or verify the GitHub App
    Github(github::Args),
    /// The commands that the GitHub action runs
    #[command(subcommand)]
    Action(Box<action::Command>),
    /// Print a script that completes these commands in your shell
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(flatten)]
    Service(services::Command),
    #[command(flatten)]
    Maintenance(services::maintenance::Command),
}

fn main() -> ExitCode {
    // The action's build is static, and only this crate is compiled anew for that.
    #[cfg(feature = "record")]
    if cfg!(target_feature = "crt-static") {
        runprint_agent::kernel::use_built_in_resolver();
    }
    match runprint_settings::parse::<Cli>().command {
        Command::Init(args) => files::exit_code(init::run(&args)),
        Command::Action(command) => files::exit_code(action::run(*command)),
        #[cfg(feature = "record")]
        Command::Record(args) => record::run(args),
        Command::Render(args) => render::run(args),
        Command::Gate(args) => gate::run(&args),
        Command::Policy(args) => policy::run(args),
        Command::Profile(command) => files::exit_code(profile::run(*command)),
        Command::Search(args) => files::exit_code(search::run(*args)),
        Command::Alerts(args) => files::exit_code(alerts::run(*args)),
        Command::Mcp(args) => files::exit_code(mcp::run(&args)),
        Command::Completions { shell } => files::exit_code(completions(shell)),
        Command::Pr(command) => files::exit_code(pr::run(command)),
        Command::Docs(topic) => files::exit_code(pr::docs(&topic)),
        Command::Token(command) => files::exit_code(token::run(command)),
        Command::Github(args) => files::exit_code(github::run(args)),
        Command::Service(command) => files::exit_code(services::run(command)),
        Command::Maintenance(command) => files::exit_code(services::maintenance::run(command)),
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "runprint", &mut script);
    files::print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
