//! Who may submit.

use std::{str::FromStr, sync::Arc};

use http::{HeaderMap, header::AUTHORIZATION};
use runprint_model::{
    grant::DEFAULT_TOKEN_NAME,
    secret::{self, Digest, InvalidSecret},
    token::{Role, Token},
};
use runprint_store::tokens::Keyring;
use tonic::Status;

use crate::refusal::refuse;

/// The secret in a file, which covers everything. During a rotation it has several, one a line.
#[derive(Clone)]
pub struct AgentToken(Vec<Digest>);

impl FromStr for AgentToken {
    type Err = InvalidSecret;

    fn from_str(text: &str) -> Result<Self, InvalidSecret> {
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let digests: Vec<_> = lines.map(str::parse).collect::<Result<_, _>>()?;
        if digests.is_empty() {
            return Err(InvalidSecret);
        }
        Ok(Self(digests))
    }
}

pub enum Agents {
    Anybody,
    /// The holders of the file's token, or of an agent's token in the store.
    Holders {
        file: Option<AgentToken>,
        stored: Option<Keyring>,
    },
}

/// Whoever was let in, with their token if it is a stored one.
#[derive(Clone)]
pub(crate) struct Holder(pub Option<Arc<Token>>);

impl Holder {
    pub fn name(&self) -> &str {
        let token = self.0.as_ref();
        token.map_or(DEFAULT_TOKEN_NAME, |token| &token.name)
    }
}

impl Agents {
    pub(crate) async fn admit(&self, headers: &HeaderMap) -> Result<Holder, Status> {
        let Self::Holders { file, stored } = self else {
            return Ok(Holder(None));
        };
        let stranger = || {
            let message = "the agent's token is missing, unknown or revoked";
            refuse("unauthenticated", Status::unauthenticated(message))
        };
        let header = headers.get(AUTHORIZATION);
        let digest = header.and_then(|header| secret::bearer(header.as_bytes()));
        let digest = digest.ok_or_else(stranger)?;
        if file.as_ref().is_some_and(|file| file.0.contains(&digest)) {
            return Ok(Holder(None));
        }
        match stored.as_ref().ok_or_else(stranger)?.find(digest).await {
            Ok(Some(token)) if token.role == Role::Agent => Ok(Holder(Some(token))),
            Ok(Some(_)) => {
                let message = "a reader's token cannot submit";
                Err(refuse("forbidden", Status::permission_denied(message)))
            }
            Ok(None) => Err(stranger()),
            Err(error) => Err(refuse(
                "tokens_unavailable",
                Status::unavailable(error.to_string()),
            )),
        }
    }
}
