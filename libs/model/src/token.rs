//! What a token is good for, and the rules for making one.

use std::{fmt, str::FromStr};

use crate::{secret::Digest, v1::Grant};

const ID_PREFIX: &str = "id-";
/// The patterns travel with every batch.
const MAX_SCOPE_BYTES: usize = 8192;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error(
        "a token's name is 1 to 64 lower-case letters, digits, '.', '_' or '-', \
         and does not start with \"{ID_PREFIX}\""
    )]
    Name,
    #[error("the pattern {pattern:?} is not {expected}, with * for any text")]
    Pattern {
        pattern: String,
        expected: &'static str,
    },
    #[error("a token's patterns hold at most {MAX_SCOPE_BYTES} bytes together")]
    ScopeSize,
    #[error("a reader's token is limited by repository alone")]
    ReaderScope,
    #[error("a token named {0} exists: choose another name, or rotate it to share its jobs")]
    NameTaken(String),
    #[error("{name} is the name of a token with the role {role}")]
    OtherRole { name: String, role: Role },
    #[error("that secret is already the token {0}")]
    SecretTaken(String),
    #[error("that secret was revoked, and cannot be used again")]
    SecretRevoked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Submits batches, and reads nothing.
    Agent,
    /// Reads, and submits nothing.
    Reader,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Reader => "reader",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut roles = [Self::Agent, Self::Reader].into_iter();
        let role = roles.find(|role| role.as_str() == text);
        role.ok_or("expected \"agent\" or \"reader\"")
    }
}

/// Patterns for [`crate::grant::covers`]. An empty list covers everything.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TokenScope {
    /// `owner/name`.
    pub repositories: Vec<String>,
    /// The runners' names at GitHub.
    pub runners: Vec<String>,
    /// The names under which agents report.
    pub agents: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    /// No secret, and of one token alone.
    pub id: String,
    pub name: String,
    pub role: Role,
    pub scope: TokenScope,
    pub created_ms: i64,
    pub revoked_ms: Option<i64>,
}

impl Token {
    pub fn grant(&self) -> Grant {
        Grant {
            token_name: self.name.clone(),
            repositories: self.scope.repositories.clone(),
            runners: self.scope.runners.clone(),
            ..Grant::default()
        }
    }
}

#[derive(Debug, Clone)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
    pub scope: TokenScope,
    /// It may join tokens of its name. A list of patterns that is empty is then the latest one's.
    pub rotate: bool,
}

impl NewToken {
    /// `related` are the tokens with this name or this secret, newest first.
    pub fn beside(
        self,
        related: &[(Digest, Token)],
        digest: Digest,
        now_ms: i64,
    ) -> Result<Token, TokenError> {
        let name_byte = |byte: u8| is_name_byte(byte) && !byte.is_ascii_uppercase();
        let is_name = (1..=64).contains(&self.name.len()) && self.name.bytes().all(name_byte);
        if !is_name || self.name.starts_with(ID_PREFIX) {
            return Err(TokenError::Name);
        }
        let same = related.iter().find(|(other, _)| *other == digest);
        let same = same.map(|(_, token)| token);
        let earlier = same.or(related.first().map(|(_, token)| token));
        match earlier {
            Some(token) if same.is_some() && token.revoked_ms.is_some() => {
                return Err(TokenError::SecretRevoked);
            }
            Some(token) if token.name != self.name => {
                return Err(TokenError::SecretTaken(token.name.clone()));
            }
            Some(token) if token.role != self.role => {
                let (name, role) = (self.name, token.role);
                return Err(TokenError::OtherRole { name, role });
            }
            Some(_) if same.is_none() && !self.rotate => {
                return Err(TokenError::NameTaken(self.name));
            }
            _ => {}
        }
        let inherited = earlier.map(|token| token.scope.clone());
        let scope = self.scope.or(inherited.unwrap_or_default());
        let new_id = || format!("{ID_PREFIX}{:016x}", rand::random::<u64>());
        Ok(Token {
            id: same.map_or_else(new_id, |token| token.id.clone()),
            name: self.name,
            role: self.role,
            scope: scope.checked(self.role)?,
            created_ms: same.map_or(now_ms, |token| token.created_ms),
            revoked_ms: None,
        })
    }
}

impl TokenScope {
    fn or(self, other: Self) -> Self {
        let pick = |own: Vec<String>, other| if own.is_empty() { other } else { own };
        Self {
            repositories: pick(self.repositories, other.repositories),
            runners: pick(self.runners, other.runners),
            agents: pick(self.agents, other.agents),
        }
    }

    fn checked(mut self, role: Role) -> Result<Self, TokenError> {
        if role == Role::Reader && !(self.runners.is_empty() && self.agents.is_empty()) {
            return Err(TokenError::ReaderScope);
        }
        let is_part = |part: &str| {
            !part.is_empty() && part.bytes().all(|byte| is_name_byte(byte) || byte == b'*')
        };
        let is_repository = |text: &str| match text.split_once('/') {
            Some((owner, name)) => is_part(owner) && is_part(name),
            None => text == "*",
        };
        let is_runner = |text: &str| {
            !text.is_empty() && !text.contains(|it: char| it.is_control() || it == '?')
        };
        let bytes = normalise(&mut self.repositories, is_repository, "OWNER/NAME")?
            + normalise(&mut self.runners, is_runner, "a runner's name")?
            + normalise(&mut self.agents, is_part, "an agent's name")?;
        if bytes > MAX_SCOPE_BYTES {
            return Err(TokenError::ScopeSize);
        }
        Ok(self)
    }
}

/// Returns the patterns' size.
fn normalise(
    patterns: &mut [String],
    is_valid: impl Fn(&str) -> bool,
    expected: &'static str,
) -> Result<usize, TokenError> {
    for pattern in &mut *patterns {
        *pattern = pattern.trim().to_ascii_lowercase();
        if !is_valid(pattern) {
            let pattern = pattern.chars().take(100).collect();
            return Err(TokenError::Pattern { pattern, expected });
        }
    }
    Ok(patterns.iter().map(String::len).sum())
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(&byte)
}
