//! One of our programs, started again whenever it ends, as systemd or Kubernetes would.

use std::{
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use nix::sys::signal::Signal;
use runprint_rig::{
    eventually,
    tools::{self, Daemon},
};

const RESTART_PAUSE: Duration = Duration::from_millis(500);

pub struct Process {
    pub name: String,
    command: Command,
    /// What it logs once it is at work.
    ready: &'static str,
    logs: PathBuf,
    starts: u32,
    running: Option<Daemon>,
}

impl Process {
    /// `line` is the program and its arguments.
    pub fn start(name: &str, line: &str, ready: &'static str, logs: &Path) -> Self {
        let mut words = line.split_whitespace();
        let mut command = Command::new(tools::built(words.next().expect("a program")));
        command.env_clear().current_dir(logs).args(words);
        let mut process = Self {
            name: name.to_owned(),
            command,
            ready,
            logs: logs.to_owned(),
            starts: 0,
            running: None,
        };
        process.tend();
        process
    }

    /// Starts it if it is not running. It may fail to start while its servers are away, but once
    /// it is at work it has to outlast their faults.
    pub fn tend(&mut self) {
        if let Some(daemon) = &mut self.running {
            if daemon.is_running() {
                return;
            }
            let (name, output) = (&self.name, daemon.output());
            assert!(
                !output.contains(self.ready),
                "{name} ended by itself:\n{output}"
            );
            thread::sleep(RESTART_PAUSE);
        }
        self.starts += 1;
        let log = self.logs.join(format!("{}.{}.log", self.name, self.starts));
        self.running = Some(Daemon::spawn(&mut self.command, &log, Signal::SIGKILL));
    }

    pub fn is_ready(&self) -> bool {
        let daemon = self.running.as_ref();
        daemon.is_some_and(|daemon| daemon.output().contains(self.ready))
    }

    pub fn wait_until_ready(&mut self) {
        eventually(&format!("{} to start", self.name), || {
            self.tend();
            self.is_ready().then_some(())
        });
    }

    pub fn kill(&mut self) {
        self.tend();
        self.running = None;
    }
}
