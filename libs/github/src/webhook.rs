//! Signatures of webhooks, and what a delivery is about.
//!
//! Deliveries come late, twice or never, so nothing that they say of state is kept.

use ring::hmac;
use runprint_model::CommitSha;
use serde::Deserialize;

use crate::{error::ConfigError, types::Id};

/// The events that the App subscribes to.
pub const EVENTS: [&str; 4] = [
    "issue_comment",
    "pull_request",
    "workflow_job",
    "workflow_run",
];

/// An App that may write check runs gets these unasked.
const CHECK_EVENTS: [&str; 2] = ["check_run", "check_suite"];

#[derive(Clone)]
pub struct Secret(hmac::Key);

impl Secret {
    /// A line break at the end, as a file leaves it, is dropped.
    pub fn new(secret: &str) -> Result<Self, ConfigError> {
        match secret.trim_end_matches(['\r', '\n']) {
            "" => Err(ConfigError("the webhook secret is empty".to_owned())),
            secret => Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))),
        }
    }

    /// Whether `X-Hub-Signature-256` is right for the raw body, found in constant time.
    pub fn signed(&self, body: &[u8], signature: &[u8]) -> bool {
        let tag = signature.strip_prefix(b"sha256=").map(hex::decode);
        matches!(tag, Some(Ok(tag)) if hmac::verify(&self.0, body, &tag).is_ok())
    }
}

/// Something in a repository that may have changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trigger {
    pub repository_id: u64,
    pub subject: Subject,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    PullRequest(u64),
    /// A comment on this pull request was edited or deleted.
    Comment(u64),
    Run {
        id: u64,
        head: CommitSha,
    },
    /// Somebody pressed "Re-run" on the checks of this commit.
    Recheck(CommitSha),
}

#[derive(Debug, thiserror::Error)]
#[error("the payload is not that of a {event} event: {cause}")]
pub struct Malformed {
    event: &'static str,
    cause: String,
}

#[derive(Deserialize)]
struct Payload {
    action: String,
    repository: Id,
    pull_request: Option<Numbered>,
    issue: Option<Numbered>,
    workflow_run: Option<RunPart>,
    workflow_job: Option<JobPart>,
    #[serde(alias = "check_suite")]
    check_run: Option<RunPart>,
}

#[derive(Deserialize)]
struct Numbered {
    number: u64,
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct RunPart {
    id: u64,
    head_sha: CommitSha,
}

#[derive(Deserialize)]
struct JobPart {
    run_id: u64,
    head_sha: CommitSha,
}

/// What a delivery of `X-GitHub-Event` is about; `None` if it cannot matter.
pub fn read(event: &str, body: &[u8]) -> Result<Option<Trigger>, Malformed> {
    let Some(event) = EVENTS
        .into_iter()
        .chain(CHECK_EVENTS)
        .find(|known| *known == event)
    else {
        return Ok(None);
    };
    let malformed = |cause: String| Malformed { event, cause };
    let lacks = || malformed("it lacks its subject".to_owned());
    let payload: Payload = serde_json::from_slice(body).map_err(|e| malformed(e.to_string()))?;
    let subject = match event {
        "pull_request" => {
            let pull = payload.pull_request.ok_or_else(lacks)?;
            Some(Subject::PullRequest(pull.number))
        }
        "issue_comment" => {
            let issue = payload.issue.ok_or_else(lacks)?;
            let matters = issue.pull_request.is_some() && payload.action != "created";
            matters.then_some(Subject::Comment(issue.number))
        }
        "check_run" | "check_suite" => {
            let head = payload.check_run.ok_or_else(lacks)?.head_sha;
            (payload.action == "rerequested").then_some(Subject::Recheck(head))
        }
        "workflow_run" => {
            let RunPart { id, head_sha: head } = payload.workflow_run.ok_or_else(lacks)?;
            Some(Subject::Run { id, head })
        }
        _ => {
            let job = payload.workflow_job.ok_or_else(lacks)?;
            let (id, head) = (job.run_id, job.head_sha);
            // That a job is queued or started changes nothing that its run's event does not.
            (payload.action == "completed").then_some(Subject::Run { id, head })
        }
    };
    Ok(subject.map(|subject| Trigger {
        repository_id: payload.repository.id,
        subject,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_test_vector_is_accepted_and_nothing_near_it() {
        let secret = Secret::new("It's a Secret to Everybody\n").unwrap();
        let right = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        assert!(secret.signed(b"Hello, World!", right.as_bytes()));
        assert!(!secret.signed(b"Hello, World?", right.as_bytes()));
        for length in 0..right.len() {
            assert!(!secret.signed(b"Hello, World!", &right.as_bytes()[..length]));
        }
        assert!(Secret::new("\n").is_err());
    }

    #[test]
    fn a_payload_without_its_subject_is_malformed() {
        for event in EVENTS {
            assert!(read(event, br#"{"action":"x","repository":{"id":1}}"#).is_err());
            assert!(read(event, b"payload=%7B").is_err());
        }
        assert_eq!(read("ping", b"{}").unwrap(), None);
    }
}
