//! Backups of a SQLite store, which are stores themselves.

use std::{
    fs, io,
    os::unix::fs::{MetadataExt, chown},
    path::Path,
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor, SqliteConnection,
    sqlite::SqliteConnectOptions,
};

use super::common::{BackupError, WITHDRAW_PROGRESS, carry_over, draft_beside, sync_folder_of};
use crate::{database_url::DatabaseUrl, store::Store};

/// The codes of SQLite's "database is locked" have this in their lowest byte.
const BUSY: u32 = 5;

async fn connect(file: &Path, patience: Duration) -> Result<SqliteConnection, sqlx::Error> {
    let options = SqliteConnectOptions::new().filename(std::path::absolute(file)?);
    let options = options.busy_timeout(patience).disable_statement_logging();
    options.connect().await
}

fn name(file: &Path) -> io::Result<&str> {
    let not_text = || io::Error::other("its path is not UTF-8");
    file.to_str().ok_or_else(not_text)
}

/// Into an empty file.
pub async fn copy(file: &Path, copy: &Path) -> Result<(), BackupError> {
    let connection = connect(file, Duration::from_secs(15)).await;
    let mut connection = connection.map_err(BackupError::Open)?;
    let vacuum = sqlx::query("VACUUM INTO $1").bind(name(copy)?);
    vacuum.execute(&mut connection).await?;
    Ok(connection.close().await?)
}

pub async fn restore(file: &Path, copy: &Path) -> Result<(), BackupError> {
    let new = draft_beside(file)?;
    let draft = new.path();
    io::copy(&mut fs::File::open(copy)?, &mut new.as_file())?;
    verify(draft)
        .await
        .map_err(|error| BackupError::Damaged(error.to_string()))?;
    let url = DatabaseUrl::sqlite(draft);
    Store::open(&url).await?.close().await?;

    let mut present = None;
    if file.try_exists()? {
        let connection = present.insert(lock(file).await?);
        let attach = sqlx::query("ATTACH $1 AS restored").bind(name(draft)?);
        attach.execute(&mut *connection).await?;
        let sql = format!("{} DETACH restored", carry_over("main.", "restored."));
        let carried = sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await;
        carried.map_err(BackupError::Unreadable)?;
    }
    let store = Store::open(&url).await?;
    store.pool.execute(WITHDRAW_PROGRESS).await?;
    store.close().await?;

    // Root restores for the services' user.
    let owner = fs::metadata(file).or_else(|_| fs::metadata(draft.with_file_name(".")))?;
    if new.as_file().metadata()?.uid() == 0 {
        chown(draft, Some(owner.uid()), Some(owner.gid()))?;
    }
    if let Some(connection) = present {
        connection.close().await?;
    }
    for suffix in ["-wal", "-shm"] {
        let mut stale = file.as_os_str().to_owned();
        stale.push(suffix);
        if fs::exists(&stale)? {
            fs::remove_file(stale)?;
        }
    }
    new.persist(file).map_err(io::Error::from)?.sync_all()?;
    Ok(sync_folder_of(file)?)
}

async fn verify(file: &Path) -> Result<(), sqlx::Error> {
    let mut connection = connect(file, Duration::ZERO).await?;
    let check = sqlx::query_scalar("PRAGMA integrity_check(1)");
    let finding: String = check.fetch_one(&mut connection).await?;
    let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size
        WHERE (SELECT COUNT(*) FROM _sqlx_migrations) > 0";
    let size: u64 = sqlx::query_scalar(sql).fetch_one(&mut connection).await?;
    connection.close().await?;
    match finding.as_str() {
        // SQLite reads the end of a page that is cut short as zeros.
        "ok" if fs::metadata(file)?.len() < size => Err(io::Error::other("it is cut short").into()),
        "ok" => Ok(()),
        _ => Err(io::Error::other(finding).into()),
    }
}

/// It fails while any other connection is open, and keeps new ones out.
async fn lock(file: &Path) -> Result<SqliteConnection, BackupError> {
    let locked = async {
        let mut connection = connect(file, Duration::ZERO).await?;
        let sql = "PRAGMA main.locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT";
        connection.execute(sql).await?;
        Ok::<_, sqlx::Error>(connection)
    };
    locked.await.map_err(|error| {
        let code = error
            .as_database_error()
            .and_then(|it| it.code()?.parse::<u32>().ok());
        match code.map(|code| code & 0xff) {
            Some(BUSY) => BackupError::InUse,
            _ => BackupError::Unreadable(error),
        }
    })
}
