//! The api's flags, for `runprint api` and `runprint serve`.

use std::net::SocketAddr;

use anyhow::ensure;
use runprint_api::{
    access::{Guests, Readers},
    query::{self, Query},
    walkthrough,
    web::Site,
};
use runprint_model::{secret::new_secret, v1::query_service_server::SERVICE_NAME};
use runprint_net::{Listener, Listeners};

use super::Supervisor;
use crate::local_token;

#[derive(clap::Args)]
#[command(next_help_heading = "API")]
pub struct ApiArgs {
    /// The address of the query API, which `runprint search` and other clients use
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7411")]
    api_listen: SocketAddr,
    /// Let anybody who can connect read profiles with no token, even a job on this host
    #[arg(long)]
    allow_unauthenticated_readers: bool,
    /// Answer only stored reader tokens, even for this process's own user and root on its host
    #[arg(long)]
    require_reader_token: bool,
}

pub struct ApiListener {
    listener: Listener,
    guests: Guests,
    /// The secret of [`Guests::Operator`].
    local_token: Option<String>,
}

impl ApiArgs {
    pub fn check(&self, listeners: &Listeners) -> anyhow::Result<ApiListener> {
        ensure!(
            !(self.allow_unauthenticated_readers && self.require_reader_token),
            "set only one of --allow-unauthenticated-readers and --require-reader-token"
        );
        let listener = listeners.grpc("--api-listen", self.api_listen)?;
        let is_default = !(self.allow_unauthenticated_readers || self.require_reader_token);
        let local_token = is_default.then(new_secret);
        let guests = match &local_token {
            Some(secret) => Guests::Operator(secret.parse()?),
            None if self.allow_unauthenticated_readers => Guests::Anybody,
            None => Guests::Nobody,
        };
        Ok(ApiListener {
            listener,
            guests,
            local_token,
        })
    }
}

impl ApiListener {
    pub async fn start(self, services: &mut Supervisor, site: &Site) -> anyhow::Result<()> {
        let store = site.store().clone();
        let readers = Readers::new(store.clone(), self.guests);
        let routes = query::routes(Query::new(store), readers, services.shutdown());
        let routes = walkthrough::add_service(routes, site.clone());
        let routes = services.with_health(routes, SERVICE_NAME);
        let bound = self.listener.bind("api").await?;
        let published = self
            .local_token
            .map(|it| local_token::publish(bound.port(), &it));
        if let Some(Err(error)) = &published {
            tracing::info!(%error, "cannot save a token for this host's operator, who needs a reader's");
        }
        services.spawn("api", |shutdown| async move {
            let _published = published;
            bound.serve_grpc(routes, shutdown).await
        });
        Ok(())
    }
}
