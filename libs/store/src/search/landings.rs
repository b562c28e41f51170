//! Profiles in the order in which they landed, with none skipped.

use std::{ops::RangeInclusive, time::Duration};

use runprint_model::v1::ProfileSummary;
use sqlx::{Row, any::AnyRow};

use super::{
    Filter, Scope,
    sql::{Statement, all},
    summary,
};
use crate::{Store, StoreError, database_url::Dialect};

const WRITER_POLL: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, PartialEq)]
pub struct Landing {
    /// Each revision of each profile has a higher one than those before it.
    pub number: i64,
    pub profile: ProfileSummary,
}

impl Store {
    /// A number up to which no landing is still to come, and at least `known`, which was one.
    pub async fn settled_landing(&self, known: i64) -> Result<i64, StoreError> {
        let query = sqlx::query_scalar("SELECT COALESCE(MAX(landing), 0) FROM listings");
        let latest: i64 = query.fetch_one(&mut *self.snapshot().await?).await?;
        // PostgreSQL's writers can commit in another order than they took their numbers in.
        // Any that has a lower one holds its lock by now.
        if latest > known && self.dialect == Dialect::Postgres {
            let mut earlier = self.writers().await?;
            while !earlier.is_empty() {
                tokio::time::sleep(WRITER_POLL).await;
                let present = self.writers().await?;
                earlier.retain(|writer| present.contains(writer));
            }
        }
        Ok(latest.max(known))
    }

    async fn writers(&self) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT virtualtransaction FROM pg_locks
            WHERE relation = 'listings'::regclass AND mode = 'RowExclusiveLock'
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }

    /// The first `limit` with these numbers. A revision that has been replaced is left out.
    pub async fn landings(
        &self,
        scope: &Scope,
        filter: &Filter,
        numbers: RangeInclusive<i64>,
        limit: u32,
    ) -> Result<Vec<Landing>, StoreError> {
        let mut snapshot = self.snapshot().await?;
        let criteria = filter.matching.as_ref();
        let mut statement =
            Statement::matching(&mut snapshot, &scope.repositories, criteria).await?;
        let (first, last) = (
            statement.bind(*numbers.start()),
            statement.bind(*numbers.end()),
        );
        let among = format!("BETWEEN {first} AND {last}");
        let conditions = all(&statement.filtered(scope, filter, Some(&among)));
        let sql = format!(
            "{} FROM listings l WHERE {conditions} ORDER BY l.landing LIMIT {limit}",
            summary::SELECT
        );
        let rows = statement.fetch(&mut snapshot, sql).await?;
        let landing = |row: &AnyRow| {
            Ok(Landing {
                number: row.try_get("landing")?,
                profile: summary::from_row(row)?,
            })
        };
        rows.iter().map(landing).collect()
    }
}
