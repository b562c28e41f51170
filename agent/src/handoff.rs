//! What one agent leaves for the next, beside the probes that it leaves running.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    ci::actions::ActionsJob,
    kernel::abi,
    procfs,
    tracker::{TrackerSettings, TrackerState},
};

/// The first format has no number.
const FORMAT: u32 = 2;

/// Pinned probes are of use only to an agent that would have made the same ones.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Circumstances {
    boot: String,
    abi: u32,
    scope: u64,
    /// The pinned ring's inode, so that maps made since are not mistaken for these.
    ring: u64,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    circumstances: Option<Circumstances>,
    state: TrackerState<ActionsJob>,
}

pub struct Handoff {
    file: PathBuf,
    scope: PathBuf,
    pub pin_directory: Option<PathBuf>,
}

impl Handoff {
    pub fn new(state_directory: &Path, settings: &TrackerSettings) -> Self {
        Self {
            file: state_directory.join("handoff.json"),
            scope: settings.scope.clone(),
            pin_directory: settings.pin_directory.clone(),
        }
    }

    fn circumstances(&self) -> Option<Circumstances> {
        let ring = self.pin_directory.as_ref()?.join("events");
        Some(Circumstances {
            boot: procfs::boot_id(),
            abi: abi::VERSION,
            scope: self.scope.metadata().ok()?.ino(),
            ring: ring.metadata().ok()?.ino(),
        })
    }

    pub fn leave(&self, state: TrackerState<ActionsJob>) -> io::Result<()> {
        let saved = Saved {
            format: FORMAT,
            circumstances: self.circumstances(),
            state,
        };
        fs::write(&self.file, serde_json::to_vec(&saved)?)
    }

    /// Takes the state if it fits. The file goes either way: after a crash it would be stale.
    pub fn take(&self) -> io::Result<Option<TrackerState<ActionsJob>>> {
        let content = match fs::read(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            content => content?,
        };
        fs::remove_file(&self.file)?;
        let fits = |saved: &Saved| {
            saved.circumstances.is_some() && saved.circumstances == self.circumstances()
        };
        let saved = read(&content).filter(fits);
        if saved.is_none() {
            tracing::warn!(
                "cannot take over from the last agent: jobs that are running will be incomplete"
            );
        }
        Ok(saved.map(|saved| saved.state))
    }
}

fn read(content: &[u8]) -> Option<Saved> {
    let mut saved: Value = serde_json::from_slice(content).ok()?;
    if saved.get("format").is_none() {
        let jobs = saved.pointer_mut("/state/jobs")?.as_object_mut()?;
        jobs.values_mut()
            .for_each(|job| *job = from_first_format(job));
        saved["format"] = FORMAT.into();
    }
    serde_json::from_value(saved)
        .ok()
        .filter(|saved: &Saved| saved.format == FORMAT)
}

/// It has the same fields, grouped otherwise. Each part takes its own from what it is given.
fn from_first_format(job: &Value) -> Value {
    let (runner, containers) = (&job["runner"], &job["containers"]);
    json!({
        "sensors": {
            "out": job["out"],
            "processes": { "table": job["processes"], "daemons": containers, "containers": containers },
            "network": job["traffic"],
        },
        "ci": {
            "worker": runner["worker"],
            "runner_name": runner["name"],
            "catching_up_with": runner["catching_up_with"],
            "pods": containers["pods"],
            "steps": containers["steps"],
        },
        "units": job,
        "has_ended": job["has_ended"],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each value with the name of its field, in no order.
    fn leaves(name: &str, value: &Value) -> Vec<String> {
        let mut all = match value {
            Value::Object(fields) => fields
                .iter()
                .flat_map(|(name, value)| leaves(name, value))
                .collect(),
            Value::Array(items) => items.iter().flat_map(|item| leaves(name, item)).collect(),
            _ => vec![format!("{name}={value}")],
        };
        all.sort();
        all
    }

    #[test]
    fn the_first_format_opens_whole() {
        let first = include_str!("../samples/first-handoff.json");
        let state = serde_json::to_value(read(first.as_bytes()).unwrap().state).unwrap();
        let renamed = first.replace(r#"},"name":"#, r#"},"runner_name":"#);
        let expected: Value = renamed.parse().unwrap();
        let mut opened = leaves("", &state).into_iter();
        for leaf in leaves("", &expected["state"]) {
            assert!(opened.any(|it| it == leaf), "{leaf}");
        }
    }
}
