//! Writes a profile's rows. Nothing here waits for another transaction.

use prost::Message;
use runprint_model::{
    CommitSha, ProfileId,
    capture::sensors,
    confirmation::summarize,
    import::is_imported,
    search::text_key,
    time,
    v1::{Profile, Sensor},
};
use sqlx::{AnyConnection, Row};

use super::trails::{Home, add_sightings};
use crate::{StoreError, github_host};

/// No workflow run lasts longer, and the longest job slows every search for a past period.
const MAX_DURATION_MS: i64 = 35 * 86_400_000;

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
    // A clock that runs ahead must not put a job beyond the end of every period.
    let started_ms = time::milliseconds(profile.started_at);
    let ended = time::milliseconds(profile.ended_at).or(started_ms);
    let ended_ms = ended.unwrap_or(sealed_ms).min(sealed_ms).max(0);
    let duration_ms = (ended_ms - started_ms.unwrap_or(ended_ms)).clamp(0, MAX_DURATION_MS);
    let home = Home {
        host,
        id: repository_id.cast_signed(),
        name: text_key(&run.repository),
        imported,
        ended_ms,
    };
    let commit = run.commit_sha.parse::<CommitSha>();
    let file = run.workflow_path.rsplit('/').next().unwrap_or_default();

    let row = sqlx::query(
        "INSERT INTO listings (profile_id, ended_ms, github_host, repository_id, repository_name,
            run_id, pull_request, commit_sha, incomplete, imported, workflow, workflow_path,
            workflow_file, job, job_name, run, summary, duration_ms, watches_files,
            watches_inventory)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17,
            $18, $19, $20)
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
    .bind(i64::from(sensors(profile).contains(&Sensor::Inventory)))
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
    add_sightings(connection, &home, profile, landing).await
}
