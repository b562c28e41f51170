//! The schema's versions.

mod rewrite;
#[cfg(test)]
mod tests;

use std::time::Duration;

use sqlx::{
    AssertSqlSafe, Executor, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use crate::{Store, StoreError, database_url::Dialect};

/// Its version, and its SQL from the file of that name.
macro_rules! migration {
    ($version:literal, $name:literal) => {
        (
            $version,
            $name,
            include_str!(concat!(
                "../migrations/",
                stringify!($version),
                "_",
                $name,
                ".sql"
            )),
        )
    };
}

/// In PostgreSQL's spelling. A released migration never changes, not even a comment,
/// since its checksum is stored. The release before it must still run on the result.
#[expect(clippy::zero_prefixed_literal, reason = "as in the files' names")]
const MIGRATIONS: &[(i64, &str, &str)] = &[
    migration!(0001, "jobs"),
    migration!(0002, "reviews"),
    migration!(0003, "tokens"),
    migration!(0004, "retention"),
    migration!(0005, "search"),
    migration!(0006, "pages"),
    migration!(0007, "walkthroughs"),
    migration!(0008, "parked_records"),
    migration!(0009, "rules"),
    migration!(0010, "coverage"),
    migration!(0011, "rechecks"),
    migration!(0012, "accesses"),
    migration!(0013, "inventory"),
    migration!(0014, "alerts"),
];

const WAL_ATTEMPTS: u32 = 100;

impl Store {
    /// The newest migration that the database has, which may be a later release's.
    pub async fn schema_version(&self) -> Result<i64, StoreError> {
        let query = sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations");
        Ok(query.fetch_one(&self.pool).await?)
    }

    pub(crate) async fn migrate(&self) -> Result<(), StoreError> {
        self.migrate_through(MIGRATIONS).await?;
        self.rewrite().await
    }

    async fn migrate_through(&self, known: &[(i64, &'static str, &str)]) -> Result<(), StoreError> {
        let migrations = known.iter().map(|(version, description, sql)| {
            let sql = AssertSqlSafe(translate(sql, self.dialect)).into_sql_str();
            Migration::new(
                *version,
                (*description).into(),
                MigrationType::Simple,
                sql,
                false,
            )
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        // During a rolling upgrade, old replicas start on the new schema.
        migrator.set_ignore_missing(true);
        match self.dialect {
            // The migrator holds an advisory lock.
            Dialect::Postgres => migrator.run(&self.pool).await?,
            // Here it has no lock of its own.
            Dialect::Sqlite => {
                self.enable_write_ahead_log().await?;
                let mut transaction = self.begin().await?;
                // `run` on a transaction would make this future unfit for spawning.
                migrator.run_direct(None, &mut *transaction, false).await?;
                transaction.commit().await?;
            }
        }
        Ok(())
    }

    /// SQLite does not wait for its turn when several connections switch a new file at once.
    async fn enable_write_ahead_log(&self) -> Result<(), StoreError> {
        let switch = || self.pool.execute("PRAGMA journal_mode = WAL");
        for _ in 1..WAL_ATTEMPTS {
            if switch().await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        switch().await?;
        Ok(())
    }
}

/// The names of all that the migrations make of this kind, such as `TABLE`.
pub(crate) fn created(kind: &str) -> Vec<&'static str> {
    let start = format!("CREATE {kind} ");
    let lines = MIGRATIONS.iter().flat_map(|(.., sql)| sql.lines());
    let names = lines.filter_map(|line| line.strip_prefix(&start)?.split([' ', '(']).next());
    names.collect()
}

/// What has no common spelling, such as a trigger, stands last, under these two headings.
fn translate(sql: &str, dialect: Dialect) -> String {
    let (both, apart) = sql.split_once("-- PostgreSQL only\n").unwrap_or((sql, ""));
    let (postgres, sqlite) = apart.split_once("-- SQLite only\n").unwrap_or((apart, ""));
    match dialect {
        Dialect::Postgres => [both, postgres].concat(),
        Dialect::Sqlite => [both, sqlite]
            .concat()
            .replace(" COLLATE \"C\"", "")
            .replace("BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT")
            .replace("BYTEA", "BLOB"),
    }
}
