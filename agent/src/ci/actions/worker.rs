//! What one Worker has told us by writing its log: its job's identity, its steps and its result.

use std::collections::HashMap;

use prost::Message;
use runprint_model::v1::{JobResult, Run, StepNameSource, StepNamed};
use serde::{Deserialize, Serialize};

use super::{
    container_hooks::{self, HookCalls},
    identity,
    log::{Entry, LogReader},
    runner::{STEP_ID_VARIABLE, STEP_OUTPUT_VARIABLE, step_token},
    used::UsedActions,
};
use crate::sensors::processes::Environment;

/// It still has the last step's id and action in its environment.
const COMPLETED_HOOK: &str = "Complete runner";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Worker {
    log: LogReader,
    #[serde(default)]
    has_message: bool,
    is_identified: bool,
    /// The job message's identity as protobuf, while it waits to be mended.
    damaged_identity: Option<Vec<u8>>,
    /// The job message's steps that have a literal name, by id.
    step_names: Vec<(String, String)>,
    current_step: Option<String>,
    /// Its number and id, once it has started a process.
    current_start: Option<(u32, String)>,
    /// The steps that run in the background, by id: each one's name, and its number once it has one.
    #[serde(default)]
    background: HashMap<String, (String, Option<u32>)>,
    steps_numbered: u32,
    result: Option<i32>,
    /// The runner's name, without which GitHub confirms no job, must come from the first step.
    awaits_name: bool,
    pub hooks: HookCalls,
    #[serde(default)]
    pub actions: UsedActions,
}

impl Worker {
    pub fn new(has_name: bool) -> Self {
        Self {
            awaits_name: !has_name,
            ..Self::default()
        }
    }

    /// Takes one write to the log. Returns the job's identity when that is first known.
    pub fn wrote(&mut self, bytes: &[u8], continues_write: bool) -> Option<Run> {
        let entry = self.log.read(bytes, continues_write)?;
        self.apply(entry)
    }

    /// Takes the log as it stands on disk, for a job that started before the agent.
    pub fn catch_up(&mut self, file: &[u8]) -> Option<Run> {
        // No other step may follow.
        self.awaits_name = false;
        let entries = LogReader::read_file(file);
        entries
            .into_iter()
            .filter_map(|entry| self.apply(entry))
            .last()
    }

    fn apply(&mut self, entry: Entry) -> Option<Run> {
        match entry {
            Entry::JobMessage(message)
                if !self.is_identified && self.damaged_identity.is_none() =>
            {
                (self.has_message, self.step_names) = (true, message.step_names);
                self.actions.declare(message.actions);
                self.is_identified = identity::is_intact(&message.run) && !self.awaits_name;
                if self.is_identified {
                    return Some(message.run);
                }
                self.damaged_identity = Some(message.run.encode_to_vec());
            }
            Entry::JobMessage(_) => {}
            Entry::Step(name) => {
                self.hooks.has_asked_for_job_pod |= name == container_hooks::FIRST_STEP;
                (self.current_step, self.current_start) = (Some(name), None);
            }
            Entry::Backgrounded(id) => {
                self.background
                    .extend(self.current_step.take().map(|name| (id, (name, None))));
            }
            Entry::BackgroundEnded(id) => drop(self.background.remove(&id)),
            Entry::Uses(references) => self.actions.declare(references),
            Entry::Fetch(fetch) => self.actions.fetch(&fetch),
            Entry::Fetched => self.actions.end_fetch(),
            Entry::Hook(entry) => self.hooks.note(entry),
            Entry::Finished(result) => {
                self.result.get_or_insert(result.into());
            }
        }
        None
    }

    /// The job's identity from a step's first exec, if the log did not give it.
    pub fn identity_from(&mut self, environment: &Environment) -> Option<Run> {
        if self.is_identified {
            return None;
        }
        let logged = Run::decode(self.damaged_identity.as_deref().unwrap_or_default());
        let logged = logged.unwrap_or_default();
        let will_do = identity::is_intact(&logged) && step_token(environment).is_some();
        let run = identity::mend(logged.clone(), environment).or(will_do.then_some(logged));
        self.is_identified = run.is_some();
        run
    }

    pub fn has_message(&self) -> bool {
        self.has_message
    }

    pub fn is_identified(&self) -> bool {
        self.is_identified
    }

    /// `None` until the Worker has said that the job is over.
    pub fn result(&self) -> Option<JobResult> {
        self.result
            .map(|result| JobResult::try_from(result).unwrap_or_default())
    }

    pub fn declare_result(&mut self, result: JobResult) {
        self.result = Some(result.into());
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
        let is_hook = self.current_step.as_deref() == Some(COMPLETED_HOOK);
        named.uses = self.actions.of_step(environment).filter(|_| !is_hook);
        if let Some((name, number)) = self.background.get_mut(&id) {
            self.steps_numbered += u32::from(number.is_none());
            (named.name, named.number) = (
                name.clone().into_bytes(),
                *number.get_or_insert(self.steps_numbered),
            );
            named.set_source(StepNameSource::Runner);
            return named;
        }
        let listed = self
            .step_names
            .iter()
            .find(|(listed_id, _)| *listed_id == id);
        // One logged name serves one step.
        let logged = self.current_step.as_ref().filter(|_| {
            self.current_start
                .as_ref()
                .is_none_or(|(_, first)| *first == id)
        });
        let (name, source) = match (logged, listed) {
            // The log was joined late, or part of it was lost.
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
            .current_start
            .as_ref()
            .filter(|_| source == StepNameSource::Runner)
            .map(|(number, _)| *number);
        named.number = shared.unwrap_or_else(|| {
            self.steps_numbered += 1;
            self.steps_numbered
        });
        if source == StepNameSource::Runner {
            self.current_start = Some((named.number, id));
        }
        named
    }
}

fn is_stage_of(logged: &str, listed: &str) -> bool {
    logged == COMPLETED_HOOK
        || ["", "Pre ", "Post "].iter().any(|stage| {
            let first_line = listed.lines().next().unwrap_or_default();
            logged
                .strip_prefix(stage)
                .is_some_and(|name| name == first_line)
        })
}

#[cfg(test)]
mod tests {
    use super::{super::runner::VARIABLES, *};

    fn worker_at(step: &str) -> Worker {
        let mut worker = Worker {
            step_names: vec![("serve".into(), "Serve".into())],
            ..Worker::default()
        };
        worker.wrote(b"[2026-01-01 00:00:00Z INFO StepsRunner] ", false);
        worker.wrote(
            format!("Processing step: DisplayName='{step}'\n").as_bytes(),
            false,
        );
        worker
    }

    fn start(worker: &mut Worker, variables: &str, is_whole: bool) -> String {
        let step = worker.name_step(
            1,
            &Environment::filter(VARIABLES, variables.replace(' ', "\0").as_bytes(), is_whole),
        );
        format!(
            "{} {} {:?} {}",
            step.number,
            String::from_utf8_lossy(&step.name),
            step.source(),
            step.scaffolding
        )
    }

    #[test]
    fn background_steps_do_not_take_the_name_that_was_logged_last() {
        let mut worker = worker_at("Run make");
        let mut begin = |id| {
            start(
                &mut worker,
                &format!("GITHUB_OUTPUT=x GITHUB_ACTION={id}"),
                true,
            )
        };
        assert_eq!(begin("serve"), "1 Serve JobMessage false");
        assert_eq!(begin("__run"), "2 Run make Runner false");
        assert_eq!(begin("__run_2"), "3 __run_2 StepId false");
    }

    #[test]
    fn background_steps_have_their_own_names_whenever_they_start() {
        let mut worker = Worker::default();
        let log = |worker: &mut Worker, source: &str, line: &str| {
            worker.wrote(
                format!("[2026-01-01 00:00:00Z INFO {source}] {line}\n").as_bytes(),
                false,
            );
        };
        let (steps, background) = ("StepsRunner", "BackgroundStepCoordinator");
        for (name, id) in [("Run npm start", "__run"), ("Serve 8080", "api")] {
            log(
                &mut worker,
                steps,
                &format!("Processing step: DisplayName='{name}'"),
            );
            log(
                &mut worker,
                background,
                &format!("Background step '{id}' waiting for slot."),
            );
        }
        log(&mut worker, steps, "Processing step: DisplayName='Test'");
        let begin = |worker: &mut Worker, id| {
            start(worker, &format!("GITHUB_OUTPUT=x GITHUB_ACTION={id}"), true)
        };
        assert_eq!(begin(&mut worker, "api"), "1 Serve 8080 Runner false");
        assert_eq!(begin(&mut worker, "__run_2"), "2 Test Runner false");
        assert_eq!(begin(&mut worker, "__run"), "3 Run npm start Runner false");
        assert_eq!(begin(&mut worker, "api"), "1 Serve 8080 Runner false");

        log(
            &mut worker,
            background,
            "Background step 'api' completed with result: Succeeded",
        );
        log(
            &mut worker,
            steps,
            "Processing step: DisplayName='Post Serve 8080'",
        );
        assert_eq!(begin(&mut worker, "api"), "4 Post Serve 8080 Runner false");
    }

    #[test]
    fn only_a_whole_environment_can_mark_the_runners_own_helper() {
        assert_eq!(
            start(&mut worker_at("Build"), "", true),
            "0  Unspecified true"
        );
        assert_eq!(
            start(&mut worker_at("Build"), "", false),
            "1 Build Runner false"
        );
    }
}
