//! The real agent, watching the rig's cgroup.

use std::{env, fs, io::Write, path::Path, process::Command, sync::OnceLock};

use nix::sys::signal::Signal;

use crate::{
    Rig,
    machine::mount_new,
    tools::{self, Daemon},
};

/// The agent's doctor's report, if it finds this machine unfit.
pub fn why_probes_cannot_load() -> Option<&'static str> {
    static PROBLEM: OnceLock<Option<String>> = OnceLock::new();
    let examine = || {
        let doctor = Command::new(tools::built("runprint-agent"))
            .arg("doctor")
            .output()
            .expect("run the agent");
        (!doctor.status.success()).then(|| String::from_utf8_lossy(&doctor.stdout).into_owned())
    };
    PROBLEM.get_or_init(examine).as_deref()
}

/// False, after saying so, where this kernel allows no eBPF. With `CI=true` it is never
/// false, so that the test runs and fails.
pub fn can_load_probes() -> bool {
    if env::var("CI").is_ok_and(|value| value == "true") {
        return true;
    }
    let Some(problem) = why_probes_cannot_load() else {
        return true;
    };
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    // Not eprintln, whose output the test harness hides for a test that passes.
    let _ = writeln!(
        std::io::stderr(),
        "\n*** SKIPPED {test}: this machine cannot run the probes ***\n{problem}"
    );
    false
}

impl Rig {
    /// Starts the agent, and waits until it records. One started later takes over from it.
    pub fn start_agent(&self, ingest: &str, flags: &[&str]) -> Daemon {
        self.start_agent_of(&tools::build_folder(), ingest, flags)
    }

    /// The same, with the agent in this folder.
    pub fn start_agent_of(&self, programs: &Path, ingest: &str, flags: &[&str]) -> Daemon {
        let pins = self.path("bpf");
        if fs::create_dir(&pins).is_ok() {
            mount_new("bpf", &pins, "mode=700");
        }
        let mut command = Command::new(programs.join("runprint-agent"));
        command
            .current_dir(self.path(""))
            .args(["run", "--name", "rig", "--ingest", ingest])
            .args(flags);
        command.arg("--scope").arg(self.scope.path());
        command
            .arg("--state-dir")
            .arg(self.path("agent"))
            .arg("--pin-dir")
            .arg(pins);
        let mut agent = Daemon::spawn(
            &mut command,
            &self.new_folder("agent").join("log"),
            Signal::SIGKILL,
        );
        agent.wait_for_output("recording");
        agent
    }
}
