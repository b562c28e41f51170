//! The api's flags, for `runprint api` and `runprint serve`.

use std::net::SocketAddr;

use anyhow::ensure;
use runprint_api::{
    access::Readers,
    query::{self, Query},
    walkthrough,
    web::Site,
};
use runprint_model::v1::query_service_server::SERVICE_NAME;
use runprint_net::{Listener, Listeners};

use super::Supervisor;

#[derive(clap::Args)]
#[command(next_help_heading = "API")]
pub struct ApiArgs {
    /// Where the Query service listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7411")]
    api_listen: SocketAddr,
    /// Beyond loopback too, let anybody who can connect read profiles with no token
    #[arg(long)]
    allow_unauthenticated_readers: bool,
    /// On loopback too, answer only those who send a reader's token
    #[arg(long)]
    require_reader_token: bool,
}

pub struct ApiListener {
    listener: Listener,
    allow_anonymous: bool,
}

impl ApiArgs {
    pub fn check(&self, listeners: &Listeners) -> anyhow::Result<ApiListener> {
        ensure!(
            !(self.allow_unauthenticated_readers && self.require_reader_token),
            "set only one of --allow-unauthenticated-readers and --require-reader-token"
        );
        let listener = listeners.grpc("--api-listen", self.api_listen)?;
        Ok(ApiListener {
            allow_anonymous: self.allow_unauthenticated_readers
                || (listener.is_loopback() && !self.require_reader_token),
            listener,
        })
    }
}

impl ApiListener {
    pub async fn start(self, services: &mut Supervisor, site: &Site) -> anyhow::Result<()> {
        let store = site.store().clone();
        let readers = Readers::new(store.clone(), self.allow_anonymous);
        let query = Query::new(store);
        let routes = query::routes(query.clone(), readers, services.shutdown());
        let routes = walkthrough::add_service(routes, site.clone());
        let routes = services.with_health(routes, SERVICE_NAME);
        services.spawn("index", |shutdown| async move {
            query.index_backlog(shutdown).await;
            anyhow::Ok(())
        });
        services.serve_grpc("api", self.listener, routes).await
    }
}
