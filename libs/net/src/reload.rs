//! A value made from files, and made again when they change.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use metrics::counter;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

type Make<T> = dyn Fn() -> anyhow::Result<T> + Send + Sync;

pub struct Reloaded<T> {
    files: Vec<PathBuf>,
    make: Box<Make<T>>,
    state: Mutex<State<T>>,
}

struct State<T> {
    value: T,
    digest: u64,
    checked: Instant,
}

impl<T: Clone> Reloaded<T> {
    pub fn new(
        files: Vec<PathBuf>,
        make: impl Fn() -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        // Before `make`, so that a change between the two is noticed.
        let digest = digest(&files);
        let state = State {
            value: make()?,
            digest,
            checked: Instant::now(),
        };
        Ok(Self {
            files,
            make: Box::new(make),
            state: Mutex::new(state),
        })
    }

    /// Files that cannot be used, such as a new certificate beside its old key, leave the last
    /// good value in place.
    pub fn current(&self) -> T {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.checked.elapsed() >= CHECK_INTERVAL {
            state.checked = Instant::now();
            let digest = digest(&self.files);
            if std::mem::replace(&mut state.digest, digest) != digest {
                self.remake(&mut state.value);
            }
        }
        state.value.clone()
    }

    fn remake(&self, value: &mut T) {
        let outcome = match (self.make)() {
            Ok(made) => {
                *value = made;
                tracing::info!(files = ?self.files, "reloaded");
                "ok"
            }
            Err(error) => {
                tracing::error!("cannot reload, so the last good files stay in use: {error:#}");
                "failed"
            }
        };
        counter!("runprint_credential_reloads_total", "outcome" => outcome).increment(1);
    }
}

/// Of the content, since Kubernetes swaps a link and other tools keep a file's time.
fn digest(files: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for file in files {
        fs::read(file).ok().hash(&mut hasher);
    }
    hasher.finish()
}
