//! Identifiers, parsed once at the edge.

use std::str::FromStr;

use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::grant::DEFAULT_TOKEN_NAME;

/// Text that is not the kind of identifier that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{shown:?} is not {expected}")]
pub struct InvalidId {
    shown: String,
    expected: &'static str,
}

impl InvalidId {
    fn new(text: &str, expected: &'static str) -> Self {
        let shown = text.chars().take(80).collect();
        Self { shown, expected }
    }
}

/// The name under which an agent reports.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
pub struct AgentName(String);

impl AgentName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AgentName {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if (1..=253).contains(&text.len()) && text.bytes().all(allowed) {
            return Ok(Self(text.to_owned()));
        }
        let expected = "an agent name (1 to 253 letters, digits, '.', '_' or '-')";
        Err(InvalidId::new(text, expected))
    }
}

/// One run of one job's root process. A restarted agent derives the same id again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{:032x}", u128::from_be_bytes(*_0))]
pub struct JobId([u8; 16]);

impl JobId {
    pub fn derive(agent: &AgentName, boot_id: &str, pid: u32, start_ns: u64) -> Self {
        Self(digest(&[
            b"job",
            agent.0.as_bytes(),
            boot_id.as_bytes(),
            &pid.to_be_bytes(),
            &start_ns.to_be_bytes(),
        ]))
    }

    /// The id under which the job is kept when it comes with a token of this name. Tokens of
    /// one name share their jobs, and no other token can produce their ids.
    #[must_use]
    pub fn under_token(self, name: &str) -> Self {
        // The default name leaves ids as they are, so it must be kept from sending derived ones.
        const MARK: &[u8] = b"TOKN";
        let name = if name == DEFAULT_TOKEN_NAME { "" } else { name };
        if name.is_empty() && !self.0.starts_with(MARK) {
            return self;
        }
        let mut id = digest(&[b"token", name.as_bytes(), &self.0]);
        id[..MARK.len()].copy_from_slice(MARK);
        Self(id)
    }

    pub fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }
}

impl From<[u8; 16]> for JobId {
    fn from(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }
}

impl TryFrom<&[u8]> for JobId {
    type Error = InvalidId;

    fn try_from(bytes: &[u8]) -> Result<Self, InvalidId> {
        let invalid = |_| InvalidId::new(&String::from_utf8_lossy(bytes), "a 16-byte job id");
        bytes.try_into().map(Self).map_err(invalid)
    }
}

/// A profile's id, the same for all its revisions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
pub struct ProfileId(Uuid);

impl ProfileId {
    /// `agent` is the name that ingest stamped, so that an agent cannot take over
    /// another's profile by sending its job id.
    pub fn derive(agent: &AgentName, job: JobId) -> Self {
        Self(Uuid::new_v8(digest(&[
            b"profile",
            agent.0.as_bytes(),
            &job.0,
        ])))
    }

    /// For a profile from a file. No agent can make it.
    pub fn of_import(content: &[u8]) -> Self {
        Self(Uuid::new_v8(digest(&[b"import", content])))
    }
}

impl FromStr for ProfileId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let invalid = |_| InvalidId::new(text, "a profile id (a UUID)");
        Uuid::try_parse(text).map(Self).map_err(invalid)
    }
}

/// A full commit id, in lower case.
#[derive(
    Debug,
    Clone,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    derive_more::Display,
)]
#[serde(try_from = "String")]
pub struct CommitSha(String);

impl CommitSha {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first seven digits.
    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

/// Git's own spelling of "none", which no gate takes for a real head.
impl Default for CommitSha {
    fn default() -> Self {
        Self("0".repeat(40))
    }
}

impl FromStr for CommitSha {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        let expected = "a full commit id (40 or 64 hex digits)";
        Err(InvalidId::new(text, expected))
    }
}

impl TryFrom<String> for CommitSha {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        text.parse()
    }
}

/// Each part is prefixed with its length, so that no two lists hash alike.
fn digest(parts: &[&[u8]]) -> [u8; 16] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let full = hasher.finalize();
    std::array::from_fn(|index| full[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agent(name: &str) -> AgentName {
        name.parse().unwrap()
    }

    // Stored profiles and links in old comments depend on these values.
    #[test]
    fn derived_ids_are_stable() {
        let job = JobId::derive(&agent("vm-1"), "boot", 35, 1_000);
        assert_eq!(job.to_string(), "a5332858204e4b5fc99a4a84ead87198");
        assert_eq!(job.under_token(DEFAULT_TOKEN_NAME), job);
        assert_eq!(
            job.under_token("vms").to_string(),
            "544f4b4e0a623fd0074e5d22768cee13"
        );
        assert_eq!(
            ProfileId::derive(&agent("vm-1"), job).to_string(),
            "325abfa8-e606-8ec9-8217-19a6aace5b48"
        );
    }

    #[test]
    fn another_agent_gets_another_profile_for_the_same_job_id() {
        let job = JobId::from([7; 16]);
        assert_ne!(
            ProfileId::derive(&agent("a"), job),
            ProfileId::derive(&agent("b"), job)
        );
    }

    #[test]
    fn an_agent_name_cannot_hold_the_log_keys_separator() {
        assert!("a/b".parse::<AgentName>().is_err());
        assert!("".parse::<AgentName>().is_err());
    }

    #[test]
    fn a_commit_id_is_full_and_takes_any_case() {
        let sha: CommitSha = "AB".repeat(20).parse().unwrap();
        assert_eq!(sha.short(), "abababa");
        assert_eq!(
            "abababa".parse::<CommitSha>().unwrap_err().to_string(),
            "\"abababa\" is not a full commit id (40 or 64 hex digits)"
        );
    }
}
