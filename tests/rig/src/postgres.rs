//! Debian's PostgreSQL, with an empty database.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use nix::{sys::signal::Signal, unistd::User};
use tempfile::TempDir;

use crate::tools::{Daemon, free_ports};

const SETTINGS: [&str; 5] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "shared_buffers=16MB",
    "lc_messages=C",
    // It guards only against a crash of the machine, which no test outlives.
    "fsync=off",
];

/// It listens on loopback in the calling thread's namespace, and stops when dropped.
pub struct Postgres {
    port: u16,
    _server: Daemon,
    _folder: TempDir,
}

impl Postgres {
    /// Call `net::isolate` first: the server asks for no password.
    pub fn start() -> Self {
        // PostgreSQL refuses to run as root.
        let user = User::from_name("nobody").ok().flatten();
        let user = user.expect("a user called nobody");
        let (uid, gid) = (user.uid.as_raw(), user.gid.as_raw());
        let folder = tempfile::tempdir().expect("make a folder");
        chown(&folder, Some(uid), Some(gid)).expect("give the folder away");
        let command = |program| {
            let mut command = Command::new(programs().join(program));
            command.env_clear().uid(uid).gid(gid).current_dir(&folder);
            command.args(["-D", "data"]);
            command
        };

        let mut initdb = command("initdb");
        initdb.args("--no-sync --no-locale -E UTF8 -A trust -U runprint".split(' '));
        let made = initdb.output().expect("run initdb");
        assert!(
            made.status.success(),
            "{}",
            String::from_utf8_lossy(&made.stderr)
        );

        let [port] = free_ports();
        let mut postgres = command("postgres");
        postgres.args(["-p", &port.to_string()]);
        postgres.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        // On SIGQUIT it ends its own children at once, and then itself.
        let mut server = Daemon::spawn(&mut postgres, &folder.path().join("log"), Signal::SIGQUIT);
        server.wait_for_output("ready to accept connections");
        Self {
            port,
            _server: server,
            _folder: folder,
        }
    }

    pub fn url(&self) -> String {
        format!("postgres://runprint@127.0.0.1:{}/postgres", self.port)
    }
}

/// Of the newest installed server.
fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let servers = versions.flatten().map(|version| version.path().join("bin"));
    let newest = servers.filter(|bin| bin.join("initdb").exists()).max();
    newest.expect("PostgreSQL is missing: run `make tools`")
}
