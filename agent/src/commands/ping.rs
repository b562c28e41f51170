//! `runprint-agent ping`, which needs no privileges, so that a pod of any kind can run it.

use std::{fs, path::PathBuf};

use anyhow::Context;
use runprint_agent::sink::uplink::{Token, Uplink, UplinkSettings};
use runprint_model::AgentName;
use runprint_net::client::ClientArgs;
use runprint_telemetry::Health;
use tonic::transport::Uri;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The ingest service
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7410")]
    ingest: Uri,
    /// A file that holds the agent's token
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,
    /// The name to ask under, where the token is only for some
    #[arg(long, value_name = "NAME", default_value = "ping")]
    name: AgentName,
    /// Allow an http:// URL that is not on loopback
    #[arg(long)]
    allow_plaintext: bool,
    #[command(flatten)]
    client: ClientArgs,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<()> {
    let token = fs::read(&args.token_file)
        .with_context(|| format!("cannot read {}", args.token_file.display()))?;
    let settings = UplinkSettings {
        url: args.ingest.clone(),
        token: Token::in_content(&token)?,
        client: args.client,
        allow_plaintext: args.allow_plaintext,
        health: Health::default(),
    };
    Uplink::new(args.name, settings)?.check().await?;
    println!("Ingest at {} accepts the token.", args.ingest);
    Ok(())
}
