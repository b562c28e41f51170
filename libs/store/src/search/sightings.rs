//! The search. Its cost grows with the page, and not with how many profiles match.

use std::collections::{BTreeSet, HashMap, HashSet};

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
    matching::FILED,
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

/// One trail, over all the kits that it is in.
struct Found<'r> {
    row: &'r AnyRow,
    /// Each is a time, which only a kit's rows have, and a landing.
    earliest: (i64, i64),
    latest: (i64, i64),
    profiles: i64,
}

impl<'r> Found<'r> {
    fn of(copies: &'r [AnyRow]) -> Result<Self, StoreError> {
        let mut kits = HashSet::<Option<Vec<u8>>>::new();
        let mut found = Self {
            row: &copies[0],
            earliest: (i64::MAX, 0),
            latest: (i64::MIN, 0),
            profiles: 0,
        };
        for row in copies {
            let profiles: i64 = row.try_get("profiles")?;
            if profiles > 0 && kits.insert(row.try_get("kit")?) {
                found.earliest = found
                    .earliest
                    .min((row.try_get("earliest_ms")?, row.try_get("earliest")?));
                found.latest = found
                    .latest
                    .max((row.try_get("latest_ms")?, row.try_get("latest")?));
                found.profiles += profiles;
            }
        }
        Ok(found)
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
    let rows = statement.fetch(snapshot, sql).await?;
    let id = |row: &AnyRow| row.try_get::<Vec<u8>, _>("id").ok();
    let trails = rows
        .chunk_by(|one, other| id(one) == id(other))
        .map(Found::of);
    let mut trails = trails.collect::<Result<Vec<_>, _>>()?;
    let has_more = trails.len() > limit as usize;
    trails.truncate(limit as usize);

    let landings = trails.iter().flat_map(|it| [it.earliest.1, it.latest.1]);
    let occurrences = occurrences(snapshot, landings.collect()).await?;
    let sighting = |found: &Found| {
        let count = u32::try_from(found.profiles).unwrap_or(u32::MAX);
        Ok(Sighting {
            first_seen: occurrences.get(&found.earliest.1).cloned(),
            last_seen: occurrences.get(&found.latest.1).cloned(),
            profile_count: count.min(MAX_COUNTED),
            count_is_capped: count > MAX_COUNTED,
            ..Sighting::decode(found.row.try_get::<&[u8], _>("sighting")?)?
        })
    };
    let cursor = |Found { row, .. }: &Found| {
        Ok::<_, StoreError>(Cursor {
            key: row.try_get("matched")?,
            repository: row.try_get("repository_name")?,
            trail: row.try_get("id")?,
            ended_ms: 0,
        })
    };
    Ok(Page {
        items: trails
            .iter()
            .map(sighting)
            .collect::<Result<_, StoreError>>()?,
        next: trails.last().filter(|_| has_more).map(cursor).transpose()?,
    })
}

impl Statement {
    /// That the sighting `s` is of the trail `t`, and in the scope.
    fn of_trail(&mut self, scope: &Scope) -> String {
        let mut of_trail = self.sightings(scope);
        of_trail.push(format!("s.trail = {FILED}"));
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
        let matched = match (&criteria.package, &criteria.program) {
            _ if criteria.access.is_some() || !criteria.destinations.is_empty() => "t.destination",
            (Some(_), _) => "t.package",
            (None, Some(_)) => "t.program",
            (None, None) => "t.destination",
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
        let time = |order| {
            format!(
                "CASE WHEN t.kit IS NULL THEN 0 ELSE (SELECT s.ended_ms FROM sightings s
                    WHERE {of_trail} ORDER BY s.ended_ms {order} LIMIT 1) END"
            )
        };
        let (earliest_ms, latest_ms) = (time("ASC"), time("DESC"));
        format!(
            "SELECT f.matched, f.repository_name, f.id, t.sighting, t.kit,
                (SELECT s.landing FROM sightings s WHERE {of_trail}
                    ORDER BY s.ended_ms, s.landing LIMIT 1) AS earliest,
                ({newest} LIMIT 1) AS latest, {earliest_ms} AS earliest_ms, {latest_ms} AS latest_ms,
                (SELECT COUNT(*) FROM ({newest} LIMIT {MAX_COUNTED} + 1) counted) AS profiles
             FROM (SELECT DISTINCT {matched} AS matched, t.repository_name, t.id FROM trails t
                WHERE {} AND ({newest} LIMIT 1) IS NOT NULL
                ORDER BY {matched}, t.repository_name, t.id LIMIT {limit}) f
             JOIN trails t ON t.id = f.id
             ORDER BY f.matched, f.repository_name, f.id",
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
