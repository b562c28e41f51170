//! All that the agent knows about the GitHub Actions runner.

mod job_message;
mod log;

use runprint_model::v1::{JobResult, Run, StepNameSource, StepNamed};
use serde::{Deserialize, Serialize};

pub use job_message::JobMessage;
pub use log::{Entry, LogReader};

use crate::environment::Environment;

pub const WORKER: &str = "Runner.Worker";
pub const LISTENER: &str = "Runner.Listener";
pub const LOG_PREFIX: &[u8; 7] = b"Worker_";
/// Holds the runner's name, beside its `bin` directory.
pub const SETTINGS_FILE: &str = ".runner";
/// The step's id. A workflow cannot override it at the step's first exec.
pub const STEP_ID_VARIABLE: &str = "GITHUB_ACTION";
/// A path that is new for each step, and that the runner's own helpers lack.
pub const STEP_OUTPUT_VARIABLE: &str = "GITHUB_OUTPUT";

/// What one Worker has told us by writing its log.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Worker {
    log: LogReader,
    is_identified: bool,
    /// The job message's steps that have a literal name, by id.
    step_names: Vec<(String, String)>,
    current_step: Option<String>,
    /// Set once the current step has started a process.
    current_number: Option<u32>,
    steps_numbered: u32,
    result: Option<i32>,
}

impl Worker {
    /// Takes one write to the log. Returns the job's identity when that is first known.
    pub fn wrote(&mut self, bytes: &[u8], continues_write: bool) -> Option<Run> {
        let entries = self.log.read(bytes, continues_write);
        entries
            .into_iter()
            .filter_map(|entry| self.apply(entry))
            .last()
    }

    /// Takes the log as it stands on disk, for a job that started before the agent.
    pub fn catch_up(&mut self, file: &[u8]) -> Option<Run> {
        let entries = LogReader::read_file(file);
        entries
            .into_iter()
            .filter_map(|entry| self.apply(entry))
            .last()
    }

    fn apply(&mut self, entry: Entry) -> Option<Run> {
        match entry {
            Entry::JobMessage(message) if !self.is_identified => {
                self.is_identified = true;
                self.step_names = message.step_names;
                return Some(message.run);
            }
            Entry::JobMessage(_) => {}
            Entry::Step(name) => (self.current_step, self.current_number) = (Some(name), None),
            Entry::Finished(result) => {
                self.result.get_or_insert(result.into());
            }
        }
        None
    }

    pub fn is_identified(&self) -> bool {
        self.is_identified
    }

    /// `None` until the Worker has said that the job is over.
    pub fn result(&self) -> Option<JobResult> {
        self.result
            .map(|result| JobResult::try_from(result).unwrap_or_default())
    }

    pub fn is_mid_entry(&self) -> bool {
        self.log.is_mid_entry()
    }

    /// Names the step whose first exec had this environment.
    pub fn name_step(&mut self, step: u32, environment: &Environment) -> StepNamed {
        let id = environment.text(STEP_ID_VARIABLE);
        let mut named = StepNamed {
            step,
            action: id.clone().into_bytes(),
            ..StepNamed::default()
        };
        // A padded environment must not turn a step into the runner's own business.
        if environment.is_whole && environment.get(STEP_OUTPUT_VARIABLE).is_none() {
            named.scaffolding = true;
            return named;
        }
        let listed = self
            .step_names
            .iter()
            .find(|(listed_id, _)| *listed_id == id);
        let (name, source) = match (&self.current_step, listed) {
            // Background steps start out of the log's order.
            (Some(logged), Some((_, listed))) if !is_stage_of(logged, listed) => {
                (listed, StepNameSource::JobMessage)
            }
            (Some(logged), _) => (logged, StepNameSource::Runner),
            (None, Some((_, listed))) => (listed, StepNameSource::JobMessage),
            (None, None) => (&id, StepNameSource::StepId),
        };
        named.name = name.clone().into_bytes();
        named.set_source(source);
        let shared = self
            .current_number
            .filter(|_| source == StepNameSource::Runner);
        named.number = shared.unwrap_or_else(|| {
            self.steps_numbered += 1;
            self.steps_numbered
        });
        if source == StepNameSource::Runner {
            self.current_number = Some(named.number);
        }
        named
    }
}

fn is_stage_of(logged: &str, listed: &str) -> bool {
    // The completed hook still has the last step's id in its environment.
    logged == "Complete runner"
        || ["", "Pre ", "Post "].iter().any(|stage| {
            let first_line = listed.lines().next().unwrap_or_default();
            logged
                .strip_prefix(stage)
                .is_some_and(|name| name == first_line)
        })
}

/// The part of a step's output path that is the same inside a container.
pub fn step_token(environment: &Environment) -> Option<String> {
    let path = environment.text(STEP_OUTPUT_VARIABLE);
    let token = path.rsplit('/').next()?;
    (!token.is_empty()).then(|| token.to_owned())
}

/// The runner's name in its settings file, which starts with a byte order mark.
pub fn runner_name(settings: &[u8]) -> Option<String> {
    let json = settings.strip_prefix(b"\xef\xbb\xbf").unwrap_or(settings);
    let settings: serde_json::Map<_, _> = serde_json::from_slice(json).ok()?;
    let (_, name) = settings
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case("agentName"))?;
    name.as_str().map(str::to_owned)
}
