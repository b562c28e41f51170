//! `runprint-agent run`.

use std::path::PathBuf;

use anyhow::Context;
use runprint_agent::{
    ci::actions::summary,
    daemon::{self, DaemonSettings},
    kernel::{self, preflight},
    kubernetes::{Cluster, KubernetesArgs},
    sensors::SensorArgs,
    sink::uplink::{Token, UplinkSettings},
    tracker::TrackerSettings,
};
use runprint_model::AgentName;
use runprint_net::{ListenArgs, client::ClientArgs};
use runprint_telemetry::{Health, TelemetryArgs};
use tokio_util::sync::CancellationToken;
use tonic::transport::Uri;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The ingest service
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7410")]
    ingest: Uri,
    /// A file that holds the agent's token, and that only its owner can read. Reloaded when it changes
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    client: ClientArgs,
    /// The name to report under [default: the host's]
    #[arg(long, value_name = "NAME")]
    name: Option<AgentName>,
    /// The cgroup v2 directory to watch [default: all of them]
    #[arg(long, value_name = "DIR")]
    scope: Option<PathBuf>,
    /// Record only the runners that are installed below this directory [default: all runners]
    #[arg(long, value_name = "DIR", value_delimiter = ',')]
    runner_root: Vec<PathBuf>,
    /// This host runs one job at a time and nothing else, so its daemons' traffic is that job's
    #[arg(long)]
    dedicated_host: bool,
    /// Where the queue of unsent events and the state for a restart are kept
    #[arg(long, value_name = "DIR", default_value = "/var/lib/runprint-agent")]
    state_dir: PathBuf,
    /// The most disk space for events that wait to be sent
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..))]
    spool_mib: u32,
    /// Where probes are pinned across a restart, on a BPF file system
    #[arg(long, value_name = "DIR", default_value = kernel::DEFAULT_PIN_DIRECTORY)]
    pin_dir: PathBuf,
    /// Where the job-completed hook reaches this agent
    #[arg(long, value_name = "FILE", default_value = summary::DEFAULT_HOOK_SOCKET)]
    hook_socket: PathBuf,
    #[command(flatten)]
    sensor: SensorArgs,
    #[command(flatten)]
    listen: ListenArgs,
    #[command(flatten)]
    telemetry: TelemetryArgs,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
}

impl Args {
    /// Returns the cgroup to watch.
    pub fn check_host(&self) -> anyhow::Result<PathBuf> {
        preflight::host(&self.sensor.btf)?;
        Ok(preflight::scope(self.scope.as_deref())?)
    }

    pub fn name(&self) -> anyhow::Result<AgentName> {
        match &self.name {
            Some(name) => Ok(name.clone()),
            None => nix::unistd::gethostname()?
                .to_string_lossy()
                .parse()
                .context("set --name"),
        }
    }

    pub fn uplink(&self, health: Health) -> anyhow::Result<UplinkSettings> {
        Ok(UplinkSettings {
            url: self.ingest.clone(),
            token: match &self.token_file {
                Some(path) => Token::in_file(path.clone())?,
                None => Token::fixed(None)?,
            },
            client: self.client.clone(),
            allow_plaintext: self.listen.allow_plaintext,
            health,
        })
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<()> {
    let metrics_listener = args.telemetry.start(&args.listen.check(None)?)?;
    let (scope, name) = (args.check_host()?, args.name()?);
    let health = Health::default();
    let uplink = args.uplink(health.clone())?;
    // A root inside a pod does not exist here, and is taken as it is written.
    let runner_roots = args
        .runner_root
        .into_iter()
        .map(|root| root.canonicalize().unwrap_or(root))
        .collect();
    let can_pin = preflight::bpf_filesystem(&args.pin_dir).inspect_err(|unfit| {
        tracing::warn!("a restart will leave running jobs incomplete, since {unfit}");
    });
    let settings = DaemonSettings {
        tracker: TrackerSettings {
            agent: name,
            sensors: args.sensor,
            scope,
            pin_directory: can_pin.is_ok().then_some(args.pin_dir),
            is_dedicated_host: args.dedicated_host,
            pod_logs: Some(args.kubernetes.pod_logs_dir.clone()),
        },
        runner_roots,
        uplink,
        state_directory: args.state_dir,
        spool_bytes: u64::from(args.spool_mib) << 20,
        hook_socket: args.hook_socket,
    };
    // On the tracker's thread, so that /healthz goes unanswered if that is stuck.
    if let Some(listener) = metrics_listener {
        let router = runprint_telemetry::router(health.clone())?;
        let bound = listener.bind("metrics").await?;
        tokio::spawn(bound.serve_http(router, CancellationToken::new()));
    }
    match args.kubernetes.cluster()? {
        Some(cluster) => run_in_cluster(settings, &cluster, &health).await,
        None => daemon::run(settings).await,
    }
}

async fn run_in_cluster(
    settings: DaemonSettings,
    cluster: &Cluster,
    health: &Health,
) -> anyhow::Result<()> {
    let pins = settings.tracker.pin_directory.clone();
    let join = async {
        health.started().await;
        cluster.join().await;
        std::future::pending::<()>().await;
    };
    tokio::select! {
        outcome = daemon::run(settings) => outcome?,
        () = join => {}
    }
    if let (Some(pins), true) = (pins, cluster.is_uninstalled().await) {
        kernel::detach(&pins).context("cannot remove the probes")?;
        tracing::info!("removed the probes, since no agent will follow");
    }
    Ok(())
}
