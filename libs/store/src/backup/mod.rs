//! A copy of a store that may be in use, and putting such a copy in the store's place.

mod common;
mod postgres;
mod sqlite;

use std::{io, path::Path};

pub use self::common::BackupError;
use crate::database_url::DatabaseUrl;

/// Writes a new file that only its owner can read, and gives it its name once it is whole. The
/// store is neither created nor migrated, so a new release can take the backup before its upgrade.
pub async fn back_up(store: &DatabaseUrl, copy: &Path) -> Result<(), BackupError> {
    if copy.try_exists()? {
        return Err(io::Error::other("it exists already").into());
    }
    let draft = common::draft_beside(copy)?;
    match store.file() {
        Some(file) => sqlite::copy(file, draft.path()).await?,
        None => postgres::dump(store, draft.path()).await?,
    }
    draft.as_file().sync_all()?;
    draft.persist_noclobber(copy).map_err(io::Error::from)?;
    Ok(common::sync_folder_of(copy)?)
}

/// Replaces the store with the copy, but keeps its tokens, revocations and purges. After an error
/// or an interruption, the store is as it was or wholly restored.
pub async fn restore(store: &DatabaseUrl, copy: &Path) -> Result<(), BackupError> {
    match store.file() {
        Some(file) => sqlite::restore(file, copy).await,
        None => postgres::restore(store, copy).await,
    }
}
