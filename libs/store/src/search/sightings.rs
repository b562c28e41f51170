//! The search. Its cost grows with the page, and not with how many profiles match.

use std::collections::{BTreeSet, HashMap};

use prost::Message;
use runprint_model::{
    destination::Destination,
    search::{Criteria, destination_key},
    time::from_milliseconds,
    v1::{Occurrence, Sighting},
};
use sqlx::{AnyConnection, Row, any::AnyRow};

use super::{
    Cursor, Page, Scope,
    sql::{Statement, all, is_confirmed},
    summary,
};
use crate::{Store, StoreError};

/// A sighting's profiles are counted up to here.
pub const MAX_COUNTED: u32 = 100;
const MAX_TRAILS: usize = 5000;

impl Store {
    /// Ordered by the key that matched, and then by repository.
    pub async fn search(
        &self,
        scope: &Scope,
        criteria: &Criteria,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<Sighting>, StoreError> {
        read(&mut *self.snapshot().await?, scope, criteria, after, limit).await
    }

    /// The first job that has each of the destinations, in their order. With too many trails among
    /// them, it knows of none.
    pub async fn first_seen(
        &self,
        scope: &Scope,
        destinations: &[&Destination],
    ) -> Result<Vec<Option<Occurrence>>, StoreError> {
        let keys: Vec<_> = destinations.iter().copied().map(destination_key).collect();
        let (mut snapshot, mut statement) = (self.snapshot().await?, Statement::default());
        let of_trail = statement.of_trail(scope);
        let first = |column| {
            format!(
                "(SELECT {column} FROM sightings s WHERE {of_trail} ORDER BY s.ended_ms, s.landing LIMIT 1)"
            )
        };
        let sql = format!(
            "SELECT t.destination, {} AS ended_ms, {} AS landing FROM trails t WHERE {} AND {}
             LIMIT {MAX_TRAILS} + 1",
            first("s.ended_ms"),
            first("s.landing"),
            statement.repositories("t", &scope.repositories),
            statement.one_of("t.destination", &keys)
        );
        let rows = statement.fetch(&mut snapshot, sql).await?;
        let mut firsts = HashMap::<&str, (i64, i64)>::new();
        for row in rows.iter().filter(|_| rows.len() <= MAX_TRAILS) {
            let time: Option<i64> = row.try_get("ended_ms")?;
            if let Some(seen) = time.zip(row.try_get("landing")?) {
                let first = firsts.entry(row.try_get("destination")?).or_insert(seen);
                *first = seen.min(*first);
            }
        }
        let landings = firsts.values().map(|(_, landing)| *landing).collect();
        let found = occurrences(&mut snapshot, landings).await?;
        let first = |key: &String| found.get(&firsts.get(key.as_str())?.1).cloned();
        Ok(keys.iter().map(first).collect())
    }
}

async fn read(
    snapshot: &mut AnyConnection,
    scope: &Scope,
    criteria: &Criteria,
    after: Option<&Cursor>,
    limit: u32,
) -> Result<Page<Sighting>, StoreError> {
    let mut statement = Statement::matching(snapshot, &scope.repositories, Some(criteria)).await?;
    let sql = statement.search(scope, criteria, after, u64::from(limit) + 1);
    let mut rows = statement.fetch(snapshot, sql).await?;
    let has_more = rows.len() > limit as usize;
    rows.truncate(limit as usize);
    rows.dedup_by_key(|copy| copy.try_get::<Vec<u8>, _>("id").ok());

    let mut landings = BTreeSet::new();
    for row in &rows {
        landings.extend([row.try_get::<i64, _>("earliest")?, row.try_get("latest")?]);
    }
    let occurrences = occurrences(snapshot, landings).await?;
    let sighting = |row: &AnyRow| {
        let count = u32::try_from(row.try_get::<i64, _>("profiles")?).unwrap_or(u32::MAX);
        Ok(Sighting {
            first_seen: occurrences.get(&row.try_get("earliest")?).cloned(),
            last_seen: occurrences.get(&row.try_get("latest")?).cloned(),
            profile_count: count.min(MAX_COUNTED),
            count_is_capped: count > MAX_COUNTED,
            ..Sighting::decode(row.try_get::<&[u8], _>("sighting")?)?
        })
    };
    let cursor = |row: &AnyRow| {
        Ok::<_, StoreError>(Cursor {
            key: row.try_get("matched")?,
            repository: row.try_get("repository_name")?,
            trail: row.try_get("id")?,
            ended_ms: 0,
        })
    };
    Ok(Page {
        items: rows
            .iter()
            .map(sighting)
            .collect::<Result<_, StoreError>>()?,
        next: rows.last().filter(|_| has_more).map(cursor).transpose()?,
    })
}

impl Statement {
    /// That the sighting `s` is of the trail `t`, and in the scope.
    fn of_trail(&mut self, scope: &Scope) -> String {
        let mut of_trail = self.sightings(scope);
        of_trail.push("s.trail = t.id".to_owned());
        if scope.confirmed_only {
            let confirmed = is_confirmed();
            of_trail.push(format!(
                "(SELECT 1 FROM listings l WHERE l.landing = s.landing AND {confirmed}) = 1"
            ));
        }
        all(&of_trail)
    }

    fn search(
        &mut self,
        scope: &Scope,
        criteria: &Criteria,
        after: Option<&Cursor>,
        limit: u64,
    ) -> String {
        let matched = match (&criteria.destination, &criteria.package) {
            _ if criteria.access.is_some() => "t.destination",
            (Some(_), _) => "t.destination",
            (None, Some(_)) => "t.package",
            (None, None) => "t.program",
        };
        // With an order and a limit, each of these is sure to be a walk along the index.
        let of_trail = self.of_trail(scope);
        let newest = format!(
            "SELECT s.landing FROM sightings s WHERE {of_trail}
             ORDER BY s.ended_ms DESC, s.landing DESC"
        );
        let mut wanted = self.trails(&scope.repositories, criteria);
        if let Some(after) = after {
            wanted.push(format!(
                "({matched}, t.repository_name, t.id) > ({}, {}, {})",
                self.bind(&after.key),
                self.bind(&after.repository),
                self.bind(after.trail.clone())
            ));
        }
        format!(
            "SELECT t.matched, t.repository_name, t.id, t.sighting,
                (SELECT s.landing FROM sightings s WHERE {of_trail}
                    ORDER BY s.ended_ms, s.landing LIMIT 1) AS earliest,
                ({newest} LIMIT 1) AS latest,
                (SELECT COUNT(*) FROM ({newest} LIMIT {MAX_COUNTED} + 1) counted) AS profiles
             FROM (SELECT {matched} AS matched, t.repository_name, t.id, t.sighting FROM trails t
                WHERE {} AND ({newest} LIMIT 1) IS NOT NULL
                ORDER BY {matched}, t.repository_name, t.id LIMIT {limit}) t
             ORDER BY t.matched, t.repository_name, t.id",
            all(&wanted)
        )
    }
}

async fn occurrences(
    connection: &mut AnyConnection,
    landings: BTreeSet<i64>,
) -> Result<HashMap<i64, Occurrence>, StoreError> {
    if landings.is_empty() {
        return Ok(HashMap::new());
    }
    let mut statement = Statement::default();
    let wanted = statement.one_of("l.landing", landings);
    let sql = format!("{} FROM listings l WHERE {wanted}", summary::SELECT);
    let occurrence = |row: &AnyRow| {
        let summary = summary::from_row(row)?;
        let run = summary.run.unwrap_or_default();
        let occurrence = Occurrence {
            profile_id: summary.id,
            time: Some(from_milliseconds(row.try_get("ended_ms")?)),
            commit_sha: run.commit_sha,
            pull_request: run.pull_request,
            git_ref: run.git_ref,
            run_id: run.run_id,
            identity: summary.identity,
        };
        Ok((row.try_get("landing")?, occurrence))
    };
    let rows = statement.fetch(connection, sql).await?;
    rows.iter().map(occurrence).collect()
}
