//! One closed machine: its network, its files, its servers and the cgroup that agents watch.

use std::{
    collections::BTreeSet,
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
    thread,
    time::{Duration, Instant},
};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{
    cgroup::Cgroup,
    dns::{self, Dns},
    net, proxy, tools,
    web::Web,
};

/// Jobs have it on their PATH. See workload.c.
pub(crate) const WORKLOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/workload"));

const PROBER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/prober"));

/// The user and group of real runners: nobody.
pub const JOB_USER: u32 = 65534;

/// Everything that a rig writes or mounts stays in its thread's namespaces.
pub struct Rig {
    pub dns: Dns,
    pub web: Web,
    /// Jobs run here, and agents watch nothing else.
    pub scope: Cgroup,
    pub runtime: Runtime,
    scratch: TempDir,
    folders_made: AtomicU32,
}

impl Rig {
    pub fn start() -> Self {
        net::isolate();
        let scratch = tempfile::Builder::new()
            .prefix("runprint-rig-")
            .tempdir_in("/tmp")
            .expect("make a folder");
        mount_new("tmpfs", scratch.path(), "mode=1777");
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build();
        let runtime = runtime.expect("start a runtime");
        let dns = Dns::start(&runtime, dns::RESOLVER);
        let web = Web::start(&runtime, dns.clone());
        proxy::start(&runtime, dns.clone());
        let rig = Self {
            dns,
            web,
            scope: Cgroup::create(),
            runtime,
            scratch,
            folders_made: AtomicU32::new(0),
        };
        rig.replace_system_files();
        rig.open_up_programs();
        rig.write("ca.pem", rig.web.authority_pem());
        rig.write("workload", WORKLOAD);
        rig.write("prober", PROBER);
        // A copy, since another test's fork may hold open a file that this process wrote.
        let installed = rig
            .shell_in(
                &rig.scope,
                "mkdir bin; cp workload prober bin/; chmod 755 bin/*",
            )
            .status();
        assert!(installed.expect("run sh").success());
        rig
    }

    /// The host's own resolver, caching daemon and container sockets must be out of reach.
    fn replace_system_files(&self) {
        mount_new("tmpfs", Path::new("/run"), "mode=755");
        // An emulated guest has nothing there to protect, and no overlay file system.
        if Path::new("/etc/os-release").exists() {
            self.overlay(Path::new("/etc"), Path::new("/etc"));
        }
        for (name, content) in [
            ("resolv.conf", format!("nameserver {}\n", dns::RESOLVER)),
            ("hosts", "127.0.0.1 localhost\n::1 localhost\n".to_owned()),
            (
                "nsswitch.conf",
                "passwd: files\ngroup: files\nhosts: files dns\n".to_owned(),
            ),
        ] {
            let path = Path::new("/etc").join(name);
            // It may be a link to one of the host's files.
            let _ = fs::remove_file(&path);
            fs::write(&path, content).expect("write a system file");
        }
    }

    /// Toolchains and this build often sit in a home folder that the jobs' user cannot enter.
    fn open_up_programs(&self) {
        let programs = env::split_paths(&self.search_path())
            .chain([tools::folder()])
            .filter_map(|path| path.canonicalize().ok())
            .collect::<Vec<_>>();
        let is_closed = |path: &&Path| {
            path.metadata()
                .is_ok_and(|found| found.permissions().mode() & 1 == 0)
        };
        let closed: BTreeSet<_> = programs
            .iter()
            .flat_map(|path| path.ancestors())
            .filter(is_closed)
            .collect();
        for folder in closed {
            self.overlay(folder, folder);
        }
    }

    /// Programs put in `$RIG/bin` come first, then this build's.
    fn search_path(&self) -> std::ffi::OsString {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let own = [self.path("bin"), tools::build_folder()];
        env::join_paths(own.into_iter().chain(env::split_paths(&inherited))).expect("a valid PATH")
    }

    /// Shows `lower` at `target`, with all changes kept in the scratch folder.
    pub fn overlay(&self, lower: &Path, target: &Path) {
        let (upper, work) = (self.new_folder("upper"), self.new_folder("work"));
        let options = format!(
            "lowerdir={},upperdir={},workdir={}",
            lower.display(),
            upper.display(),
            work.display()
        );
        mount_new("overlay", target, &options);
    }

    /// Below the scratch folder, which jobs know as `$RIG` and may write to.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.scratch.path().join(relative)
    }

    pub fn new_folder(&self, purpose: &str) -> PathBuf {
        let path = self.path(&format!(
            "{purpose}-{}",
            self.folders_made.fetch_add(1, Ordering::Relaxed)
        ));
        fs::create_dir(&path).expect("make a folder");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).expect("open a folder");
        path
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().expect("a parent")).expect("make a folder");
        fs::write(&path, content).expect("write a file");
        path
    }

    /// Waits until a job has made the file.
    pub fn wait_for(&self, relative: &str) {
        eventually(&format!("{relative} to exist"), || {
            self.path(relative).exists().then_some(())
        });
    }

    /// Gives the command a clean environment that points at the rig's servers.
    pub fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let authority = self.path("ca.pem");
        command
            .env_clear()
            .current_dir(self.scratch.path())
            .env("PATH", self.search_path())
            .env("RIG", self.scratch.path())
            .env("HOME", self.scratch.path())
            .env("LANG", "C.UTF-8")
            .envs(
                [
                    "CURL_CA_BUNDLE",
                    "npm_config_cafile",
                    "NODE_EXTRA_CA_CERTS",
                    "PIP_CERT",
                    "GIT_SSL_CAINFO",
                    "CARGO_HTTP_CAINFO",
                ]
                .map(|name| (name, &authority)),
            )
            .env(
                "npm_config_registry",
                format!("https://{}/", crate::registry::NPM_HOST),
            )
            .envs(
                ["audit", "fund", "update_notifier"]
                    .map(|name| (format!("npm_config_{name}"), "false")),
            )
            .env("npm_config_globalconfig", "/dev/null")
            .env("npm_config_fetch_retries", "0")
            .env(
                "PIP_INDEX_URL",
                format!("https://{}/simple/", crate::registry::PYTHON_HOST),
            )
            .env("PIP_CONFIG_FILE", "/dev/null")
            .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    }

    /// A shell script in the cgroup, as root.
    pub fn shell_in(&self, cgroup: &Cgroup, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        let script = format!(
            "echo 0 >'{}/cgroup.procs'\n{script}",
            cgroup.path().display()
        );
        self.prepare(&mut command).args(["-ec", &script]);
        command
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.scope.empty();
        let _ = umount2(self.scratch.path(), MntFlags::MNT_DETACH);
    }
}

pub(crate) fn mount_new(kind: &str, target: &Path, options: &str) {
    mount(
        Some(kind),
        target,
        Some(kind),
        MsFlags::empty(),
        Some(options),
    )
    .unwrap_or_else(|error| panic!("mount {kind} on {}: {error}", target.display()));
}

/// Polls until `check` gives something. The deadline suits an emulated machine.
pub fn eventually<T>(awaited: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(
            started.elapsed() < Duration::from_secs(90),
            "gave up waiting for {awaited}"
        );
        thread::sleep(Duration::from_millis(10));
    }
}
