//! Debian's PostgreSQL, with an empty database.

use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, User},
};
use tempfile::TempDir;

use crate::{
    ServerSetup, eventually,
    tools::{Daemon, free_ports, installed},
};

const SETTINGS: [&str; 2] = ["unix_socket_directories=", "lc_messages=C"];
/// Syncing guards only against a crash of the machine, which no test outlives.
const BRIEF: [&str; 2] = ["shared_buffers=16MB", "fsync=off"];

/// It listens in the calling thread's namespace, and stops when dropped.
pub struct Postgres {
    setup: ServerSetup,
    port: u16,
    server: Daemon,
    folder: TempDir,
}

impl Postgres {
    /// Call `net::isolate` first: the server asks for no password.
    pub fn start() -> Self {
        Self::start_with(ServerSetup::default())
    }

    pub fn start_with(setup: ServerSetup) -> Self {
        let folder = tempfile::tempdir_in(&setup.parent).expect("make a folder");
        let (uid, gid) = nobody();
        chown(&folder, Some(uid), Some(gid)).expect("give the folder away");
        let mut initdb = server_command("initdb", folder.path());
        initdb.args("--no-sync --no-locale -E UTF8 -A trust -U runprint".split(' '));
        if let Some(guard) = &setup.guard {
            fs::write(folder.path().join("password"), guard.password).expect("write the password");
            initdb.arg("--pwfile=password");
        }
        let made = initdb.output().expect("run initdb");
        assert!(
            made.status.success(),
            "{}",
            String::from_utf8_lossy(&made.stderr)
        );
        let clients = folder.path().join("data/pg_hba.conf");
        let rule = match setup.guard {
            Some(_) => "hostssl all all all scram-sha-256 clientcert=verify-ca\n",
            None => "host all all all trust\n",
        };
        fs::write(clients, rule).expect("say who may connect");
        let [port] = free_ports();
        Self {
            port,
            server: start_server(folder.path(), &setup, port),
            setup,
            folder,
        }
    }

    pub fn url(&self) -> String {
        format!(
            "postgres://runprint@{}:{}/postgres",
            self.setup.address, self.port
        )
    }

    /// Debian's, with no more than the settings that it needs. Returns its URL too.
    pub fn start_pgbouncer(&self) -> (Daemon, String) {
        let ([port], folder) = (free_ports(), self.folder.path());
        let settings = format!(
            "[databases]\n* = host={} port={} user=runprint\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = trust\nauth_file = users.txt\n",
            self.setup.address, self.port
        );
        fs::write(folder.join("pgbouncer.ini"), settings).expect("write the settings");
        fs::write(folder.join("users.txt"), "\"runprint\" \"\"\n").expect("write the users");
        let mut command = Command::new(installed("pgbouncer/pgbouncer"));
        command.env("LD_LIBRARY_PATH", installed("pgbouncer"));
        command
            .current_dir(folder)
            .args(["-u", "nobody", "pgbouncer.ini"]);
        let mut pool = Daemon::spawn(&mut command, &folder.join("pgbouncer.log"), Signal::SIGKILL);
        pool.wait_for_output("process up");
        (
            pool,
            format!("postgres://runprint@127.0.0.1:{port}/postgres"),
        )
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// One of its clients, such as `pg_dump`, of the server's version.
    pub fn client(program: &str) -> Command {
        let mut command = Command::new(programs().join(program));
        command.env_clear();
        command
    }

    /// Ends the server and each of its sessions with SIGKILL.
    pub fn kill(&mut self) {
        if !self.server.is_running() {
            return;
        }
        let server = self.server.pid();
        // Stopped, it neither forks nor reaps, so these ids stay its children's.
        let _ = kill(server, Signal::SIGSTOP);
        eventually("PostgreSQL to stop", || {
            state_and_parent(server).filter(|(state, _)| matches!(state, 'T' | 'Z'))
        });
        let processes = fs::read_dir("/proc").expect("read /proc").flatten();
        let pids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_child = |pid: &Pid| state_and_parent(*pid).is_some_and(|(_, of)| of == server);
        for child in pids.map(Pid::from_raw).filter(is_child) {
            let _ = kill(child, Signal::SIGKILL);
            // A new server refuses shared memory that a session still holds.
            eventually("a session to end", || {
                state_and_parent(child).filter(|(state, _)| *state == 'Z')
            });
        }
        self.server.stop(Signal::SIGKILL);
    }

    pub fn is_running(&mut self) -> bool {
        self.server.is_running()
    }

    /// Starts a killed server again, with its data and on its port.
    pub fn restart(&mut self) {
        self.server = start_server(self.folder.path(), &self.setup, self.port);
    }
}

fn state_and_parent(pid: Pid) -> Option<(char, Pid)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let state = fields.next()?.parse().ok()?;
    Some((state, Pid::from_raw(fields.next()?.parse().ok()?)))
}

/// PostgreSQL refuses to run as root.
fn nobody() -> (u32, u32) {
    let user = User::from_name("nobody").ok().flatten();
    let user = user.expect("a user called nobody");
    (user.uid.as_raw(), user.gid.as_raw())
}

fn server_command(program: &str, folder: &Path) -> Command {
    let (uid, gid) = nobody();
    let mut command = Command::new(programs().join(program));
    command.env_clear().uid(uid).gid(gid).current_dir(folder);
    command.args(["-D", "data"]);
    command
}

fn start_server(folder: &Path, setup: &ServerSetup, port: u16) -> Daemon {
    let mut postgres = server_command("postgres", folder);
    postgres.args(["-p", &port.to_string()]);
    postgres.args(["-h", &setup.address.to_string()]);
    if let Some(guard) = &setup.guard {
        postgres.args(["-c", "ssl=on"]);
        for (setting, file) in [
            ("ssl_cert_file", &guard.certificate),
            ("ssl_key_file", &guard.key),
            ("ssl_ca_file", &guard.clients),
        ] {
            // It takes only a key that is its own alone.
            let (copy, (uid, gid)) = (folder.join("data").join(setting), nobody());
            fs::copy(file, &copy).expect("copy a PEM file");
            fs::set_permissions(&copy, fs::Permissions::from_mode(0o600)).expect("protect it");
            chown(&copy, Some(uid), Some(gid)).expect("give it away");
            postgres.args(["-c", &format!("{setting}={setting}")]);
        }
    }
    let brief = BRIEF.iter().filter(|_| !setup.as_in_production);
    postgres.args(
        SETTINGS
            .iter()
            .chain(brief)
            .flat_map(|setting| ["-c", setting]),
    );
    // On SIGQUIT it ends its own children at once, and then itself.
    let mut server = Daemon::spawn(&mut postgres, &folder.join("log"), Signal::SIGQUIT);
    server.wait_for_output("ready to accept connections");
    server
}

/// Of the newest installed server.
fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let servers = versions.flatten().map(|version| version.path().join("bin"));
    let newest = servers.filter(|bin| bin.join("initdb").exists()).max();
    newest.expect("PostgreSQL is missing: run `make tools`")
}
