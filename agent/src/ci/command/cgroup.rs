//! A cgroup for one command, so that the probes watch nothing else.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::Context;

use crate::kernel::preflight;

const PROCS: &str = "cgroup.procs";

pub struct Cgroup {
    path: PathBuf,
}

impl Cgroup {
    /// Below our own, so that its limits still apply.
    pub fn create() -> anyhow::Result<Self> {
        let mount = preflight::cgroup2_mount()?;
        let memberships = fs::read_to_string("/proc/self/cgroup")?;
        let own = memberships
            .lines()
            .find_map(|line| line.strip_prefix("0::/"));
        // In a container the mount may already be rooted at our cgroup.
        let parent = own
            .map(|own| mount.join(own))
            .filter(|path| path.is_dir())
            .unwrap_or(mount);
        let path = parent.join(format!(
            "runprint-{}-{}",
            std::process::id(),
            crate::kernel::now()
        ));
        fs::create_dir(&path).with_context(|| {
            format!(
                "cannot make a cgroup in {}: in a container, mount cgroup v2 writable",
                parent.display()
            )
        })?;
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn procs(&self) -> std::io::Result<File> {
        File::options().write(true).open(self.path.join(PROCS))
    }
}

impl Drop for Cgroup {
    /// What outlives the command goes on running, in the cgroup that it would have had.
    fn drop(&mut self) {
        // More than once, since a survivor may fork while we move it.
        for _ in 0..10 {
            for pid in fs::read_to_string(self.path.join(PROCS))
                .unwrap_or_default()
                .lines()
            {
                let _ = fs::write(self.path.with_file_name(PROCS), pid);
            }
            if fs::remove_dir(&self.path).is_ok() {
                return;
            }
        }
    }
}
