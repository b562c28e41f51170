//! Logs on stderr, and a listener with metrics for Prometheus, health and readiness.

mod health;

use std::{
    io::{self, IsTerminal},
    net::SocketAddr,
    time::Duration,
};

use anyhow::Context;
use axum::{Router, http::header::CONTENT_TYPE, routing::get};
pub use health::Health;
use metrics_exporter_prometheus::PrometheusBuilder;
use runprint_net::{Listener, Listeners};
use tracing_subscriber::EnvFilter;

/// From an append to the time to a comment.
const SECONDS_BUCKETS: [f64; 12] = [
    0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 1800.0,
];
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);
pub const DEFAULT_FILTER: &str = "info,sqlx=warn,aya=error";

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Operation")]
pub struct TelemetryArgs {
    /// Serve /metrics for Prometheus, /healthz and /readyz on this address
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<SocketAddr>,
    /// What to log: a level, or targets with their levels such as warn,librdkafka=debug
    #[arg(long, value_name = "FILTER", default_value = DEFAULT_FILTER)]
    log: String,
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

impl TelemetryArgs {
    /// Starts the log, and gives the listener for [`router`] if one is set.
    pub fn start(&self, listeners: &Listeners) -> anyhow::Result<Option<Listener>> {
        start_log(&self.log, self.log_format)?;
        let listener = |address| listeners.http("--metrics-listen", address);
        self.metrics_listen.map(listener).transpose()
    }
}

pub fn start_log(filter: &str, format: LogFormat) -> anyhow::Result<()> {
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_new(filter).context("invalid --log")?)
        .with_ansi(io::stderr().is_terminal())
        // Its report of a full disk or a closed pipe would panic on the same stream.
        .log_internal_errors(false)
        .with_writer(io::stderr);
    match format {
        LogFormat::Text => log.init(),
        LogFormat::Json => log.json().init(),
    }
    Ok(())
}

/// Starts to keep this process's metrics. Call it once, inside a runtime.
pub fn router(health: Health) -> anyhow::Result<Router> {
    let metrics = PrometheusBuilder::new()
        .set_buckets(&SECONDS_BUCKETS)?
        .install_recorder()?;
    metrics::gauge!("runprint_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);
    // Samples would pile up while nobody scrapes.
    let upkeep = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            upkeep.run_upkeep();
        }
    });
    let text_format = [(CONTENT_TYPE, "text/plain; version=0.0.4")];
    let render = async move || (text_format, metrics.render());
    Ok(Router::new()
        .route("/metrics", get(render))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || health.answer())))
}
