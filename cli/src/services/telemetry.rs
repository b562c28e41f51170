//! Logs on stderr, and metrics for Prometheus.

use std::{
    io::{self, IsTerminal},
    net::SocketAddr,
    time::Duration,
};

use anyhow::Context;
use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use metrics_exporter_prometheus::PrometheusBuilder;
use tracing_subscriber::EnvFilter;

use super::{
    Supervisor,
    listeners::{Plaintext, listen},
};

const SECONDS_BUCKETS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 15.0, 60.0];
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Operation")]
pub struct Telemetry {
    /// Serve Prometheus metrics at /metrics on this address
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<SocketAddr>,
    /// What to log: a level, or targets with their levels such as warn,librdkafka=debug
    #[arg(long, value_name = "FILTER", default_value = "info,sqlx=warn")]
    log: String,
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

impl Telemetry {
    pub async fn start(
        &self,
        services: &mut Supervisor,
        plaintext: Plaintext,
    ) -> anyhow::Result<()> {
        let logs = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::try_new(&self.log).context("invalid --log")?)
            .with_ansi(io::stderr().is_terminal())
            .with_writer(io::stderr);
        match self.log_format {
            LogFormat::Text => logs.init(),
            LogFormat::Json => logs.json().init(),
        }
        if let Some(address) = self.metrics_listen {
            plaintext.check("--metrics-listen", address)?;
            serve_metrics(services, address).await?;
        }
        Ok(())
    }
}

async fn serve_metrics(services: &mut Supervisor, address: SocketAddr) -> anyhow::Result<()> {
    let listener = listen("metrics", address).await?;
    let metrics = PrometheusBuilder::new()
        .set_buckets(&SECONDS_BUCKETS)?
        .install_recorder()?;
    // Samples would pile up while nobody scrapes.
    let upkeep = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            upkeep.run_upkeep();
        }
    });
    let render = async move || {
        (
            [(CONTENT_TYPE, "text/plain; version=0.0.4")],
            metrics.render(),
        )
    };
    let server = axum::serve(listener, Router::new().route("/metrics", get(render)));
    services.spawn("metrics", |shutdown| {
        server
            .with_graceful_shutdown(shutdown.cancelled_owned())
            .into_future()
    });
    Ok(())
}
