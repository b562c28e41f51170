//! `runprint profile`: reads profiles from the Query service.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, anyhow};
use runprint_model::{
    ProfileId, json,
    text::visible,
    v1::{GetProfileRequest, Profile, query_service_client::QueryServiceClient},
};
use tonic::transport::{ClientTlsConfig, Endpoint, Uri};

use crate::files;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_mins(1);
/// A profile at all of the profiler's limits is far larger than gRPC's usual 4 MiB.
const MAX_RESPONSE_BYTES: usize = 512 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print one profile as a tree of who reached what
    Show {
        /// The profile's id, as in the comment's link
        id: ProfileId,
        /// Print the profile's JSON
        #[arg(long)]
        json: bool,
        /// Where the Query service listens
        #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7411")]
        api_url: Uri,
    },
    /// Remove for good all that was recorded of a job. It works on the store itself
    Purge(crate::purge::Args),
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    let (id, json, api_url) = match command {
        Command::Show { id, json, api_url } => (id, json, api_url),
        Command::Purge(args) => return crate::purge::run(args),
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let profile = runtime.enable_all().build()?.block_on(fetch(api_url, id))?;
    let text = if json {
        json::write(&profile)
    } else {
        runprint_review::terminal_tree(&profile)
    };
    files::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

async fn fetch(url: Uri, id: ProfileId) -> anyhow::Result<Profile> {
    let endpoint = Endpoint::from(url.clone()).connect_timeout(CONNECT_TIMEOUT);
    let endpoint = match url.scheme_str() {
        Some("http") => endpoint,
        Some("https") => endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?,
        _ => anyhow::bail!("--api-url must start with http:// or https://"),
    };
    let channel = endpoint
        .timeout(REQUEST_TIMEOUT)
        .connect()
        .await
        .map_err(|error| {
            let cause = anyhow::Error::from(error).root_cause().to_string();
            anyhow!("cannot reach the Query service at {url} (set --api-url): {cause}")
        })?;
    let mut client = QueryServiceClient::new(channel).max_decoding_message_size(MAX_RESPONSE_BYTES);
    let response = client
        .get_profile(GetProfileRequest { id: id.to_string() })
        .await;
    let response = response
        .map_err(|status| anyhow!("{} ({:?})", visible(status.message()), status.code()))?;
    response
        .into_inner()
        .profile
        .context("the Query service sent no profile")
}
