//! Why the store did not do what it was asked.

/// Below the plain end of a pattern such as `edge-*.example.org`, or of one package's versions.
pub(crate) const MAX_KEYS: usize = 5000;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("database: {0}")]
    Database(#[from] sqlx::Error),
    #[error("migration: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("a stored message cannot be decoded: {0}")]
    Decode(#[from] prost::DecodeError),
    #[error("a stored id is invalid: {0}")]
    Id(#[from] runprint_model::InvalidId),
    #[error("another profiler has taken over partition {0}, or one of its jobs")]
    Fenced(u32),
    #[error("another commenter has taken over the task")]
    TaskTakenOver,
    #[error(
        "more than {MAX_KEYS} {0} lie below the pattern: search the whole domain, as *.example.org, \
         or name one package"
    )]
    TooManyKeys(&'static str),
}
