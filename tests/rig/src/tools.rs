//! Finds the programs that scripts/install-tools.sh installs, and runs them as servers.

use std::{
    env,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

const START_DEADLINE: Duration = Duration::from_mins(5);

/// `$RUNPRINT_TOOLS`.
pub fn folder() -> PathBuf {
    let default = || env::home_dir().map(|home| home.join(".cache/runprint"));
    let root = env::var_os("RUNPRINT_TOOLS").map(PathBuf::from);
    root.or_else(default).unwrap_or_default()
}

/// A path below `$RUNPRINT_TOOLS`, which must be there.
pub fn installed(relative: &str) -> PathBuf {
    let path = folder().join(relative);
    let shown = path.display();
    assert!(path.exists(), "{shown} is missing: run `make tools`");
    path
}

/// The Actions runner's package. Copy it before running it, since the runner writes there.
pub fn actions_runner() -> PathBuf {
    installed("runner/lib/actions-runner")
}

/// Where cargo puts this build's programs, unless `$RUNPRINT_TEST_PROGRAMS` names others.
pub fn build_folder() -> PathBuf {
    if let Some(folder) = env::var_os("RUNPRINT_TEST_PROGRAMS") {
        return folder.into();
    }
    let program = env::current_exe().expect("this program's path");
    let folder = program.parent().expect("a folder");
    let is_test = folder.ends_with("deps");
    folder
        .ancestors()
        .nth(is_test.into())
        .expect("a folder")
        .to_owned()
}

/// A program of another package, which `cargo test` does not build.
pub fn built(name: &str) -> PathBuf {
    let path = build_folder().join(name);
    assert!(
        path.exists(),
        "{name} is not built: run `cargo build --workspace`"
    );
    path
}

/// What the api that listens on this port has left for its host's operator.
pub fn local_token(port: u16) -> Option<String> {
    fs::read_to_string(format!("/run/runprint-api/{port}.token")).ok()
}

/// Distinct loopback ports that are free in the calling thread's namespace. They are below those
/// that the kernel gives to outgoing connections, which could take one before its server does.
pub fn free_ports<const N: usize>() -> [u16; N] {
    const FIRST: u16 = 20_000;
    const COUNT: u16 = 10_000;
    static GIVEN: AtomicU16 = AtomicU16::new(0);
    let mut ports = (0..COUNT).map(|_| FIRST + GIVEN.fetch_add(1, Ordering::Relaxed) % COUNT);
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    [(); N].map(|()| ports.find(is_free).expect("a free port"))
}

/// A child process with its output in a file. Dropping it ends that process and no other.
pub struct Daemon {
    child: Child,
    log: PathBuf,
    stop_signal: Signal,
}

impl Daemon {
    pub fn spawn(command: &mut Command, log: &Path, stop_signal: Signal) -> Self {
        let output = File::create(log).expect("create a log file");
        command.stdin(Stdio::null());
        command.stdout(output.try_clone().expect("share the log file"));
        let program = command.get_program().display().to_string();
        let child = command.stderr(output).spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("run {program}: {error}")),
            log: log.to_owned(),
            stop_signal,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Panics, with the output, if the process ends or takes too long.
    pub fn wait_for_output(&mut self, text: &str) {
        let started = Instant::now();
        while !self.output().contains(text) {
            assert!(
                self.is_running() && started.elapsed() < START_DEADLINE,
                "the server never printed {text:?}:\n{}",
                self.output()
            );
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Sends the signal, unless the process has ended, and returns its exit code.
    pub fn stop(&mut self, signal: Signal) -> Option<i32> {
        // Once it has been waited for, its id may be another process's.
        if self.is_running() {
            let _ = kill(self.pid(), signal);
        }
        self.child.wait().ok()?.code()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop(self.stop_signal);
    }
}
