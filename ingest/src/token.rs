//! Who may submit.

use std::str::FromStr;

use http::{HeaderMap, header::AUTHORIZATION};
use runprint_model::{
    grant::DEFAULT_TOKEN_NAME,
    secret::{self, Digest, InvalidSecret},
    token::Role,
    v1::Grant,
};
use runprint_store::tokens::Keyring;
use tonic::Status;

use crate::{oidc::Oidc, refusal::refuse};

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
    /// The holders of the file's token, of an agent's token in the store, or of a job's from GitHub.
    Holders {
        file: Option<AgentToken>,
        stored: Option<Keyring>,
        oidc: Option<Box<Oidc>>,
    },
}

/// Whoever was let in, with what their token is limited to.
#[derive(Clone, Default)]
pub(crate) struct Holder {
    pub grant: Option<Grant>,
    /// Patterns for the names that they may report under.
    pub agents: Vec<String>,
}

impl Holder {
    pub fn name(&self) -> &str {
        let grant = self.grant.as_ref();
        grant.map_or(DEFAULT_TOKEN_NAME, |grant| &grant.token_name)
    }
}

impl Agents {
    pub(crate) async fn admit(&self, headers: &HeaderMap) -> Result<Holder, Status> {
        let Self::Holders { file, stored, oidc } = self else {
            return Ok(Holder::default());
        };
        let stranger = || {
            let message = "the agent's token is missing, unknown or revoked";
            refuse("unauthenticated", Status::unauthenticated(message))
        };
        let header = headers.get(AUTHORIZATION);
        let bearer = header.and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
        if let Some((oidc, token)) = oidc.as_ref().zip(bearer)
            && let Some(grant) = oidc.admit(token).await
        {
            return Ok(Holder {
                grant: Some(grant?),
                agents: vec![runprint_model::artifact::AGENT.to_owned()],
            });
        }
        let digest = header.and_then(|header| secret::bearer(header.as_bytes()));
        let digest = digest.ok_or_else(stranger)?;
        if file.as_ref().is_some_and(|file| file.0.contains(&digest)) {
            return Ok(Holder::default());
        }
        match stored.as_ref().ok_or_else(stranger)?.find(digest).await {
            Ok(Some(token)) if token.role == Role::Agent => Ok(Holder {
                grant: Some(token.grant()),
                agents: token.scope.agents.clone(),
            }),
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
