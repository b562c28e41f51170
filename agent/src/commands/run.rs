//! `runprint-agent run`.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use runprint_agent::{daemon, kernel::preflight, options::SensorArgs, tracker::Jobs, uplink};
use runprint_model::AgentName;
use tonic::transport::Uri;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The ingest service
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7410")]
    ingest: Uri,
    /// A file that holds the agents' token, and that only its owner can read
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A PEM certificate authority to trust for ingest, beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Allow an http:// URL that is not on loopback
    #[arg(long)]
    allow_plaintext: bool,
    /// The name to report under [default: the host's]
    #[arg(long, value_name = "NAME")]
    name: Option<AgentName>,
    /// The cgroup v2 directory to watch [default: all of them]
    #[arg(long, value_name = "DIR")]
    scope: Option<PathBuf>,
    /// Accept only Workers below this directory [default: any that a Listener starts]
    #[arg(long, value_name = "DIR", value_delimiter = ',')]
    runner_root: Vec<PathBuf>,
    /// This host runs one job at a time and nothing else, so its daemons' traffic is that job's
    #[arg(long)]
    dedicated_host: bool,
    /// Where the spool and the state for a restart are kept
    #[arg(long, value_name = "DIR", default_value = "/var/lib/runprint-agent")]
    state_dir: PathBuf,
    /// The most that the spool may hold
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..))]
    spool_mib: u32,
    /// Where probes are pinned across a restart, on a BPF file system
    #[arg(long, value_name = "DIR", default_value = crate::DEFAULT_PIN_DIRECTORY)]
    pin_dir: PathBuf,
    /// Where the job-completed hook reaches this agent
    #[arg(long, value_name = "FILE", default_value = crate::DEFAULT_HOOK_SOCKET)]
    hook_socket: PathBuf,
    #[command(flatten)]
    sensor: SensorArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    preflight::host(&args.sensor.btf)?;
    let scope = preflight::scope(args.scope.as_deref())?;
    let name = match args.name {
        Some(name) => name,
        None => nix::unistd::gethostname()?
            .to_string_lossy()
            .parse()
            .context("set --name")?,
    };
    // A root inside a pod does not exist here, and is taken as it is written.
    let runner_roots = args
        .runner_root
        .into_iter()
        .map(|root| root.canonicalize().unwrap_or(root))
        .collect();
    let (mut tracker, mut probes) =
        args.sensor
            .resolve(name, Jobs::Workers { runner_roots }, scope);
    tracker.is_dedicated_host = args.dedicated_host;
    let read_authority =
        |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let uplink = uplink::Settings {
        url: args.ingest,
        token: args.token_file.as_deref().map(read_token).transpose()?,
        authority: args.ca_file.as_deref().map(read_authority).transpose()?,
        allow_plaintext: args.allow_plaintext,
    };
    match preflight::bpf_filesystem(&args.pin_dir) {
        Ok(()) => probes.pin_directory = Some(args.pin_dir),
        Err(unfit) => tracing::warn!("a restart will leave running jobs incomplete, since {unfit}"),
    }
    let settings = daemon::Settings {
        probes,
        tracker,
        uplink,
        state_directory: args.state_dir,
        spool_bytes: u64::from(args.spool_mib) << 20,
        hook_socket: args.hook_socket,
    };
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(daemon::run(settings))
}

fn read_token(path: &Path) -> anyhow::Result<String> {
    const GROUP_AND_OTHERS: u32 = 0o077;
    let shown = path.display();
    let content = fs::read(path).with_context(|| format!("cannot read the token in {shown}"))?;
    ensure!(
        path.metadata()?.mode() & GROUP_AND_OTHERS == 0,
        "a job could read the token in {shown}: run `chmod 600` on it"
    );
    let token = String::from_utf8_lossy(&content)
        .trim_start_matches('\u{feff}')
        .trim()
        .to_owned();
    ensure!(
        !token.is_empty(),
        "{shown} is empty: put the agents' token in it"
    );
    Ok(token)
}
