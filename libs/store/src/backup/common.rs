//! What backups of both databases have in common.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::error::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("cannot read the store: {0}")]
    Open(sqlx::Error),
    #[error("it is no whole backup of a store: {0}")]
    Damaged(String),
    #[error("the store is in use: stop the services first")]
    InUse,
    #[error(
        "cannot read the purges and revocations of the present store: {0}. To restore without \
         them, move it away first"
    )]
    Unreadable(sqlx::Error),
    #[error("{0} failed: {1}")]
    Program(&'static str, String),
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<sqlx::Error> for BackupError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

/// What a restore keeps, from the tables with the prefix `present` to those with `restored`.
/// Sessions end, since some of the backup's have been signed out of. The store does the purges
/// when it is next opened.
pub fn carry_over(present: &str, restored: &str) -> String {
    format!(
        "DELETE FROM {restored}tokens
            WHERE revoked_ms = 0 AND digest IN (SELECT digest FROM {present}tokens);
        INSERT INTO {restored}tokens SELECT * FROM {present}tokens
            WHERE digest NOT IN (SELECT digest FROM {restored}tokens);
        INSERT INTO {restored}purged_profiles SELECT profile_id, 0 FROM {present}purged_profiles
            WHERE profile_id NOT IN (SELECT profile_id FROM {restored}purged_profiles);
        DELETE FROM {restored}sessions;"
    )
}

/// The backup's profilers were keeping up, and the restored store is behind.
pub const WITHDRAW_PROGRESS: &str = "UPDATE log_progress SET noted_ms = 0";

/// An absolute path, which SQLite cannot take for a URL.
fn folder_of(file: &Path) -> io::Result<PathBuf> {
    let mut folder = std::path::absolute(file)?;
    folder.pop();
    Ok(folder)
}

/// It is deleted when it is dropped.
pub fn draft_beside(file: &Path) -> io::Result<NamedTempFile> {
    let mut draft = tempfile::Builder::new();
    draft
        .prefix(".runprint-")
        .suffix(".partial")
        .tempfile_in(folder_of(file)?)
}

pub fn sync_folder_of(file: &Path) -> io::Result<()> {
    File::open(folder_of(file)?)?.sync_all()
}
