//! The secret that a fleet's agents share.

use std::str::FromStr;

use sha2::{Digest, Sha256};
use tonic::metadata::MetadataMap;

const MIN_LENGTH: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("an agent token is at least {MIN_LENGTH} printable ASCII characters, without spaces")]
pub struct InvalidToken;

/// Only its digest is kept and compared, so the time of a comparison says nothing of the token.
#[derive(Clone)]
pub struct AgentToken([u8; 32]);

impl AgentToken {
    pub(crate) fn is_in(&self, metadata: &MetadataMap) -> bool {
        let header = metadata.get("authorization");
        let sent = header.and_then(|value| value.to_str().ok()?.split_once(' '));
        sent.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && digest(token) == self.0
        })
    }
}

/// Space around it, such as a file's last newline, is no part of it.
impl FromStr for AgentToken {
    type Err = InvalidToken;

    fn from_str(text: &str) -> Result<Self, InvalidToken> {
        let token = text.trim();
        let valid = token.len() >= MIN_LENGTH && token.bytes().all(|byte| byte.is_ascii_graphic());
        valid.then(|| Self(digest(token))).ok_or(InvalidToken)
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
