use jiff::Timestamp;

/// A request that did not succeed. `request` is its method and path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("GitHub's rate limit is in force until {until}")]
    RateLimited { until: Timestamp },
    #[error("{request}: GitHub answered {status}: {message}")]
    Refused {
        request: String,
        status: u16,
        message: String,
    },
    /// The request may have taken effect.
    #[error("{request}: no answer from GitHub: {cause}")]
    Unavailable { request: String, cause: String },
    /// The request may have taken effect.
    #[error("{request}: GitHub's answer cannot be used: {cause}")]
    Unreadable { request: String, cause: String },
    #[error("it is no file of at most 1 MB")]
    NotSmallFile,
    #[error("the GitHub App is not installed on {repository}")]
    NotInstalled { repository: String },
}

impl Error {
    pub fn is_not_found(&self) -> bool {
        matches!(
            self,
            Self::Refused {
                status: 404 | 410,
                ..
            }
        )
    }

    pub fn may_have_taken_effect(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Unreadable { .. })
    }
}

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// The error with its causes, which the HTTP library's own message leaves out.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    causes.join(": ")
}
