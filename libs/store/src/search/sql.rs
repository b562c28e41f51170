//! Builds the statements whose conditions vary. Every value is bound, never spelled.

use std::collections::BTreeMap;

use runprint_model::{
    search::{KeyRange, text_key},
    v1::Standing,
};
use sqlx::{
    Any, AnyConnection, Arguments, AssertSqlSafe, Encode, Type,
    any::{AnyArguments, AnyRow},
};

use super::{Repositories, Scope};
use crate::StoreError;

/// Conditions that must all hold.
pub(crate) type Conditions = Vec<String>;

pub(crate) fn all(conditions: &Conditions) -> String {
    if conditions.is_empty() {
        return "1 = 1".to_owned();
    }
    conditions.join(" AND ")
}

pub(super) const LISTINGS: &str = "listings WHERE";

/// The longest duration among the rows. It bounds a walk along an index of their ends.
pub(super) fn longest(rows: &str) -> String {
    format!("COALESCE((SELECT MAX(duration_ms) FROM {rows} duration_ms > 0), 0)")
}

/// Whether GitHub has confirmed the listing `l`.
pub(super) fn is_confirmed() -> String {
    format!(
        "EXISTS (SELECT 1 FROM confirmations c WHERE c.profile_id = l.profile_id
            AND c.claimed = l.run AND c.standing = {})",
        Standing::Confirmed as i32
    )
}

/// The stored keys that patterns take, where those are no one range.
#[derive(Default)]
pub(super) struct LookedUp {
    /// A list for each such destination, in their order.
    pub hosts: Vec<Vec<String>>,
    pub versions: Option<Vec<String>>,
}

#[derive(Default)]
pub(crate) struct Statement {
    arguments: AnyArguments,
    pub(super) keys: LookedUp,
}

impl Statement {
    /// Returns the value's placeholder.
    pub fn bind<'t>(&mut self, value: impl Encode<'t, Any> + Type<Any>) -> String {
        let added = self.arguments.add(value);
        added.expect("numbers, text and bytes can be encoded");
        format!("${}", self.arguments.len())
    }

    /// It is planned anew each time: the best plan for a rare host is the worst for a common one.
    pub async fn fetch(
        self,
        connection: &mut AnyConnection,
        sql: String,
    ) -> Result<Vec<AnyRow>, StoreError> {
        let query = sqlx::query_with(AssertSqlSafe(sql), self.arguments).persistent(false);
        Ok(query.fetch_all(connection).await?)
    }

    pub fn one_of<'t, T>(&mut self, column: &str, values: impl IntoIterator<Item = T>) -> String
    where
        T: Encode<'t, Any> + Type<Any>,
    {
        let places: Vec<_> = values.into_iter().map(|value| self.bind(value)).collect();
        if places.is_empty() {
            return "1 = 0".to_owned();
        }
        format!("{column} IN ({})", places.join(", "))
    }

    pub fn within(&mut self, column: &str, KeyRange { first, last }: KeyRange) -> String {
        if first == last {
            return format!("{column} = {}", self.bind(first));
        }
        let (first, last) = (self.bind(first), self.bind(last));
        format!("{column} BETWEEN {first} AND {last}")
    }

    pub fn repositories(&mut self, table: &str, repositories: &Repositories) -> String {
        match repositories {
            Repositories::All => "1 = 1".to_owned(),
            Repositories::Named(names) => {
                let keys = names.iter().map(|name| text_key(name));
                self.one_of(&format!("{table}.repository_name"), keys)
            }
            Repositories::Ids(repos) => {
                let mut by_host = BTreeMap::<_, Vec<_>>::new();
                for repo in repos.iter().filter(|repo| !repo.host.is_empty()) {
                    let ids = by_host.entry(repo.host.clone()).or_default();
                    ids.push(repo.id.cast_signed());
                }
                let mut choices = vec!["1 = 0".to_owned()];
                for (host, ids) in by_host {
                    let ids = self.one_of(&format!("{table}.repository_id"), ids);
                    let host = self.bind(host);
                    choices.push(format!("({table}.github_host = {host} AND {ids})"));
                }
                format!("({})", choices.join(" OR "))
            }
        }
    }

    /// That a row of `table`, which took `duration`, overlaps the period.
    pub fn period(&mut self, table: &str, duration: &str, scope: &Scope) -> Conditions {
        let ended = format!("{table}.ended_ms");
        let since = scope.since_ms.map(|since| self.bind(since));
        let mut conditions = Vec::from_iter(since.map(|since| format!("{ended} >= {since}")));
        if let Some(until) = scope.until_ms.map(|until| self.bind(until)) {
            conditions.push(format!(
                "{ended} < {until} + {} AND ({ended} < {until} OR {ended} - {duration} < {until})",
                longest(LISTINGS)
            ));
        }
        conditions
    }

    /// On the sighting `s`.
    pub fn sightings(&mut self, scope: &Scope) -> Conditions {
        let duration = "(SELECT d.duration_ms FROM listings d WHERE d.landing = s.landing)";
        self.period("s", duration, scope)
    }

    /// On the listing `l`.
    pub fn listings(&mut self, scope: &Scope) -> Conditions {
        let mut conditions = self.period("l", "l.duration_ms", scope);
        conditions.push(self.repositories("l", &scope.repositories));
        conditions.extend(scope.confirmed_only.then(is_confirmed));
        conditions
    }
}
