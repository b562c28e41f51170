//! `runprint token`: the tokens of agents and readers.

use std::{
    path::PathBuf,
    process::ExitCode,
    time::{Duration, SystemTime},
};

use anyhow::{Context, anyhow, ensure};
use runprint_model::{
    secret::new_secret,
    text::visible,
    token::{NewToken, Role, Token, TokenError, TokenScope},
};
use runprint_render::terminal::plain_table;
use runprint_store::tokens::REVOCATION_DELAY;
use serde_json::{Value, json};

use crate::{
    direct::{IfAbsent, StoreArgs},
    files,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print its secret this once
    Create(Create),
    /// List the tokens, without their secrets
    List(Common),
    /// End a token for good
    Revoke {
        /// A token's id, or a name for all its tokens
        #[arg(value_name = "ID_OR_NAME")]
        token: String,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub struct Create {
    /// Who uses it, such as "build-vms". Agents' tokens of different names share no job
    name: String,
    /// "agent" sends events, and "reader" reads profiles
    #[arg(long)]
    role: Role,
    /// Only for these repositories: OWNER/NAME, with * for any text [default: all]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    repository: Vec<String>,
    /// Only for jobs on runners with these names at GitHub [default: all]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    runner: Vec<String>,
    /// Only for agents that report under these names [default: all]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    agent: Vec<String>,
    /// Register the secret in this file ("-" for standard input) in place of a new one
    #[arg(long, value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// If the name is taken, add a token to it, with its jobs and any patterns not given here
    #[arg(long)]
    rotate: bool,
    #[command(flatten)]
    common: Common,
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Create(args) => create(args)?,
        Command::List(Common { json, store }) => {
            let tokens = store.with(IfAbsent::Fail, async |store| {
                store.tokens().await.map_err(|error| anyhow!("{error}"))
            })?;
            print(&tokens, json)?;
        }
        Command::Revoke { token, common } => {
            let revoked = common.store.with(IfAbsent::Fail, async |store| {
                let revoked = store.revoke_tokens(&token).await;
                revoked.map_err(|error| anyhow!("{error}"))
            })?;
            // Not quoted, since it may be a secret that was given by mistake.
            ensure!(
                !revoked.is_empty(),
                "no token has that id or name: see `runprint token list`"
            );
            print(&revoked, common.json)?;
            let delay = humantime::format_duration(REVOCATION_DELAY);
            eprintln!("Services that can reach the database refuse it within {delay}.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn create(args: Create) -> anyhow::Result<()> {
    let (secret, digest) = if let Some(path) = &args.from_file {
        (
            None,
            files::read_text(path)?
                .parse()
                .with_context(|| files::name(path))?,
        )
    } else {
        let secret = new_secret();
        let digest = secret.parse()?;
        (Some(secret), digest)
    };
    let new = NewToken {
        name: args.name,
        role: args.role,
        scope: TokenScope {
            repositories: args.repository,
            runners: args.runner,
            agents: args.agent,
        },
        rotate: args.rotate,
    };
    let token = args.common.store.with(IfAbsent::Create, async |store| {
        let created = store.create_token(new, digest).await;
        created
            .map_err(|error| anyhow!("{error}"))?
            .map_err(|error| match error {
                TokenError::NameTaken(_) => anyhow!("{error} (--rotate)"),
                _ => anyhow!("{error}"),
            })
    })?;
    if args.common.json {
        let mut object = as_json(&token);
        object["secret"] = secret.into();
        return files::print(&format!("{object:#}\n"));
    }
    eprint!("{}", table(&[token]));
    secret.map_or(Ok(()), |secret| files::print(&format!("{secret}\n")))
}

fn print(tokens: &[Token], json: bool) -> anyhow::Result<()> {
    if json {
        let list: Value = tokens.iter().map(as_json).collect();
        return files::print(&format!("{list:#}\n"));
    }
    files::print(&table(tokens))
}

fn as_json(token: &Token) -> Value {
    json!({
        "id": token.id,
        "name": token.name,
        "role": token.role.as_str(),
        "repositories": token.scope.repositories,
        "runners": token.scope.runners,
        "agents": token.scope.agents,
        "created_at": time(token.created_ms),
        "revoked_at": token.revoked_ms.map(time),
    })
}

fn time(milliseconds: i64) -> String {
    let since = Duration::from_millis(milliseconds.unsigned_abs());
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since).to_string()
}

fn table(tokens: &[Token]) -> String {
    let list = |patterns: &[String]| match patterns {
        [] => "*".to_owned(),
        _ => visible(&patterns.join(",")),
    };
    let row = |token: &Token| {
        vec![
            token.id.clone(),
            token.name.clone(),
            token.role.to_string(),
            list(&token.scope.repositories),
            list(&token.scope.runners),
            list(&token.scope.agents),
            time(token.created_ms),
            token.revoked_ms.map_or_else(|| "-".to_owned(), time),
        ]
    };
    let header = "ID NAME ROLE REPOSITORIES RUNNERS AGENTS CREATED REVOKED".split(' ');
    let mut rows = vec![header.map(str::to_owned).collect()];
    rows.extend(tokens.iter().map(row));
    plain_table(rows)
}
