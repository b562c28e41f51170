//! Files what a profile did under trails, which all runs of its job share.

use std::collections::{BTreeMap, HashSet};

use prost::Message;
use runprint_model::{
    job::JobName,
    kind::Kind,
    search::{Trace, installed, traces},
    v1::{Profile, Run, Sighting},
};
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, Row};

use super::sql::Statement;
use crate::StoreError;

type TrailId = [u8; 16];
/// Each with its encoded sighting.
type Trails = BTreeMap<TrailId, (Trace, Vec<u8>)>;

/// SQLite takes quadratic time over a statement's placeholders.
const TRAILS_PER_INSERT: usize = 50;
const MAX_LABEL_CHARS: usize = 256;
/// Among how many kits so many packages are spread by their names. Every run costs a row for each
/// kit, and every bump a row for each member of one, so the square root keeps the sum lowest.
fn kit_count(packages: usize) -> usize {
    (packages.isqrt() / 3).next_power_of_two()
}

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
pub(super) struct Home {
    pub host: String,
    pub id: i64,
    pub name: String,
    pub imported: bool,
    pub ended_ms: i64,
}

pub(super) async fn add_sightings(
    connection: &mut AnyConnection,
    home: &Home,
    profile: &Profile,
    landing: i64,
) -> Result<(), StoreError> {
    let trail = trail_maker(&profile.run.clone().unwrap_or_default(), home);
    let trails: Trails = traces(profile).into_iter().map(&trail).collect();
    let mut kits = BTreeMap::<_, Trails>::new();
    let count = kit_count(profile.packages.len());
    for trace in installed(profile) {
        let kit = kits.entry(usize::from(Sha256::digest(&trace.package)[0]) % count);
        kit.or_default().extend([trail(trace)]);
    }
    let with_id = |members: Trails| {
        let ids: Vec<_> = members.keys().flatten().copied().collect();
        (shortened(Sha256::new_with_prefix(ids)), members)
    };
    let kits: BTreeMap<_, _> = kits.into_values().map(with_id).collect();
    let ids: Vec<u8> = trails
        .keys()
        .chain(kits.keys())
        .flatten()
        .copied()
        .collect();
    if ids.is_empty() {
        return Ok(());
    }
    let known = hold_trails(connection, &ids).await?;
    let new = trails.iter().filter(|(id, _)| !known.contains(&id[..]));
    add_trails(connection, home, new.collect(), None).await?;
    for (id, members) in kits.iter().filter(|(id, _)| !known.contains(&id[..])) {
        let sql = "INSERT INTO trails (id, repository_id, kind, by_address, github_host,
                repository_name, destination, program, package, ecosystem, version, sighting, added_ms)
            VALUES ($1, 0, 0, 1, '', '', '', '', '', '', '', $1, 0) RETURNING copy";
        let row = sqlx::query(sql)
            .bind(id.to_vec())
            .fetch_one(&mut *connection)
            .await?;
        let kit = Some((id, row.try_get(0)?));
        add_trails(connection, home, members.iter().collect(), kit).await?;
    }
    let sql =
        with_ids!("INSERT INTO sightings (trail, ended_ms, landing) SELECT id, $2, $3 FROM ids");
    let query = sqlx::query(sql).bind(ids).bind(home.ended_ms).bind(landing);
    query.execute(connection).await?;
    Ok(())
}

fn shortened(digest: Sha256) -> TrailId {
    let digest = digest.finalize();
    std::array::from_fn(|place| digest[place])
}

fn trail_maker(run: &Run, home: &Home) -> impl Fn(Trace) -> (TrailId, (Trace, Vec<u8>)) + use<> {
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
        .chain_update(format!(
            "{:?}",
            (&home.host, home.id, &home.name, home.imported)
        ))
        .chain_update(&job);
    move |mut trace: Trace| {
        let own = Sighting {
            activity: Some(std::mem::take(&mut trace.activity)),
            ports: trace.ports.clone(),
            ..Sighting::default()
        };
        let own = own.encode_to_vec();
        // One that is filed under its path has the same message as under its name.
        let is_by_path = trace.is_by_address && Kind::of(trace.kind).has_paths;
        let filed = if is_by_path { &*trace.destination } else { "" };
        let digest = of_job.clone().chain_update(&own).chain_update(filed);
        // Two encoded messages in a row are their merger.
        let sighting = [&job[..], &own].concat();
        (shortened(digest), (trace, sighting))
    }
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

/// `kit` is the id and the copy of the kit that they are in.
async fn add_trails(
    connection: &mut AnyConnection,
    home: &Home,
    trails: Vec<(&TrailId, &(Trace, Vec<u8>))>,
    kit: Option<(&TrailId, i64)>,
) -> Result<(), StoreError> {
    for some in trails.chunks(TRAILS_PER_INSERT) {
        let mut statement = Statement::default();
        let shared = [
            statement.bind(&home.host),
            statement.bind(home.id),
            statement.bind(&home.name),
            statement.bind(home.ended_ms),
            kit.map_or("NULL, NULL".to_owned(), |(id, copy)| {
                format!("{}, {}", statement.bind(id.to_vec()), statement.bind(copy))
            }),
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
        let rows: Vec<_> = some.iter().map(row).collect();
        let sql = format!(
            "INSERT INTO trails (github_host, repository_id, repository_name, added_ms, kit, kit_copy,
                id, kind, by_address, destination, program, package, ecosystem, version, ports,
                sighting) VALUES {}",
            rows.join(", ")
        );
        statement.fetch(connection, sql).await?;
    }
    Ok(())
}
