//! A consistent copy of a SQLite store that may be in use.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use crate::database_url::{DatabaseUrl, Dialect};

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("PostgreSQL has its own tool for this: run `pg_dump --format=custom`")]
    Postgres,
    #[error("cannot read the store: {0}")]
    Open(sqlx::Error),
    #[error("cannot write the copy: {0}")]
    File(#[from] io::Error),
    #[error("cannot copy the store: {0}")]
    Copy(sqlx::Error),
}

/// Writes a new file that only its owner can read. The store is neither created nor migrated,
/// so a new release can take the backup that precedes its upgrade.
pub async fn back_up(store: &DatabaseUrl, copy: &Path) -> Result<(), BackupError> {
    if store.dialect() == Dialect::Postgres {
        return Err(BackupError::Postgres);
    }
    // Absolute, or SQLite could take it for a URL.
    let absolute = std::path::absolute(copy)?;
    let name = absolute.to_str();
    let name = name.ok_or_else(|| io::Error::other("its path is not UTF-8"))?;
    let options: SqliteConnectOptions = store.with_secrets().parse().map_err(BackupError::Open)?;
    let options = options.create_if_missing(false).disable_statement_logging();
    let mut connection = options.connect().await.map_err(BackupError::Open)?;

    let mut new = File::options();
    let file = new.write(true).create_new(true).mode(0o600).open(copy)?;
    let vacuum = sqlx::query("VACUUM INTO $1").bind(name);
    let outcome = match vacuum.execute(&mut connection).await {
        Ok(_) => file.sync_all().map_err(BackupError::File),
        Err(error) => Err(BackupError::Copy(error)),
    };
    let _ = connection.close().await;
    // Half a copy must not pass for a backup.
    outcome.inspect_err(|_| drop(fs::remove_file(copy)))
}
