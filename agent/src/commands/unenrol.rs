//! `runprint-agent unenrol`.

use anyhow::ensure;
use runprint_agent::{
    ci::actions::installed::{HOOK_FILE, RunnerHost, Unhooked, remove_script},
    enrol::{self, Service},
};

use super::enrol::{KEYS, Places, shown};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only take the hook off, as --runner does too, and leave the service and its settings
    #[arg(long)]
    hook_only: bool,
    #[command(flatten)]
    places: Places,
}

pub fn run(Args { hook_only, places }: &Args) -> anyhow::Result<()> {
    let (settings, host) = (places.settings()?, RunnerHost::default());
    let (mut known, mut failures) = (settings.runners()?, 0);
    for runner in places.runners(&host, &settings)? {
        let root = shown(runner.root());
        match runner.remove_hook(known.contains(runner.root()), &host) {
            Ok(Unhooked::ScriptStays) => {
                known.insert(runner.root().to_owned());
                println!(
                    "{root}: removed the hook. {HOOK_FILE} stays, since the runner calls it until it is restarted."
                );
            }
            Ok(unhooked) => {
                known.remove(runner.root());
                if unhooked == Unhooked::Removed {
                    println!("{root}: removed the hook.");
                }
            }
            Err(error) => {
                eprintln!("{root}: cannot remove the hook: {error:#}");
                failures += 1;
            }
        }
    }
    for gone in known.iter().filter(|root| !root.exists()) {
        println!(
            "{} is gone. {HOOK_FILE} stays, in case that runner was moved.",
            shown(gone)
        );
    }
    settings.set_runners(&known)?;
    if known.is_empty() && failures == 0 {
        remove_script(settings.directory())?;
    }

    if !hook_only && places.runner.is_empty() {
        if let Some(service) = Service::reading(&places.settings_dir) {
            service.stop_and_disable()?;
            println!("{} is stopped, and does not start at boot.", enrol::UNIT);
        }
        settings.forget(&KEYS)?;
        println!("Removed the URL and the token.");
    }
    ensure!(failures == 0, "not every hook was removed");
    Ok(())
}
