//! The api's flags, for `runprint api` and `runprint serve`.

use std::net::SocketAddr;

use anyhow::ensure;
use runprint_net::{Listener, Listeners};
use runprint_store::Store;

use super::Supervisor;

#[derive(clap::Args)]
#[command(next_help_heading = "API")]
pub struct ApiArgs {
    /// Where the Query service listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7411")]
    api_listen: SocketAddr,
    /// Beyond loopback, let anybody who can connect read profiles
    #[arg(long)]
    allow_unauthenticated_readers: bool,
}

pub struct ApiListener(Listener);

impl ApiArgs {
    pub fn check(&self, listeners: &Listeners) -> anyhow::Result<ApiListener> {
        let address = self.api_listen;
        let listener = listeners.grpc("--api-listen", address)?;
        ensure!(
            self.allow_unauthenticated_readers || listener.is_loopback(),
            "anybody who reaches --api-listen {address} could read profiles: \
             listen on loopback, or set --allow-unauthenticated-readers"
        );
        Ok(ApiListener(listener))
    }
}

impl ApiListener {
    pub async fn start(self, services: &mut Supervisor, store: Store) -> anyhow::Result<()> {
        services
            .serve_grpc("api", self.0, runprint_api::routes(store))
            .await
    }
}
