//! Headless Chromium, driven over its debugging pipe. Every call blocks.
//!
//! ```text
//! net::isolate();
//! let browser = Browser::start();
//! let tab = browser.tab();
//! tab.goto("http://127.0.0.1:7412/");
//! assert_eq!(tab.text("h1"), "Repositories");
//! assert_eq!(tab.problems(), [""; 0]);
//! ```

mod tab;

use std::{
    cell::{Cell, RefCell},
    env,
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use serde_json::{Value, json};
pub use tab::Tab;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_mins(2);
/// The rig is root, as whom Chromium starts only without its sandbox.
const FLAGS: &str = "--headless --remote-debugging-pipe --no-sandbox --disable-gpu \
    --disable-quic --no-first-run --disable-background-networking --disable-component-update \
    --disable-sync --disable-extensions --disable-dev-shm-usage --disable-crash-reporter \
    --no-proxy-server --hide-scrollbars --password-store=basic --ignore-certificate-errors";
/// The browser's own pages would take three quarters of its time.
const FRUGAL: &str = "--no-startup-window --in-process-gpu --disable-software-rasterizer \
    --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,\
    SpareRendererForSitePerProcess,Translate,OptimizationHints,MediaRouter";
/// So that the browser's own lookups go nowhere, not even to a resolver.
const NO_LOOKUPS: &str = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*, EXCLUDE localhost, EXCLUDE 198.51.100.*";

pub struct Browser {
    child: Child,
    commands: ChildStdin,
    messages: Receiver<Value>,
    /// All that the browser has announced, in order.
    events: RefCell<Vec<Value>>,
    last_id: Cell<u64>,
    home: TempDir,
}

fn program() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let everywhere = |name| env::split_paths(&path).map(move |folder| folder.join(name));
    let mut candidates = ["chromium", "google-chrome"]
        .into_iter()
        .flat_map(everywhere);
    let chosen = env::var_os("RUNPRINT_TEST_BROWSER").map(PathBuf::from);
    let found = chosen.or_else(|| candidates.find(|program| program.exists()));
    found.expect("Chromium is missing: run `make tools`")
}

impl Browser {
    /// Starts it in the calling thread's network namespace, which must be a test's own.
    pub fn start() -> Self {
        let namespace = |of: &str| fs::read_link(format!("/proc/{of}/ns/net")).ok();
        let parent = nix::unistd::getppid().to_string();
        assert_ne!(
            namespace("thread-self"),
            namespace(&parent),
            "call net::isolate() first"
        );
        let home = tempfile::tempdir().expect("make a folder");
        // The pipe's ends are descriptors 3 and 4.
        let mut child = Command::new("/bin/sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#])
            .arg(program())
            .args(FLAGS.split_whitespace())
            .args(FRUGAL.split_whitespace())
            .arg(NO_LOOKUPS)
            .arg(format!("--user-data-dir={}", home.path().display()))
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(home.path().join("log")).expect("create a log file"))
            .spawn()
            .expect("run Chromium");
        let output = BufReader::new(child.stdout.take().expect("a pipe"));
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let mut messages = output.split(0).map_while(Result::ok);
            messages.try_for_each(|text| sender.send(serde_json::from_slice(&text).ok()?).ok())
        });
        Self {
            commands: child.stdin.take().expect("a pipe"),
            child,
            messages,
            events: RefCell::default(),
            last_id: Cell::new(0),
            home,
        }
    }

    /// A tab with cookies of its own, as another person's browser would have.
    pub fn tab(&self) -> Tab<'_> {
        let call = |method, parameters| {
            let result = self.call(None, method, &parameters);
            result.unwrap_or_else(|error| panic!("{method}: {error}"))
        };
        let mut target = call("Target.createBrowserContext", json!({}));
        target["url"] = json!("about:blank");
        let mut target = call("Target.createTarget", target);
        target["flatten"] = json!(true);
        let attached = call("Target.attachToTarget", target);
        Tab::new(self, attached["sessionId"].as_str().expect("a session"))
    }

    fn call(
        &self,
        session: Option<&str>,
        method: &str,
        parameters: &Value,
    ) -> Result<Value, Value> {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        let mut command = json!({"id": id, "method": method, "params": parameters});
        if let Some(session) = session {
            command["sessionId"] = json!(session);
        }
        // If the browser is gone, the wait for its answer says why.
        let _ = (&self.commands).write_all(format!("{command}\0").as_bytes());
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|_| {
                let log = fs::read_to_string(self.home.path().join("log"));
                panic!("no answer to {method}:\n{}", log.unwrap_or_default())
            });
            if message["id"] != id {
                self.events.borrow_mut().push(message);
            } else if message["error"].is_null() {
                return Ok(message["result"].take());
            } else {
                return Err(message["error"].take());
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = killpg(
            Pid::from_raw(self.child.id().cast_signed()),
            Signal::SIGKILL,
        );
        let _ = self.child.wait();
    }
}
