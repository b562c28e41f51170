//! The flags that every service takes.

use std::{path::PathBuf, sync::OnceLock};

use runprint_export::Outlet;
use runprint_net::{ListenArgs, Listeners};
use runprint_telemetry::TelemetryArgs;

use super::{
    Supervisor,
    backends::{DataDir, Database, DatabaseArgs, Log, LogArgs},
};
use crate::outlets::OutletArgs;

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub data_dir: DataDir,
    #[command(flatten)]
    listen: ListenArgs,
    /// Take gRPC calls only from clients that this PEM authority has certified
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    tls_client_ca_file: Option<PathBuf>,
    #[command(flatten)]
    telemetry: TelemetryArgs,
    /// Made once, since each loads and watches the certificates.
    #[arg(skip)]
    listeners: OnceLock<Listeners>,
}

impl Common {
    pub fn listeners(&self) -> anyhow::Result<Listeners> {
        if let Some(made) = self.listeners.get() {
            return Ok(made.clone());
        }
        let made = self.listen.check(self.tls_client_ca_file.clone())?;
        Ok(self.listeners.get_or_init(|| made).clone())
    }

    pub fn database(&self, flags: &DatabaseArgs) -> anyhow::Result<Database> {
        flags.check(&self.data_dir, self.listen.allow_plaintext)
    }

    pub fn log(&self, flags: &LogArgs) -> anyhow::Result<Log> {
        flags.check(&self.data_dir, self.listen.allow_plaintext)
    }

    pub fn outlets(&self, flags: &OutletArgs) -> anyhow::Result<Vec<Outlet>> {
        flags.check(self.listen.allow_plaintext)
    }

    /// Starts the log on stderr and the metrics listener.
    pub async fn start(&self, services: &mut Supervisor) -> anyhow::Result<()> {
        if let Some(listener) = self.telemetry.start(&self.listeners()?)? {
            let router = runprint_telemetry::router(services.health())?;
            services.serve_http("metrics", listener, router).await?;
        }
        Ok(())
    }
}
