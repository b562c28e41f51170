//! Each migration meets the rows of all before it, and several replicas at once.
//!
//! `migrations/samples/` has rows for each migration's tables, in a file of the same number.

use std::{collections::BTreeMap, fs};

use futures::future::try_join_all;
use runprint_model::ProfileId;
use runprint_rig::{net, postgres::Postgres};
use sha2::{Digest, Sha256};
use sqlx::{AnyPool, raw_sql};

use super::*;
use crate::{Commit, DatabaseUrl, ExpiryCursor, RepoId, SavedJob};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/samples");
const SAMPLE_JOB: &str = "325abfa8-e606-8ec9-8217-19a6aace5b48";

async fn unmigrated(url: &DatabaseUrl) -> Result<Store, sqlx::Error> {
    sqlx::any::install_default_drivers();
    let (pool, dialect) = (AnyPool::connect(url.with_secrets()).await?, url.dialect());
    Ok(Store { pool, dialect })
}

/// Samples spell bytes as SQLite does.
async fn add_samples(store: &Store, version: i64) {
    let Ok(mut sql) = fs::read_to_string(format!("{SAMPLES}/{version:04}.sql")) else {
        return;
    };
    if store.dialect == Dialect::Postgres {
        sql = sql.replace("X'", r"'\x");
    }
    let added = raw_sql(AssertSqlSafe(sql)).execute(&store.pool).await;
    added.unwrap_or_else(|error| panic!("the samples of migration {version}: {error}"));
}

async fn rows_by_table(store: &Store) -> BTreeMap<String, i64> {
    let tables = sqlx::query_scalar(match store.dialect {
        Dialect::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'table'",
        Dialect::Postgres => "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'",
    });
    let tables: Vec<String> = tables.fetch_all(&store.pool).await.unwrap();
    let mut rows = BTreeMap::new();
    for table in tables {
        let count = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}")));
        rows.insert(table, count.fetch_one(&store.pool).await.unwrap());
    }
    rows
}

async fn rows_outlast_every_migration(url: DatabaseUrl) {
    let store = unmigrated(&url).await.unwrap();
    for (index, (version, ..)) in MIGRATIONS.iter().enumerate() {
        let before = rows_by_table(&store).await;
        // One of them is of the release before, as in a rolling upgrade.
        let replicas = [index + 1, index + 1, index.max(1), index + 1].map(async |known| {
            let replica = unmigrated(&url).await?;
            replica.migrate_through(&MIGRATIONS[..known]).await
        });
        try_join_all(replicas).await.unwrap();
        assert_eq!(store.schema_version().await.unwrap(), *version);
        let after = rows_by_table(&store).await;
        for (table, rows) in before {
            let left = after.get(&table).copied().unwrap_or(0);
            assert!(left >= rows, "migration {version} lost rows of {table}");
        }
        add_samples(&store, *version).await;
        for (table, rows) in rows_by_table(&store).await {
            assert!(
                rows > 0,
                "add a row of {table} to {SAMPLES}/{version:04}.sql"
            );
        }
    }
    the_first_releases_rows_are_read_and_expire(&Store::open(&url).await.unwrap()).await;
}

async fn the_first_releases_rows_are_read_and_expire(store: &Store) {
    let id: ProfileId = SAMPLE_JOB.parse().unwrap();
    let profile = store.reviewed_profile(id).await.unwrap().unwrap();
    assert_eq!((profile.revision, profile.run.unwrap().run_id), (2, 77));
    assert_eq!(store.outbox(9).await.unwrap()[0].job.id, id);
    let mut lease = store.claim_partition("embedded/sample", 0).await.unwrap();
    let saved = store.saved_job(&lease, id).await.unwrap();
    assert_eq!(saved, SavedJob::Checkpoint(vec![8, 1]));
    assert_eq!(lease.position.next_offset, 42);
    store
        .commit_partition(&mut lease, &Commit::default())
        .await
        .unwrap();
    let (host, head) = ("github.test".into(), "a".repeat(40).parse().unwrap());
    let review = store.review(&RepoId { host, id: 9 }, 7, &head).await;
    assert_eq!(review.unwrap().unwrap().pull_request, 7);

    // No table may stand in retention's way.
    let release = "DELETE FROM reviews; DELETE FROM branch_records";
    raw_sql(release).execute(&store.pool).await.unwrap();
    let mut cursor = ExpiryCursor::default();
    store.expire_jobs(i64::MAX, &mut cursor).await.unwrap();
    assert_eq!(store.job(id).await.unwrap(), None);
}

#[tokio::test]
async fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    rows_outlast_every_migration(DatabaseUrl::sqlite(&folder.path().join("store.db"))).await;
}

#[tokio::test]
async fn on_postgres() {
    net::isolate();
    let postgres = Postgres::start();
    rows_outlast_every_migration(postgres.url().parse().unwrap()).await;
}

/// A database that has one of them refuses a release in which it differs.
#[test]
fn released_migrations_are_as_they_were() {
    let digest = |index: usize| Sha256::digest(MIGRATIONS[index].2)[..4].to_vec();
    assert_eq!(
        [digest(0), digest(1)],
        [[0x8c, 0x73, 0x68, 0x66], [0x06, 0x64, 0x74, 0x88]]
    );
}
