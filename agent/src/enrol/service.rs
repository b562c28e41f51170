//! The agent's systemd service, which the package or the tarball installs.

use std::{path::Path, process::Command};

use anyhow::{Context, ensure};

pub const UNIT: &str = "runprint-agent.service";
const UNIT_FOLDERS: [&str; 4] = [
    "/etc/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

pub struct Service(());

impl Service {
    /// The unit reads the default settings and no others.
    pub fn reading(settings: &Path) -> Option<Self> {
        let has_unit = |folder| Path::new(folder).join(UNIT).exists();
        let is_its = settings == Path::new(super::settings::DEFAULT_DIRECTORY);
        (is_its && UNIT_FOLDERS.into_iter().any(has_unit)).then_some(Self(()))
    }

    /// False in the chroot or container in which an image is built.
    pub fn can_start(&self) -> bool {
        Path::new("/run/systemd/system").is_dir()
    }

    pub fn enable(&self) -> anyhow::Result<()> {
        systemctl(&["enable"])
    }

    /// Returns once the agent records. A restart costs a running job nothing.
    pub fn start(&self, has_new_settings: bool) -> anyhow::Result<()> {
        systemctl(&[if has_new_settings { "restart" } else { "start" }])
    }

    pub fn stop_and_disable(&self) -> anyhow::Result<()> {
        if self.can_start() {
            systemctl(&["stop"])?;
        }
        systemctl(&["disable"])
    }
}

fn systemctl(arguments: &[&str]) -> anyhow::Result<()> {
    let mut command = Command::new("systemctl");
    let status = command.arg("--quiet").args(arguments).arg(UNIT).status();
    ensure!(
        status.context("cannot run systemctl")?.success(),
        "cannot {} {UNIT}: `journalctl -u {UNIT}` says why",
        arguments[0]
    );
    Ok(())
}
