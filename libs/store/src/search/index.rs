//! Writes a profile's rows. Nothing here waits for another transaction.

use std::collections::{BTreeMap, HashSet};

use prost::Message;
use runprint_model::{
    CommitSha, ProfileId,
    capture::sensors,
    confirmation::summarize,
    import::is_imported,
    job::JobName,
    kind::Kind,
    search::{Trace, text_key, traces},
    time,
    v1::{Profile, Run, Sensor, Sighting},
};
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, Row};

use super::sql::Statement;
use crate::{StoreError, github_host};

type TrailId = [u8; 16];

/// SQLite takes quadratic time over a statement's placeholders.
const TRAILS_PER_INSERT: usize = 50;
/// No workflow run lasts longer, and the longest job slows every search for a past period.
const MAX_DURATION_MS: i64 = 35 * 86_400_000;
const MAX_LABEL_CHARS: usize = 256;

/// Gives a statement the table `ids`, from the 16-byte ids that `$1` holds in a row.
macro_rules! with_ids {
    ($sql:literal) => {
        concat!(
            "WITH RECURSIVE starts (n) AS (
                SELECT 1 UNION ALL SELECT n + 16 FROM starts WHERE n + 16 < length($1)),
             ids (id) AS (SELECT substr($1, n, 16) FROM starts) ",
            $sql
        )
    };
}

/// Where a profile's rows are filed.
struct Home {
    host: String,
    id: i64,
    name: String,
}

/// Replaces the rows of any earlier revision. With its `earlier_landing`, no watch sees it again.
pub(crate) async fn write(
    connection: &mut AnyConnection,
    id: ProfileId,
    profile: &Profile,
    revision: u32,
    sealed_ms: i64,
    earlier_landing: Option<i64>,
) -> Result<(), StoreError> {
    if revision > 1 || earlier_landing.is_some() {
        let query = sqlx::query("DELETE FROM listings WHERE profile_id = $1");
        query.bind(id.to_string()).execute(&mut *connection).await?;
    }
    let mut summary = summarize(profile);
    let run = summary.run.take().unwrap_or_default();
    (summary.id, summary.revision) = (id.to_string(), revision);
    let imported = is_imported(&summary.agent);
    let (host, repository_id) = if imported {
        (String::new(), 0)
    } else {
        (github_host(&run.server_url), run.repository_id)
    };
    let home = Home {
        host,
        id: repository_id.cast_signed(),
        name: text_key(&run.repository),
    };
    // A clock that runs ahead must not put a job beyond the end of every period.
    let started_ms = time::milliseconds(profile.started_at);
    let ended = time::milliseconds(profile.ended_at).or(started_ms);
    let ended_ms = ended.unwrap_or(sealed_ms).min(sealed_ms).max(0);
    let duration_ms = (ended_ms - started_ms.unwrap_or(ended_ms)).clamp(0, MAX_DURATION_MS);
    let commit = run.commit_sha.parse::<CommitSha>();
    let file = run.workflow_path.rsplit('/').next().unwrap_or_default();

    let row = sqlx::query(
        "INSERT INTO listings (profile_id, ended_ms, github_host, repository_id, repository_name,
            run_id, pull_request, commit_sha, incomplete, imported, workflow, workflow_path,
            workflow_file, job, job_name, run, summary, duration_ms, watches_files)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17,
            $18, $19)
         RETURNING landing",
    )
    .bind(id.to_string())
    .bind(ended_ms)
    .bind(&home.host)
    .bind(home.id)
    .bind(&home.name)
    .bind(run.run_id.cast_signed())
    .bind(run.pull_request.cast_signed())
    .bind(commit.as_ref().map_or("", CommitSha::as_str))
    .bind(i64::from(!summary.complete))
    .bind(i64::from(imported))
    .bind(text_key(&run.workflow))
    .bind(text_key(&run.workflow_path))
    .bind(text_key(file))
    .bind(text_key(&run.job))
    .bind(text_key(&run.job_name))
    .bind(run.encode_to_vec())
    .bind(summary.encode_to_vec())
    .bind(duration_ms)
    .bind(i64::from(sensors(profile).contains(&Sensor::Files)))
    .fetch_one(&mut *connection)
    .await?;
    let mut landing: i64 = row.try_get(0)?;
    if let Some(earlier) = earlier_landing {
        let query = sqlx::query("UPDATE listings SET landing = $1 WHERE landing = $2");
        query
            .bind(earlier)
            .bind(landing)
            .execute(&mut *connection)
            .await?;
        landing = earlier;
    }
    let trails = trails(profile, &run, &home, imported);
    add_sightings(connection, &home, &trails, ended_ms, landing).await
}

async fn add_sightings(
    connection: &mut AnyConnection,
    home: &Home,
    trails: &BTreeMap<TrailId, (Trace, Vec<u8>)>,
    ended_ms: i64,
    landing: i64,
) -> Result<(), StoreError> {
    if trails.is_empty() {
        return Ok(());
    }
    let ids: Vec<u8> = trails.keys().flatten().copied().collect();
    let known = hold_trails(connection, &ids).await?;
    let new: Vec<_> = trails
        .iter()
        .filter(|(id, _)| !known.contains(&id[..]))
        .collect();
    for some in new.chunks(TRAILS_PER_INSERT) {
        add_trails(connection, home, some).await?;
    }
    let sql =
        with_ids!("INSERT INTO sightings (trail, ended_ms, landing) SELECT id, $2, $3 FROM ids");
    let query = sqlx::query(sql).bind(ids).bind(ended_ms).bind(landing);
    query.execute(connection).await?;
    Ok(())
}

/// Each with its encoded sighting.
fn trails(
    profile: &Profile,
    run: &Run,
    home: &Home,
    imported: bool,
) -> BTreeMap<TrailId, (Trace, Vec<u8>)> {
    let label = |text: &str| text.chars().take(MAX_LABEL_CHARS).collect();
    let name = JobName::of(run);
    let is_named = !(run.job.is_empty() && run.job_name.is_empty());
    let job = Sighting {
        repository: label(&run.repository),
        workflow: label(&name.workflow),
        job: label(&if is_named {
            name.family()
        } else {
            String::new()
        }),
        ..Sighting::default()
    };
    let job = job.encode_to_vec();
    let of_job = Sha256::new()
        .chain_update(format!("{:?}", (&home.host, home.id, &home.name, imported)))
        .chain_update(&job);
    let trail = |mut trace: Trace| {
        let own = Sighting {
            activity: Some(std::mem::take(&mut trace.activity)),
            ports: trace.ports.clone(),
            ..Sighting::default()
        };
        let own = own.encode_to_vec();
        // One that is filed under its path has the same message as under its name.
        let is_by_path = trace.is_by_address && Kind::of(trace.kind).has_paths;
        let filed = if is_by_path { &*trace.destination } else { "" };
        let digest = of_job
            .clone()
            .chain_update(&own)
            .chain_update(filed)
            .finalize();
        // Two encoded messages in a row are their merger.
        let sighting = [&job[..], &own].concat();
        (std::array::from_fn(|n| digest[n]), (trace, sighting))
    };
    traces(profile).into_iter().map(trail).collect()
}

/// Those that exist, and that nobody can now drop before this transaction ends.
async fn hold_trails(
    connection: &mut AnyConnection,
    ids: &[u8],
) -> Result<HashSet<Vec<u8>>, StoreError> {
    let sql = match connection.backend_name() {
        "PostgreSQL" => with_ids!(
            "SELECT id FROM trails WHERE id = ANY (ARRAY(SELECT id FROM ids))
             FOR KEY SHARE SKIP LOCKED"
        ),
        _ => with_ids!("SELECT id FROM trails WHERE id IN (SELECT id FROM ids)"),
    };
    let known = sqlx::query_scalar(sql).bind(ids).fetch_all(connection);
    Ok(known.await?.into_iter().collect())
}

async fn add_trails(
    connection: &mut AnyConnection,
    home: &Home,
    trails: &[(&TrailId, &(Trace, Vec<u8>))],
) -> Result<(), StoreError> {
    let mut statement = Statement::default();
    let shared = [
        statement.bind(&home.host),
        statement.bind(home.id),
        statement.bind(&home.name),
    ];
    let row = |(id, (trace, sighting)): &(&TrailId, &(Trace, Vec<u8>))| {
        let ports: Vec<_> = trace.ports.iter().map(u32::to_string).collect();
        let ports = (!ports.is_empty()).then(|| format!(",{},", ports.join(",")));
        let own = [
            statement.bind(id.to_vec()),
            statement.bind(trace.kind as i64),
            statement.bind(i64::from(trace.is_by_address)),
            statement.bind(&trace.destination),
            statement.bind(&trace.program),
            statement.bind(&trace.package),
            statement.bind(&trace.ecosystem),
            statement.bind(&trace.version),
            statement.bind(ports.unwrap_or_default()),
            statement.bind(sighting.clone()),
        ];
        format!("({}, {})", shared.join(", "), own.join(", "))
    };
    let rows: Vec<_> = trails.iter().map(row).collect();
    let sql = format!(
        "INSERT INTO trails (github_host, repository_id, repository_name, id, kind, by_address,
            destination, program, package, ecosystem, version, ports, sighting) VALUES {}",
        rows.join(", ")
    );
    statement.fetch(connection, sql).await.map(drop)
}
