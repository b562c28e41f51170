//! Who is reading, and which repositories they may read.

use std::{future::ready, sync::Arc, time::Duration};

use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use runprint_model::grant;
use runprint_store::{
    Store,
    tokens::{self, Keyring, Role, Token, Unverifiable},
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

impl Denied {
    pub fn http_status(self) -> StatusCode {
        match self {
            Self::NoToken | Self::UnknownToken => StatusCode::UNAUTHORIZED,
            Self::NotReader => StatusCode::FORBIDDEN,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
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
    allow_anonymous: bool,
}

impl Readers {
    /// With `allow_anonymous`, whoever sends no token reads everything. Needs a runtime.
    pub fn new(store: Store, allow_anonymous: bool) -> Self {
        Self {
            // Without the database there is nothing to read.
            keyring: Keyring::new(ready(store), Duration::ZERO),
            allow_anonymous,
        }
    }

    /// A token that is sent is always checked, even where none is needed.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Reader, Denied> {
        let Some(header) = headers.get(AUTHORIZATION) else {
            let anonymous = self.allow_anonymous.then_some(Reader(None));
            return anonymous.ok_or(Denied::NoToken);
        };
        let digest = tokens::bearer(header.as_bytes()).ok_or(Denied::UnknownToken)?;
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

    /// `None` for an anonymous reader.
    pub fn token_id(&self) -> Option<&str> {
        self.0.as_ref().map(|token| token.id.as_str())
    }
}
