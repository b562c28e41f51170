//! A search's criteria as conditions on trails.

use runprint_model::{
    pattern::Pattern,
    search::{AccessPattern, Criteria, DestinationPattern, PackagePattern},
    v1::ActivityKind,
};
use sqlx::{AnyConnection, Row};

use super::{
    Repositories,
    sql::{Conditions, LookedUp, Statement},
};
use crate::{StoreError, error::MAX_KEYS};

/// What the sightings of the trail `t` are filed under.
pub(super) const FILED: &str = "COALESCE(t.kit, t.id)";

impl Statement {
    /// One that may test trails against these criteria.
    pub async fn matching(
        connection: &mut AnyConnection,
        repositories: &Repositories,
        criteria: Option<&Criteria>,
    ) -> Result<Self, StoreError> {
        let (mut keys, mut matching) = (LookedUp::default(), Self::default());
        let patterns = criteria.iter().flat_map(|it| &it.destinations);
        for pattern in patterns.filter(|it| it.is_within_keys()) {
            let mut statement = Self::default();
            let sql = format!(
                "SELECT DISTINCT destination FROM trails t WHERE {} AND {}",
                statement.repositories("t", repositories),
                statement.within("t.destination", pattern.keys())
            );
            let mut hosts = statement.texts(connection, &sql, "hosts").await?;
            hosts.retain(|key| pattern.takes_key(key));
            keys.hosts.push(hosts);
        }
        if keys.hosts.iter().map(Vec::len).sum::<usize>() > MAX_KEYS {
            return Err(StoreError::TooManyKeys("hosts"));
        }
        let package = criteria.and_then(|it| it.package.as_ref());
        if let Some(package) = package.filter(|it| it.has_version()) {
            keys.versions = Some(versions(connection, package).await?);
        }
        matching.keys = keys;
        Ok(matching)
    }

    async fn texts(
        self,
        connection: &mut AnyConnection,
        sql: &str,
        noun: &'static str,
    ) -> Result<Vec<String>, StoreError> {
        let rows = self
            .fetch(connection, format!("{sql} LIMIT {MAX_KEYS} + 1"))
            .await?;
        if rows.len() > MAX_KEYS {
            return Err(StoreError::TooManyKeys(noun));
        }
        Ok(rows
            .iter()
            .map(|row| row.try_get(0))
            .collect::<Result<_, _>>()?)
    }

    /// On the trail `t`.
    pub fn trails(&mut self, repositories: &Repositories, criteria: &Criteria) -> Conditions {
        let mut conditions = vec![self.repositories("t", repositories)];
        let pathless = criteria
            .access
            .as_ref()
            .and_then(AccessPattern::pathless_key);
        let mut patterns = criteria.destinations.iter();
        if !patterns.any(|it| matches!(it.pattern, Pattern::Addresses(_))) {
            conditions.push(format!("t.by_address = {}", u8::from(pathless.is_some())));
        }
        if let Some(access) = &criteria.access {
            let within = self.within("t.destination", access.keys());
            conditions.push(format!(
                "({within} OR {})",
                self.one_of("t.destination", pathless)
            ));
        }
        if !criteria.destinations.is_empty() {
            let each = criteria.destinations.iter().map(|it| self.destination(it));
            conditions.push(format!("({})", each.collect::<Vec<_>>().join(" OR ")));
        }
        if let Some(program) = &criteria.program {
            conditions.push(self.within("t.program", program.keys()));
        }
        if let Some(package) = &criteria.package {
            conditions.push(self.within("t.package", package.keys()));
            if let Some(ecosystem) = package.ecosystem_key() {
                conditions.push(self.one_of("t.ecosystem", [ecosystem.to_owned()]));
            }
        }
        if let Some(versions) = self.keys.versions.take() {
            conditions.push(self.one_of("t.version", versions));
        }
        if !criteria.kinds.is_empty() {
            let kinds = criteria.kinds.iter().map(|kind| *kind as i64);
            conditions.push(self.one_of("t.kind", kinds));
        }
        if let Some(since_ms) = criteria.first_seen_since_ms {
            conditions.extend(self.first_seen(repositories, criteria, since_ms));
        }
        conditions
    }

    fn destination(&mut self, pattern: &DestinationPattern) -> String {
        let named = if pattern.is_within_keys() {
            let hosts = self.keys.hosts.remove(0);
            self.one_of("t.destination", hosts)
        } else {
            self.within("t.destination", pattern.keys())
        };
        let Some(port) = pattern.port else {
            return named;
        };
        let among = self.bind(format!("%,{port},%"));
        format!("({named} AND (t.ports = '' OR t.ports LIKE {among}))")
    }

    /// That no job did anything with the same object before, whoever does it now.
    fn first_seen(
        &mut self,
        repositories: &Repositories,
        criteria: &Criteria,
        since_ms: i64,
    ) -> Conditions {
        let (since, among) = (self.bind(since_ms), self.repositories("o", repositories));
        let [executed, installed] =
            [ActivityKind::Executed, ActivityKind::Installed].map(|it| it as i32);
        let never_before = |same: &str| {
            format!(
                "(SELECT 1 FROM trails o WHERE {same} AND {among} AND (SELECT 1 FROM sightings b
                    WHERE b.trail = COALESCE(o.kit, o.id) AND b.ended_ms < {since} LIMIT 1) = 1
                 LIMIT 1) IS NULL"
            )
        };
        let mut conditions = vec![
            format!("t.added_ms >= {since}"),
            format!(
                "CASE WHEN t.destination <> '' THEN {} WHEN t.kind = {executed} THEN {} ELSE {} END",
                never_before("o.destination = t.destination"),
                never_before("o.by_address = 0 AND o.program = t.program"),
                never_before(
                    "o.by_address = 0 AND o.package = t.package AND o.version = t.version
                     AND o.ecosystem = t.ecosystem AND o.kind = t.kind"
                ),
            ),
        ];
        // Every week has thousands of these, which would bury the rest.
        if criteria.kinds.is_empty() && criteria.package.is_none() && criteria.program.is_none() {
            conditions.push(format!("t.kind NOT IN ({executed}, {installed})"));
        }
        conditions
    }
}

/// Those that are stored and that the pattern takes.
async fn versions(
    connection: &mut AnyConnection,
    package: &PackagePattern,
) -> Result<Vec<String>, StoreError> {
    let (mut statement, keys) = (Statement::default(), package.keys());
    let is_one_name = keys.first == keys.last;
    let own = format!(
        "FROM trails WHERE by_address = 0 AND {}",
        statement.within("package", keys)
    );
    // One probe for each version, however many jobs have it.
    let sql = if is_one_name {
        format!(
            "WITH RECURSIVE found (next) AS (SELECT MIN(version) {own}
                UNION ALL SELECT (SELECT MIN(version) {own} AND version > next)
                FROM found WHERE next IS NOT NULL)
             SELECT next FROM found WHERE next IS NOT NULL"
        )
    } else {
        format!("SELECT DISTINCT version {own}")
    };
    let mut versions = statement.texts(connection, &sql, "versions").await?;
    versions.retain(|key| package.takes_version(key));
    Ok(versions)
}
