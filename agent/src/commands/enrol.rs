//! `runprint-agent enrol`. Nothing is changed until the host, the URL and the token have been tried.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, BufRead, IsTerminal, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use runprint_agent::{
    ci::actions::installed::{Installed, RunnerHost, is_open_to_all, write_script},
    enrol::{self, Draft, Service, StoredSettings},
    sink::uplink::Uplink,
};
use runprint_model::{AgentName, text::visible};
use runprint_net::client::ClientArgs;
use runprint_telemetry::Health;
use tonic::transport::Uri;

use super::run;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The keys that it stores, apart from those of files.
pub const KEYS: [&str; 5] = [
    "ingest",
    "proxy",
    "allow-plaintext",
    "name",
    "dedicated-host",
];

#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Args {
    /// The ingest service [default: the stored one]
    #[arg(long, value_name = "URL")]
    ingest: Option<Uri>,
    /// A file with the agent's token, or - for standard input. A copy is stored [default: the stored one]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    client: ClientArgs,
    /// Allow an http:// URL that is not on loopback
    #[arg(long)]
    allow_plaintext: bool,
    /// The name to report under [default: the host's]
    #[arg(long, value_name = "NAME")]
    name: Option<AgentName>,
    /// This host runs one job at a time and nothing else, so its daemons' traffic is that job's
    #[arg(long)]
    dedicated_host: bool,
    /// Leave the runners' files alone. Jobs are recorded all the same, and get no step summary
    #[arg(long, conflicts_with = "runner")]
    no_hook: bool,
    /// For building a machine image: try neither the kernel nor ingest, and start at the next boot
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    places: Places,
}

#[derive(Debug, clap::Args)]
pub struct Places {
    /// The folder of a runner, which holds its run.sh [default: every runner that is found]
    #[arg(long, value_name = "DIR", value_delimiter = ',')]
    pub runner: Vec<PathBuf>,
    /// Where agent.toml and the token are kept. The service reads only the default
    #[arg(long, value_name = "DIR", default_value = enrol::DEFAULT_DIRECTORY)]
    pub settings_dir: PathBuf,
}

/// A job may have chosen the name.
pub fn shown(path: &Path) -> String {
    visible(&path.to_string_lossy())
}

impl Places {
    pub fn settings(&self) -> anyhow::Result<StoredSettings> {
        ensure!(
            nix::unistd::geteuid().is_root(),
            "this needs root: run it with sudo"
        );
        StoredSettings::open(&self.settings_dir)
    }

    pub fn runners(
        &self,
        host: &RunnerHost,
        settings: &StoredSettings,
    ) -> anyhow::Result<Vec<Installed>> {
        if self.runner.is_empty() {
            let known = settings.runners()?;
            let known = known.iter().flat_map(|root| root.canonicalize());
            let mut roots = host.runners();
            roots.extend(known);
            return Ok(roots
                .iter()
                .flat_map(|root| Installed::open(root))
                .collect());
        }
        let open = |root: &PathBuf| Installed::open(root).with_context(|| shown(root));
        self.runner.iter().map(open).collect()
    }
}

type ParseRun = fn(Vec<OsString>) -> Result<run::Args, clap::Error>;

pub fn run(args: &Args, parse_run: ParseRun) -> anyhow::Result<()> {
    let (settings, host) = (args.places.settings()?, RunnerHost::default());
    let runners = args.places.runners(&host, &settings)?;
    let mut draft = settings.draft()?;
    args.fill(&mut draft)?;
    let rehearsal = draft.rehearse()?;
    rehearse(rehearsal.flags().collect(), parse_run, args.offline).map_err(|error| {
        let message = rehearsal.with_real_names(&format!("{error:#}"));
        let message = message.trim_start_matches("error: ").trim_end();
        anyhow!("{message}\nNothing was changed.")
    })?;
    drop(rehearsal);

    let is_different = settings.store(&draft)?;
    let verb = if is_different { "Stored" } else { "Kept" };
    let file = shown(&settings.file());
    println!("{verb} the settings in {file}, and the token beside it. Only root can read them.");
    match Service::reading(&args.places.settings_dir) {
        Some(service) if args.offline || !service.can_start() => {
            service.enable()?;
            println!("{} starts at the next boot.", enrol::UNIT);
        }
        Some(service) => {
            service.enable()?;
            service.start(is_different)?;
            println!("{} is recording, and starts at boot.", enrol::UNIT);
        }
        None => println!(
            "No service reads them. To record, keep this running: runprint-agent run --config {file}"
        ),
    }
    if args.no_hook {
        return Ok(());
    }
    let failures = add_hooks(&runners, &host, &settings)?;
    ensure!(
        failures == 0 || args.places.runner.is_empty(),
        "not every --runner got the hook"
    );
    Ok(())
}

impl Args {
    fn fill(&self, draft: &mut Draft) -> anyhow::Result<()> {
        let texts = [
            ("ingest", self.ingest.as_ref().map(Uri::to_string)),
            ("proxy", self.client.proxy.clone()),
            ("name", self.name.as_ref().map(AgentName::to_string)),
        ];
        for (key, text) in texts {
            if let Some(text) = text {
                draft.set(key, text);
            }
        }
        ensure!(
            draft.has("ingest"),
            "set --ingest to the URL of the ingest service"
        );
        for (key, is_set) in [
            ("allow-plaintext", self.allow_plaintext),
            ("dedicated-host", self.dedicated_host),
        ] {
            if is_set {
                draft.set(key, true);
            }
        }
        for (key, path) in [
            ("token-file", &self.token_file),
            ("ca-file", &self.client.ca_file),
            ("client-cert-file", &self.client.client_cert_file),
            ("client-key-file", &self.client.client_key_file),
        ] {
            if let Some(path) = path {
                let unreadable = || format!("cannot read --{key} {}", shown(path));
                let content = read(path).with_context(unreadable)?;
                ensure!(
                    !content.trim_ascii().is_empty(),
                    "--{key} {} is empty",
                    shown(path)
                );
                draft.set_file(key, content);
            }
        }
        ensure!(
            draft.has("token-file"),
            "set --token-file to a file with the token from `runprint token create`, or to - for standard input"
        );
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    let mut input = io::stdin().lock().take(MAX_FILE_BYTES);
    if path != Path::new("-") {
        let mut file = File::open(path)?.take(MAX_FILE_BYTES);
        file.read_to_end(&mut content)?;
    } else if io::stdin().is_terminal() {
        eprint!("Paste the token, and press Enter: ");
        input.read_until(b'\n', &mut content)?;
    } else {
        input.read_to_end(&mut content)?;
    }
    Ok(content)
}

/// Reads the settings as `run` will, and asks ingest whether it would take this agent's batches.
#[tokio::main(flavor = "current_thread")]
async fn rehearse(
    flags: Vec<OsString>,
    parse_run: ParseRun,
    is_offline: bool,
) -> anyhow::Result<()> {
    let args = parse_run(flags)?;
    let settings = args.uplink(Health::default())?;
    let url = settings.url.clone();
    let inherits_proxy = settings.client.proxy.is_none()
        && ["HTTPS_PROXY", "https_proxy"]
            .iter()
            .any(|name| env::var_os(name).is_some())
        && !url.host().is_some_and(runprint_net::is_loopback);
    let uplink = Uplink::new(args.name()?, settings)?;
    if !is_offline {
        args.check_host()?;
        if inherits_proxy {
            eprintln!("The service will not see HTTPS_PROXY: if it needs it, add --proxy.");
        }
        uplink.check().await?;
        println!("Ingest at {url} accepts the token.");
    }
    Ok(())
}

/// Returns how many runners did not get it.
fn add_hooks(
    runners: &[Installed],
    host: &RunnerHost,
    settings: &StoredSettings,
) -> anyhow::Result<usize> {
    if runners.is_empty() {
        println!(
            "Found no runner. Any that starts here is recorded; for step summaries, run this again with --runner DIR."
        );
    }
    let agent = env::current_exe().context("cannot find this program")?;
    if !runners.is_empty() && !is_open_to_all(&agent) {
        eprintln!(
            "A runner's user may be unable to run {}, and would then get no step summary: install it in /usr/local/bin.",
            shown(&agent)
        );
    }
    let (mut known, mut failures) = (settings.runners()?, 0);
    for runner in runners {
        let root = shown(runner.root());
        // The script first, so that no line ever names a file that is missing.
        let script = write_script(settings.directory(), &agent);
        let hooked = match script.and_then(|script| runner.add_hook(&script, host)) {
            Ok(hooked) => hooked,
            Err(error) => {
                eprintln!("{root}: its jobs are recorded, but get no step summary: {error:#}");
                failures += 1;
                continue;
            }
        };
        known.insert(runner.root().to_owned());
        let verb = if hooked.is_new { "added" } else { "kept" };
        let other = hooked.other_hook.as_deref().map(visible);
        let other = other.map(|other| format!(", which also runs {other}"));
        println!("{root}: {verb} the hook{}.", other.unwrap_or_default());
        if hooked.is_new && runner.is_running(host) {
            let unit = host.unit_of(runner.root());
            let how = unit.map(|unit| format!(": sudo systemctl restart {}", visible(&unit)));
            let how = how.unwrap_or(".".to_owned());
            println!("  For step summaries, restart it when it is idle{how}");
        }
    }
    settings.set_runners(&known)?;
    Ok(failures)
}
