//! Reads the Worker's diagnostic log write by write. It holds scripts and variables in
//! the clear, so only the few entries below ever leave this reader.

use runprint_model::{text, v1::JobResult};
use serde::{Deserialize, Serialize};

use super::{
    container_hooks::HookEntry,
    job_message::JobMessage,
    masked_json,
    used::{Fetch, Reference},
};
use crate::{kernel::abi::CHUNK_BYTES, wiped::Wiped};

const MAX_LINE_BYTES: usize = 4096;
/// A job message holds the whole webhook event.
const MAX_JOB_MESSAGE_BYTES: usize = 32 << 20;
const JOB_MESSAGE: &[u8] = b"Job message:";
const MANIFEST: &[u8] = b"Loaded action.yml file:";

#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    JobMessage(Box<JobMessage>),
    /// The display name of the step that is about to run.
    Step(String),
    /// The step that was named last, which has this id, is to run in the background.
    Backgrounded(String),
    BackgroundEnded(String),
    Finished(JobResult),
    Hook(HookEntry),
    /// The actions that a composite action uses.
    Uses(Vec<Reference>),
    Fetch(Fetch),
    Fetched,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Source {
    Worker,
    StepsRunner,
    BackgroundStepCoordinator,
    JobRunner,
    CompositeActionHandler,
    ContainerHookManager,
    ExecutionContext,
    ActionManager,
    ActionManifestManager,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LogReader {
    /// Who is writing, while it may be an entry that we want.
    source: Option<Source>,
    #[serde(skip)]
    text: Wiped,
    /// The last write was a full piece of a longer text.
    is_mid_text: bool,
}

impl LogReader {
    /// A header counts only at the start of a write, so that a job's text with a line
    /// break in it cannot forge an entry.
    pub fn read(&mut self, bytes: &[u8], continues_write: bool) -> Option<Entry> {
        let header = header(bytes)
            .filter(|(_, rest)| !continues_write && (!self.is_mid_text || rest.is_empty()));
        self.is_mid_text = bytes.len() >= CHUNK_BYTES;
        self.take(bytes, header)
    }

    /// A file has no write boundaries, and the job could have edited it.
    pub fn read_file(file: &[u8]) -> Vec<Entry> {
        let mut reader = Self::default();
        let lines = file.split_inclusive(|byte| *byte == b'\n');
        lines
            .filter_map(|line| reader.take(line, header(line)))
            // Their first lines alone would mislead.
            .filter(|entry| !matches!(entry, Entry::Hook(_)))
            .collect()
    }

    pub fn is_mid_entry(&self) -> bool {
        !self.text.is_empty()
    }

    fn take(&mut self, bytes: &[u8], header: Option<(Option<Source>, &[u8])>) -> Option<Entry> {
        let mut message = bytes;
        if let Some((source, rest)) = header {
            (self.source, self.text, message) = (source, Wiped::default(), rest);
        }
        let source = self.source?;
        self.text.append(message);
        let is_job_message = source == Source::Worker && self.text.starts_with(JOB_MESSAGE);
        let is_manifest =
            source == Source::ActionManifestManager && self.text.starts_with(MANIFEST);
        let (is_whole, limit) = if is_job_message || is_manifest {
            // Its last brace is masked if any secret has a line with only that.
            (
                self.text.ends_with(b"\n}\n") || self.text.ends_with(b"\n***\n"),
                MAX_JOB_MESSAGE_BYTES,
            )
        } else {
            (message.contains(&b'\n'), MAX_LINE_BYTES)
        };
        if !is_whole && self.text.len() < limit {
            return None;
        }
        self.source = None;
        let whole = std::mem::take(&mut self.text);
        if is_job_message {
            let message = JobMessage::parse(&whole[JOB_MESSAGE.len()..])?;
            return Some(Entry::JobMessage(Box::new(message)));
        }
        if is_manifest {
            let manifest = masked_json::parse(&whole[MANIFEST.len()..]);
            return Some(Entry::Uses(Reference::all_in(
                &manifest["execution"]["steps"],
            )));
        }
        if let Some(entry) = hook_entry(source, &whole) {
            return Some(Entry::Hook(entry));
        }
        let line = whole.split(|byte| *byte == b'\n').next()?;
        entry(source, &line[..line.len().min(MAX_LINE_BYTES)])
    }
}

/// Splits `[2026-01-01 00:00:00Z INFO Source] message`.
fn header(bytes: &[u8]) -> Option<(Option<Source>, &[u8])> {
    const SHAPE: &[u8] = b"[0000-00-00 00:00:00Z ";
    const LEVEL_BYTES: usize = "INFO ".len();
    let (stamp, rest) = bytes.split_at_checked(SHAPE.len())?;
    let fits =
        |(seen, wanted): (&u8, &u8)| seen == wanted || (*wanted == b'0' && seen.is_ascii_digit());
    if !stamp.iter().zip(SHAPE).all(fits) {
        return None;
    }
    let rest = rest.get(LEVEL_BYTES..)?;
    let end = rest.iter().position(|byte| *byte == b']')?;
    let source = match &rest[..end] {
        b"Worker" => Some(Source::Worker),
        b"StepsRunner" => Some(Source::StepsRunner),
        b"BackgroundStepCoordinator" => Some(Source::BackgroundStepCoordinator),
        b"JobRunner" => Some(Source::JobRunner),
        b"CompositeActionHandler" => Some(Source::CompositeActionHandler),
        b"ContainerHookManager" => Some(Source::ContainerHookManager),
        b"ExecutionContext" => Some(Source::ExecutionContext),
        b"ActionManager" => Some(Source::ActionManager),
        // Later runners have one for each of their two parsers.
        name if name.starts_with(b"ActionManifestManager") => Some(Source::ActionManifestManager),
        _ => None,
    };
    Some((source, rest[end + 1..].strip_prefix(b" ")?))
}

/// These go on past their first line.
fn hook_entry(source: Source, whole: &[u8]) -> Option<HookEntry> {
    let read = match source {
        Source::ExecutionContext => HookEntry::in_telemetry,
        Source::ContainerHookManager => HookEntry::in_response,
        Source::StepsRunner | Source::CompositeActionHandler => HookEntry::in_exception,
        _ => return None,
    };
    read(&String::from_utf8_lossy(whole))
}

fn entry(source: Source, line: &[u8]) -> Option<Entry> {
    match source {
        Source::StepsRunner => {
            // Quotes in a name are not escaped.
            let name = line.strip_prefix(b"Processing step: DisplayName='")?;
            Some(Entry::Step(text::from_job(
                name.strip_suffix(b"'").unwrap_or(name),
            )))
        }
        Source::BackgroundStepCoordinator => {
            let line = text::from_job(line.strip_prefix(b"Background step '")?);
            let (id, news) = line.split_once("' ")?;
            let has_ended = news.starts_with("completed with result");
            (news == "waiting for slot.")
                .then(|| Entry::Backgrounded(id.to_owned()))
                .or(has_ended.then(|| Entry::BackgroundEnded(id.to_owned())))
        }
        Source::JobRunner if line == b"Job is cancelled during initialize." => {
            Some(Entry::Finished(JobResult::Cancelled))
        }
        Source::JobRunner if line == b"Job initialize failed." => {
            Some(Entry::Finished(JobResult::Failed))
        }
        Source::JobRunner => {
            let result = line.strip_prefix(b"Job result after all job steps finish: ")?;
            Some(Entry::Finished(match result {
                b"Succeeded" | b"" => JobResult::Succeeded,
                b"Failed" => JobResult::Failed,
                b"Canceled" => JobResult::Cancelled,
                _ => JobResult::Unspecified,
            }))
        }
        // All that a job says if it fails before its set-up.
        Source::Worker => {
            (line == b"Job completed.").then_some(Entry::Finished(JobResult::Unspecified))
        }
        Source::ActionManager if line == b"Finished getting action repository." => {
            Some(Entry::Fetched)
        }
        Source::ActionManager => Fetch::in_line(&text::from_job(line)).map(Entry::Fetch),
        Source::CompositeActionHandler
        | Source::ActionManifestManager
        | Source::ContainerHookManager
        | Source::ExecutionContext => None,
    }
}
