//! The node, inside a rig whose network it shares, with a fake GitHub beside it.

use std::{
    cell::Cell,
    env, fs,
    io::{BufRead, BufReader},
    net::Ipv4Addr,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{self, Child, Command, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use runprint_fake_github::{FakeGitHub, Server};
use runprint_rig::{Rig, tools};
use serde_json::{Value, json};

pub const NODE_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 200, 0, 1);
const DEADLINE: Duration = Duration::from_mins(5);
/// The kubelet sets these wherever it can.
const HOST_SETTINGS: [&str; 3] = [
    "vm/overcommit_memory",
    "kernel/panic",
    "kernel/panic_on_oops",
];

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn say(progress: &str) {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    println!("{:>4} s  {progress}", STARTED.elapsed().as_secs());
}

/// Slower and more patient than the rig's, since most checks here run kubectl.
pub fn eventually<T>(awaited: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(
            started.elapsed() < DEADLINE,
            "gave up waiting for {awaited}"
        );
        thread::sleep(Duration::from_secs(1));
    }
}

fn host_settings() -> [String; 3] {
    HOST_SETTINGS.map(|name| fs::read_to_string(format!("/proc/sys/{name}")).expect("read /proc"))
}

/// It tears itself down when its standard input closes, and so also when this process dies.
struct Node(Child);

impl Drop for Node {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

pub struct Cluster {
    pub github: FakeGitHub,
    _github_server: Server,
    node: Node,
    pub state: PathBuf,
    pub holds_on_failure: bool,
    pub failures: Cell<u32>,
    host_settings: [String; 3],
    numbered: Cell<u32>,
    pub rig: Rig,
}

impl Cluster {
    pub fn start(holds_on_failure: bool) -> Self {
        say("starting the cluster");
        let (rig, host_settings) = (Rig::start(), host_settings());
        // On a disk: the rig's own folder is in memory.
        let state = env::temp_dir().join(format!("runprint-cluster-{}", process::id()));
        let mut node = Command::new(repository().join("tests/cluster/node/node.sh"));
        node.arg("run").arg(&state);
        let node = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut node = Node(node.expect("run node.sh"));
        let output = BufReader::new(node.0.stdout.as_mut().expect("its output"));
        let mut lines = output.lines().map_while(Result::ok);
        let is_ready = lines.any(|line| {
            say(&line);
            line == "the cluster is ready"
        });
        assert!(is_ready, "the node did not start");

        let github = FakeGitHub::new();
        let cluster = Self {
            _github_server: github.listen((NODE_ADDRESS, 0)),
            github,
            node,
            state,
            host_settings,
            holds_on_failure,
            failures: Cell::new(0),
            numbered: Cell::new(0),
            rig,
        };
        cluster.furnish();
        cluster
    }

    fn furnish(&self) {
        for (host, last) in [
            ("a", 10),
            ("b", 11),
            ("c", 12),
            ("control", 13),
            ("other", 14),
        ] {
            let (name, address) = (format!("{host}.test"), format!("198.51.100.{last}"));
            self.rig.dns.host(&name, &address);
        }
        self.rig.publish_image("tools", "exec sleep 600");
        for folder in ["charts", "tests"] {
            symlink(repository().join(folder), self.rig.path(folder)).expect("link the checkout");
        }
        // A folder to copy over the runner's home, with the real hooks as k8s/index.js.
        let home = env::var("RUNPRINT_TEST_RUNNER_HOME");
        self.sh(&format!(
            "mkdir programs; cp {} {} ca.pem bin/workload programs; {}
            tests/cluster/node/images.sh $PWD/programs
            kubectl apply --filename tests/cluster/runner/namespace.yaml",
            tools::built("runprint").display(),
            tools::built("runprint-agent").display(),
            home.map_or_else(
                |_| String::new(),
                |home| format!("cp -a {home} programs/home")
            ),
        ));
        say("built the images");
    }

    pub fn next_number(&self) -> u32 {
        self.numbered.set(self.numbered.get() + 1);
        self.numbered.get()
    }

    /// Runs a script on the node, in the rig's folder, and gives its output or its errors.
    pub fn try_sh(&self, script: &str) -> Result<String, String> {
        let mut command = Command::new(repository().join("tests/cluster/node/node.sh"));
        command.arg("exec").arg(&self.state);
        command.args(["timeout", "600", "bash", "-eo", "pipefail", "-c", script]);
        command.current_dir(self.rig.path("")).stdin(Stdio::null());
        let output = command.output().expect("run node.sh");
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stdout) + "\n" + &text(&output.stderr))
        }
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        match self.try_sh(script) {
            Ok(output) => output,
            Err(output) => panic!("this failed:\n{script}\n{output}"),
        }
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) {
        self.rig.write("object.json", object.to_string());
        self.sh("kubectl apply --filename object.json");
    }

    /// Does a provisioner's work for one claim. A pod's `fsGroup` must open it, unless `mode` does.
    pub fn add_volume(&self, size: &str, mode: &str) {
        let name = format!("volume-{}", self.next_number());
        let path = format!("/var/lib/{name}");
        self.sh(&format!("mkdir --mode {mode} {path}"));
        let node = json!({ "key": "kubernetes.io/hostname", "operator": "Exists" });
        self.apply(&json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": name },
            "spec": {
                "storageClassName": "local", "accessModes": ["ReadWriteOnce"],
                "capacity": { "storage": size }, "local": { "path": path },
                "nodeAffinity": { "required": { "nodeSelectorTerms": [{ "matchExpressions": [node] }] } },
            },
        }));
    }

    /// Checks that the host is as it was, and returns the number of failures.
    pub fn stop(self) -> u32 {
        let cgroups = fs::read_to_string(self.state.join("cgroups")).expect("the node's cgroups");
        drop(self.node);
        let made = cgroups.lines().map(Path::new).chain([self.state.as_path()]);
        let left: Vec<_> = made.filter(|path| path.exists()).collect();
        assert!(left.is_empty(), "the node left {left:?}");
        assert_eq!(host_settings(), self.host_settings);
        self.failures.get()
    }
}
