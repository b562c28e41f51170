//! Cgroups that the rig made, and whose processes it therefore started.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Below the test's own.
    pub(crate) fn create() -> Self {
        let read = |path| fs::read_to_string(path).expect("read /proc");
        let (mounts, memberships) = (read("/proc/self/mounts"), read("/proc/self/cgroup"));
        let mount = mounts
            .lines()
            .find_map(|line| line.split_once(" cgroup2 ")?.0.split(' ').nth(1));
        let own = memberships
            .lines()
            .find_map(|line| line.strip_prefix("0::/"));
        let parent = Path::new(mount.expect("cgroup v2 is mounted")).join(own.unwrap_or_default());
        Self(parent).child(&format!("runprint-rig-{}", uuid::Uuid::new_v4().simple()))
    }

    /// It is removed with the rig.
    #[must_use]
    pub fn child(&self, name: &str) -> Self {
        let path = self.0.join(name);
        fs::create_dir_all(&path).expect("make a cgroup");
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Ends its processes, and removes it with all below it.
    pub(crate) fn empty(&self) {
        for _ in 0..500 {
            if remove(&self.0) {
                return;
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn remove(cgroup: &Path) -> bool {
    let pids = fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
    for pid in pids
        .lines()
        .filter_map(|pid| pid.parse().ok())
        .filter(|pid| *pid > 0)
    {
        let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
    }
    for entry in fs::read_dir(cgroup).into_iter().flatten().flatten() {
        if entry.path().is_dir() {
            remove(&entry.path());
        }
    }
    fs::remove_dir(cgroup).is_ok() || !cgroup.exists()
}
