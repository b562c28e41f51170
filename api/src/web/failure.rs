//! Why a request gets no page.

use axum::{
    Json,
    extract::rejection::QueryRejection,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use runprint_store::StoreError;
use tonic::Status;

use crate::work::GivenUp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// Also what a visitor may not see, so that a refusal reveals nothing.
    NotFound,
    BadRequest(String),
    SignInNeeded,
    Forbidden(String),
    /// The cause is in the log.
    Unavailable,
}

impl Failure {
    pub(super) fn describe(&self) -> (StatusCode, &'static str, &str) {
        match self {
            Self::NotFound => (
                StatusCode::NOT_FOUND,
                "Not found",
                "There is nothing at this address, or you may not see it.",
            ),
            Self::BadRequest(why) => (StatusCode::BAD_REQUEST, "That did not work", why),
            Self::SignInNeeded => (
                StatusCode::UNAUTHORIZED,
                "Sign in first",
                "This needs a sign-in or a valid token.",
            ),
            Self::Forbidden(why) => (StatusCode::FORBIDDEN, "Not allowed", why),
            Self::Unavailable => (
                StatusCode::SERVICE_UNAVAILABLE,
                "Try again shortly",
                "The database or GitHub did not answer in time.",
            ),
        }
    }

    pub(super) fn json(&self) -> Response {
        let (status, _, message) = self.describe();
        (status, Json(serde_json::json!({"error": message}))).into_response()
    }
}

/// The guard, which knows the visitor, gives it its body.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = self.describe().0.into_response();
        response.extensions_mut().insert(self);
        response
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        if let StoreError::TooManyKeys(_) = error {
            return Self::BadRequest(format!("Cannot search: {error}."));
        }
        tracing::error!(%error, "a page cannot use the store");
        Self::Unavailable
    }
}

impl From<runprint_github::Error> for Failure {
    fn from(error: runprint_github::Error) -> Self {
        tracing::warn!(%error, "a page cannot use GitHub");
        Self::Unavailable
    }
}

impl From<GivenUp> for Failure {
    fn from(_: GivenUp) -> Self {
        Self::Unavailable
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let message = failure.describe().2;
        match &failure {
            Failure::NotFound => Self::not_found(message),
            Failure::BadRequest(_) => Self::invalid_argument(message),
            Failure::SignInNeeded => Self::unauthenticated(message),
            Failure::Forbidden(_) => Self::permission_denied(message),
            Failure::Unavailable => Self::unavailable(message),
        }
    }
}

impl From<QueryRejection> for Failure {
    fn from(refusal: QueryRejection) -> Self {
        Self::BadRequest(refusal.body_text())
    }
}
