//! A partition's jobs and its offset, which move together or not at all.
//!
//! A job belongs to the partition that first saves it. Once partitions are added to the log,
//! its records may turn up in others, which park them here for that one.

use runprint_model::{
    AgentName, ProfileId,
    v1::{Profile, Run},
};
use sqlx::AnyConnection;

use crate::{Store, StoreError, jobs, rows::now_ms};

/// One read of parked records ends with the first past this.
const PARKED_BYTES_AT_ONCE: i64 = 4 << 20;

/// A place in a partition, between two records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub next_offset: u64,
    /// Of the record before it, by which to tell whether the log is still the same.
    pub last_digest: u32,
}

/// What the store has for a partition to go on with a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SavedJob {
    Unknown,
    Checkpoint(Vec<u8>),
    /// It belongs to another partition of the same log.
    Elsewhere,
    /// Its profile is complete and its checkpoint has expired. Nothing more can be added.
    Closed,
}

/// The right to commit for one partition, until somebody claims it again.
#[derive(Debug)]
pub struct Lease {
    pub(crate) log: String,
    pub(crate) partition: u32,
    /// Drawn anew at each claim and commit. A store with another has had a later claim, or has
    /// lost a commit.
    pub(crate) fence: i64,
    /// Everything before it is in a checkpoint, or parked.
    pub position: Position,
}

/// What changed in one job since the last commit.
#[derive(Debug, Clone)]
pub struct JobUpdate {
    pub id: ProfileId,
    pub agent: AgentName,
    pub checkpoint: Vec<u8>,
    /// Its identity, if that has just become known.
    pub identified: Option<Run>,
    /// Its next revision. Without one the job is open, even if it was sealed before.
    pub sealed: Option<Profile>,
}

/// A record of the log, with where it was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReadRecord {
    pub partition: u32,
    pub offset: u64,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

#[derive(Debug, Clone, Default)]
pub struct Commit {
    pub position: Position,
    /// In the order of their ids, so that two partitions never wait for each other.
    pub jobs: Vec<JobUpdate>,
    /// Each with its job, and its epoch and sequence. That of a job with no checkpoint is dropped.
    pub parked: Vec<(ProfileId, [u64; 2], ReadRecord)>,
    /// The numbers of parked records that the checkpoints now have.
    pub unparked: Vec<i64>,
}

impl Store {
    /// Takes a partition over. From here on its former owner can commit nothing.
    /// `log` names the log, since offsets mean nothing in another.
    pub async fn claim_partition(&self, log: &str, partition: u32) -> Result<Lease, StoreError> {
        let fence = new_fence();
        let mut transaction = self.begin().await?;
        let (next_offset, last_digest): (i64, i64) = sqlx::query_as(
            "INSERT INTO log_partitions (log, number, fence, next_offset) VALUES ($1, $2, $3, 0)
             ON CONFLICT (log, number) DO UPDATE SET fence = $3
             RETURNING next_offset, last_digest",
        )
        .bind(log)
        .bind(i64::from(partition))
        .bind(fence)
        .fetch_one(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(Lease {
            log: log.to_owned(),
            partition,
            fence,
            position: Position {
                next_offset: next_offset.cast_unsigned(),
                last_digest: last_digest.try_into().unwrap_or_default(),
            },
        })
    }

    /// The first offset of a partition that the store may still lack.
    pub async fn folded_offset(&self, log: &str, partition: u32) -> Result<u64, StoreError> {
        let sql = "SELECT next_offset FROM log_partitions WHERE log = $1 AND number = $2";
        let query = sqlx::query_scalar(sql).bind(log).bind(i64::from(partition));
        let offset: Option<i64> = query.fetch_optional(&self.pool).await?;
        Ok(offset.unwrap_or(0).cast_unsigned())
    }

    /// The partition's jobs that await sealing.
    pub async fn open_jobs(&self, lease: &Lease) -> Result<Vec<ProfileId>, StoreError> {
        let sql = "SELECT profile_id FROM checkpoints
            WHERE log = $1 AND partition_number = $2 AND sealed = 0";
        self.jobs_of(lease, sql).await
    }

    pub async fn jobs_with_parked(&self, lease: &Lease) -> Result<Vec<ProfileId>, StoreError> {
        let sql = "SELECT profile_id FROM checkpoints WHERE log = $1 AND partition_number = $2
            AND profile_id IN (SELECT profile_id FROM parked_records)";
        self.jobs_of(lease, sql).await
    }

    async fn jobs_of(
        &self,
        lease: &Lease,
        sql: &'static str,
    ) -> Result<Vec<ProfileId>, StoreError> {
        let query = sqlx::query_scalar(sql).bind(&lease.log);
        let query = query.bind(i64::from(lease.partition));
        let ids: Vec<String> = query.fetch_all(&self.pool).await?;
        ids.iter().map(|id| Ok(id.parse()?)).collect()
    }

    /// A job that another log left is taken up by whichever partition meets it.
    pub async fn saved_job(&self, lease: &Lease, id: ProfileId) -> Result<SavedJob, StoreError> {
        let found: Option<(i32, Option<Vec<u8>>)> = sqlx::query_as(
            "SELECT 0 AS closed, CASE WHEN log <> $2 OR partition_number = $3 THEN state END
             FROM checkpoints WHERE profile_id = $1
             UNION ALL SELECT 1, NULL FROM profiles WHERE id = $1 AND complete = 1
             ORDER BY closed LIMIT 1",
        )
        .bind(id.to_string())
        .bind(&lease.log)
        .bind(i64::from(lease.partition))
        .fetch_optional(&self.pool)
        .await?;
        Ok(match found {
            None => SavedJob::Unknown,
            Some((0, state)) => state.map_or(SavedJob::Elsewhere, SavedJob::Checkpoint),
            Some(_) => SavedJob::Closed,
        })
    }

    /// The first of a job's parked records by epoch and sequence, each with its number.
    pub async fn parked(&self, id: ProfileId) -> Result<Vec<(i64, ReadRecord)>, StoreError> {
        let rows = sqlx::query_as(
            "SELECT id, partition_number, log_offset, key, value FROM parked_records JOIN (
                SELECT id, SUM(LENGTH(value)) OVER (ORDER BY epoch, sequence, id) - LENGTH(value)
                    AS bytes_before
                FROM parked_records WHERE profile_id = $1) sized USING (id)
             WHERE bytes_before < $2 ORDER BY epoch, sequence, id",
        );
        let rows = rows.bind(id.to_string()).bind(PARKED_BYTES_AT_ONCE);
        let numbered = |(number, partition, offset, key, value): (i64, i64, i64, _, _)| {
            let record = ReadRecord {
                partition: partition.try_into().unwrap_or_default(),
                offset: offset.cast_unsigned(),
                key,
                value,
            };
            (number, record)
        };
        let rows = rows.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(numbered).collect())
    }

    /// Gives the first partition the unfinished jobs that nobody has saved since that time, and
    /// that belong to none of the log's `partitions`: the log is new, or its topic was made anew.
    pub async fn adopt_stranded_jobs(
        &self,
        log: &str,
        partitions: u32,
        before_ms: i64,
    ) -> Result<u64, StoreError> {
        let query = sqlx::query(
            "UPDATE checkpoints SET log = $1, partition_number = 0
             WHERE (log <> $1 OR partition_number >= $2) AND updated_ms < $3 AND profile_id IN (
                SELECT profile_id FROM checkpoints WHERE sealed = 0
                UNION SELECT profile_id FROM parked_records)",
        );
        let query = query.bind(log).bind(i64::from(partitions)).bind(before_ms);
        Ok(query.execute(&self.pool).await?.rows_affected())
    }

    /// Writes all of it, with identities, profiles and notices, in one transaction. Fails with
    /// [`StoreError::Fenced`] if the partition has been claimed since `lease`, if the store no
    /// longer has the lease's last commit, or if another partition has saved one of the jobs.
    pub async fn commit_partition(
        &self,
        lease: &mut Lease,
        commit: &Commit,
    ) -> Result<(), StoreError> {
        let fence = new_fence();
        let mut transaction = self.begin().await?;
        // It comes first because it locks the row: a claim waits for this transaction.
        let moved = sqlx::query(
            "UPDATE log_partitions SET next_offset = $1, last_digest = $2, fence = $3
             WHERE log = $4 AND number = $5 AND fence = $6",
        )
        .bind(commit.position.next_offset.cast_signed())
        .bind(i64::from(commit.position.last_digest))
        .bind(fence)
        .bind(&lease.log)
        .bind(i64::from(lease.partition))
        .bind(lease.fence)
        .execute(&mut *transaction)
        .await?;
        if moved.rows_affected() == 0 {
            return Err(StoreError::Fenced(lease.partition));
        }
        for update in &commit.jobs {
            save(&mut transaction, lease, update).await?;
        }
        for (id, [epoch, sequence], record) in &commit.parked {
            sqlx::query(
                "INSERT INTO parked_records
                    (profile_id, epoch, sequence, partition_number, log_offset, key, value)
                 SELECT profile_id, $2, $3, $4, $5, $6, $7 FROM checkpoints WHERE profile_id = $1",
            )
            .bind(id.to_string())
            .bind(epoch.cast_signed())
            .bind(sequence.cast_signed())
            .bind(i64::from(record.partition))
            .bind(record.offset.cast_signed())
            .bind(&record.key)
            .bind(&record.value)
            .execute(&mut *transaction)
            .await?;
        }
        for number in &commit.unparked {
            let query = sqlx::query("DELETE FROM parked_records WHERE id = $1");
            query.bind(number).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        (lease.fence, lease.position) = (fence, commit.position);
        Ok(())
    }
}

async fn save(
    connection: &mut AnyConnection,
    lease: &Lease,
    update: &JobUpdate,
) -> Result<(), StoreError> {
    let saved = sqlx::query(
        "INSERT INTO checkpoints (profile_id, log, partition_number, sealed, updated_ms, state)
         SELECT $1, $2, $3, $4, $5, $6
         WHERE NOT EXISTS (SELECT 1 FROM purged_profiles WHERE profile_id = $1)
         ON CONFLICT (profile_id) DO UPDATE SET log = excluded.log,
            partition_number = excluded.partition_number, sealed = excluded.sealed,
            updated_ms = excluded.updated_ms, state = excluded.state
         WHERE checkpoints.log <> $2 OR checkpoints.partition_number = $3",
    )
    .bind(update.id.to_string())
    .bind(&lease.log)
    .bind(i64::from(lease.partition))
    .bind(i64::from(update.sealed.is_some()))
    .bind(now_ms())
    .bind(&update.checkpoint)
    .execute(&mut *connection)
    .await?;
    if saved.rows_affected() == 0 {
        let query = sqlx::query("SELECT purged_ms FROM purged_profiles WHERE profile_id = $1");
        let purged = query.bind(update.id.to_string()).fetch_optional(connection);
        let elsewhere = StoreError::Fenced(lease.partition);
        return purged.await?.map(drop).ok_or(elsewhere);
    }
    if let Some(run) = &update.identified {
        jobs::identify(connection, update.id, &update.agent, run).await?;
    }
    if let Some(profile) = &update.sealed {
        jobs::seal(connection, profile).await?;
    }
    Ok(())
}

/// Well below the largest number, since the release before this one counts up from it.
fn new_fence() -> i64 {
    rand::random_range(0..1 << 62)
}
