//! Who is reading, and which repositories they may read.

use std::{future::ready, sync::Arc, time::Duration};

use http::{HeaderMap, header::AUTHORIZATION};
use runprint_model::{
    grant,
    secret::{self, Digest},
    token::{Role, Token},
};
use runprint_store::{
    Store,
    tokens::{Keyring, Unverifiable},
};
use tonic::Status;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Denied {
    #[error("a reader's token is needed")]
    NoToken,
    #[error("the token is unknown or revoked")]
    UnknownToken,
    #[error("an agent's token cannot read")]
    NotReader,
    #[error("{Unverifiable}")]
    Unavailable,
}

impl From<Denied> for Status {
    fn from(denied: Denied) -> Self {
        let message = denied.to_string();
        match denied {
            Denied::NoToken | Denied::UnknownToken => Self::unauthenticated(message),
            Denied::NotReader => Self::permission_denied(message),
            Denied::Unavailable => Self::unavailable(message),
        }
    }
}

/// A handle that is cheap to clone.
#[derive(Clone)]
pub struct Readers {
    keyring: Keyring,
    guests: Guests,
}

/// Who reads everything with no stored token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guests {
    Nobody,
    /// Whoever has this secret, which the host's operator can read and its jobs cannot.
    Operator(Digest),
    Anybody,
}

impl Readers {
    /// Needs a runtime.
    pub fn new(store: Store, guests: Guests) -> Self {
        Self {
            // Without the database there is nothing to read.
            keyring: Keyring::new(ready(store), Duration::ZERO),
            guests,
        }
    }

    /// A token that is sent is always checked, even where none is needed.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Reader, Denied> {
        let Some(header) = headers.get(AUTHORIZATION) else {
            let anonymous = (self.guests == Guests::Anybody).then_some(Reader(None));
            return anonymous.ok_or(Denied::NoToken);
        };
        let digest = secret::bearer(header.as_bytes()).ok_or(Denied::UnknownToken)?;
        if self.guests == Guests::Operator(digest) {
            return Ok(Reader(None));
        }
        admit(self.keyring.find(digest).await)
    }

    pub async fn with_token(&self, secret: &str) -> Result<Reader, Denied> {
        let digest = secret.parse().map_err(|_| Denied::UnknownToken)?;
        admit(self.keyring.find(digest).await)
    }

    /// For a session or a stream that a token began, and that its revocation must end. An id is
    /// no secret: take it from [`Reader::token_id`], never from a caller.
    pub async fn resume(&self, token_id: &str) -> Result<Reader, Denied> {
        admit(self.keyring.find_id(token_id).await)
    }
}

fn admit(found: Result<Option<Arc<Token>>, Unverifiable>) -> Result<Reader, Denied> {
    match found.map_err(|Unverifiable| Denied::Unavailable)? {
        Some(token) if token.role == Role::Reader => Ok(Reader(Some(token))),
        Some(_) => Err(Denied::NotReader),
        None => Err(Denied::UnknownToken),
    }
}

#[derive(Debug, Clone)]
pub struct Reader(Option<Arc<Token>>);

impl Reader {
    /// `repository` is `owner/name`. A profile with none is for those who read everything.
    pub fn may_read(&self, repository: &str) -> bool {
        grant::covers(self.repositories(), repository)
    }

    pub fn reads_everything(&self) -> bool {
        grant::covers_all(self.repositories())
    }

    /// Patterns in lower case, in which `*` stands for any text. An empty list covers all.
    pub fn repositories(&self) -> &[String] {
        let token = self.0.as_ref();
        token.map_or(&[], |token| &token.scope.repositories)
    }

    /// `None` for a guest.
    pub fn token_id(&self) -> Option<&str> {
        self.0.as_ref().map(|token| token.id.as_str())
    }
}
