//! Where the runner hands containers to a script, as in Kubernetes mode, only its log says what
//! the script was asked for. A job can mask any text there, so a call counts as one that started
//! a pod of its own unless the log shows that it did not.

use serde::{Deserialize, Serialize};

use super::runner::MASK;

pub(super) const FIRST_STEP: &str = "Initialize containers";
const FAILED_CALL: &str = "Caught exception from step: System.Exception: \
    Executing the custom container implementation failed";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookEntry {
    /// A step that called the script has ended.
    Called,
    /// A call started the job's container and services, or ran a step in it.
    UsedJobPod,
    CleanedUp,
}

impl HookEntry {
    /// From the JSON that is logged at the end of every step.
    pub(super) fn in_telemetry(entry: &str) -> Option<Self> {
        let is_masked = |line: &str| line.split(':').next().is_some_and(|key| key.contains(MASK));
        let may_have_called = if entry.starts_with("Publish step telemetry") {
            entry.contains("\n  \"containerHookData\":")
                || !entry.ends_with("}.\n")
                || entry.lines().any(is_masked)
        } else {
            entry.contains(MASK) && entry.trim_end().contains('\n')
        };
        may_have_called.then_some(Self::Called)
    }

    /// From the one line that a call's success always leaves.
    pub(super) fn in_response(line: &str) -> Option<Self> {
        let line = line.trim_end();
        let is_outcome = line.ends_with("' not found.") || line.ends_with("processed successfully");
        Self::of_command(line).filter(|_| is_outcome)
    }

    pub(super) fn in_exception(entry: &str) -> Option<Self> {
        Self::of_command(entry.strip_prefix(FAILED_CALL)?.lines().nth(1)?)
    }

    fn of_command(line: &str) -> Option<Self> {
        match line
            .split_once("' running command '")?
            .1
            .split('\'')
            .next()?
        {
            "PrepareJob" | "RunScriptStep" => Some(Self::UsedJobPod),
            "CleanupJob" => Some(Self::CleanedUp),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct HookCalls {
    ended: usize,
    without_own_pod: usize,
    pub in_job_pod: usize,
    /// The runner has at least begun to ask for the job's container.
    pub has_asked_for_job_pod: bool,
}

impl HookCalls {
    pub(super) fn note(&mut self, entry: HookEntry) {
        match entry {
            HookEntry::Called => self.ended += 1,
            HookEntry::UsedJobPod | HookEntry::CleanedUp => self.without_own_pod += 1,
        }
        self.in_job_pod += usize::from(entry == HookEntry::UsedJobPod);
    }

    /// The calls so far that ran a Docker action, or may have.
    pub fn with_own_pod(self) -> usize {
        self.ended.saturating_sub(self.without_own_pod)
    }

    /// False at a job's end if this runner does not log its calls as we expect.
    pub fn add_up(self) -> bool {
        self.ended >= self.without_own_pod
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masking_cannot_hide_a_call() {
        let plain = "Publish step telemetry for current step {\n  \"action\": \"***\",\n  \"type\": \"run\"\n}.\n";
        assert_eq!(HookEntry::in_telemetry(plain), None);
        assert_eq!(HookEntry::in_telemetry("Write *** payload\n"), None);
        let called = plain.replace("\n}", ",\n  \"containerHookData\": \"{}\"\n}");
        assert_eq!(HookEntry::in_telemetry(&called), Some(HookEntry::Called));
        for secret in ["Publish", "telemetry", "Hook", "\"", ":", " ", "}"] {
            let masked = called.replace(secret, MASK);
            let entry = HookEntry::in_telemetry(&masked);
            assert_eq!(entry, Some(HookEntry::Called), "{masked}");
        }
    }

    #[test]
    fn only_the_runners_own_words_name_a_command() {
        let call = |command| format!("hook script at '/k8s/index.js' running command '{command}'");
        let response = |command, end| HookEntry::in_response(&format!("{} {end}\n", call(command)));
        let done = "was processed successfully";
        assert_eq!(response("PrepareJob", done), Some(HookEntry::UsedJobPod));
        assert_eq!(response("CleanupJob", done), Some(HookEntry::CleanedUp));
        assert_eq!(response("RunContainerStep", done), None);
        assert_eq!(response("PrepareJob", "was deleted successfully"), None);

        let thrown =
            |start| HookEntry::in_exception(&format!("{start}\n{}", call("RunScriptStep")));
        assert_eq!(thrown(FAILED_CALL), Some(HookEntry::UsedJobPod));
        assert_eq!(thrown("Processing step: DisplayName='"), None);
    }
}
