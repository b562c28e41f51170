//! A partition's jobs and its offset, which move together or not at all.

use std::sync::atomic::{AtomicU64, Ordering};

use runprint_model::{
    AgentName, ProfileId,
    v1::{Profile, Run},
};

use crate::{Store, StoreError, jobs, now_ms};

/// A place in a partition, between two records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub next_offset: u64,
    /// Of the record before it, by which to tell whether the log is still the same. 0 if unknown.
    pub last_digest: u32,
}

impl From<u64> for Position {
    fn from(next_offset: u64) -> Self {
        Self {
            next_offset,
            last_digest: 0,
        }
    }
}

/// What the store has for going on with a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SavedJob {
    Unknown,
    Checkpoint(Vec<u8>),
    /// Its profile is complete and its checkpoint has expired. Nothing more can be added.
    Closed,
}

/// The right to commit for one partition, until somebody claims it again.
#[derive(Debug)]
pub struct Lease {
    log: String,
    partition: u32,
    fence: i64,
    claimed_at: Position,
    /// The offset that the store must have. With another, it was restored or has lost a commit.
    committed: AtomicU64,
}

impl Lease {
    /// The first offset that was in no checkpoint when the partition was claimed.
    pub fn resume_at(&self) -> u64 {
        self.claimed_at.next_offset
    }

    pub fn claimed_at(&self) -> Position {
        self.claimed_at
    }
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

impl Store {
    /// Takes a partition over. From here on its former owner can commit nothing.
    /// `log` names the log, since offsets mean nothing in another.
    pub async fn claim_partition(&self, log: &str, partition: u32) -> Result<Lease, StoreError> {
        let mut transaction = self.begin().await?;
        let (fence, next_offset, last_digest): (i64, i64, i64) = sqlx::query_as(
            "INSERT INTO log_partitions (log, number, fence, next_offset) VALUES ($1, $2, 1, 0)
             ON CONFLICT (log, number) DO UPDATE SET fence = log_partitions.fence + 1
             RETURNING fence, next_offset, last_digest",
        )
        .bind(log)
        .bind(i64::from(partition))
        .fetch_one(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(Lease {
            log: log.to_owned(),
            partition,
            fence,
            claimed_at: Position {
                next_offset: next_offset.cast_unsigned(),
                last_digest: last_digest.try_into().unwrap_or_default(),
            },
            committed: next_offset.cast_unsigned().into(),
        })
    }

    /// The first offset of a partition that some checkpoint may still lack.
    pub async fn folded_offset(&self, log: &str, partition: u32) -> Result<u64, StoreError> {
        let sql = "SELECT next_offset FROM log_partitions WHERE log = $1 AND number = $2";
        let query = sqlx::query_scalar(sql).bind(log).bind(i64::from(partition));
        let offset: Option<i64> = query.fetch_optional(&self.pool).await?;
        Ok(offset.unwrap_or(0).cast_unsigned())
    }

    /// The partition's jobs that await sealing.
    pub async fn open_jobs(&self, lease: &Lease) -> Result<Vec<ProfileId>, StoreError> {
        let ids: Vec<String> = sqlx::query_scalar(
            "SELECT profile_id FROM checkpoints
             WHERE log = $1 AND partition_number = $2 AND sealed = 0",
        )
        .bind(&lease.log)
        .bind(i64::from(lease.partition))
        .fetch_all(&self.pool)
        .await?;
        ids.iter().map(|id| Ok(id.parse()?)).collect()
    }

    /// Of an open or a sealed job.
    pub async fn checkpoint(&self, id: ProfileId) -> Result<Option<Vec<u8>>, StoreError> {
        let query = sqlx::query_scalar("SELECT state FROM checkpoints WHERE profile_id = $1");
        Ok(query
            .bind(id.to_string())
            .fetch_optional(&self.pool)
            .await?)
    }

    pub async fn saved_job(&self, id: ProfileId) -> Result<SavedJob, StoreError> {
        let query = sqlx::query_as(
            "SELECT 0 AS closed, state FROM checkpoints WHERE profile_id = $1
             UNION ALL SELECT 1, $2 FROM profiles WHERE id = $1 AND complete = 1
             ORDER BY closed LIMIT 1",
        );
        let query = query.bind(id.to_string()).bind(Vec::<u8>::new());
        let found: Option<(i32, Vec<u8>)> = query.fetch_optional(&self.pool).await?;
        Ok(match found {
            None => SavedJob::Unknown,
            Some((0, state)) => SavedJob::Checkpoint(state),
            Some(_) => SavedJob::Closed,
        })
    }

    /// Jobs that were left open in a log other than `log` before that time. No partition's
    /// owner will ever seal them.
    pub async fn stranded_jobs(
        &self,
        log: &str,
        before_ms: i64,
    ) -> Result<Vec<ProfileId>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT profile_id FROM checkpoints WHERE sealed = 0 AND log <> $1 AND updated_ms < $2",
        );
        let ids: Vec<String> = query
            .bind(log)
            .bind(before_ms)
            .fetch_all(&self.pool)
            .await?;
        ids.iter().map(|id| Ok(id.parse()?)).collect()
    }

    /// Seals one of [`Self::stranded_jobs`]. False if it has been taken up or sealed since.
    pub async fn seal_stranded(
        &self,
        before_ms: i64,
        profile: &Profile,
    ) -> Result<bool, StoreError> {
        let mut transaction = self.begin().await?;
        let query = sqlx::query(
            "UPDATE checkpoints SET sealed = 1
             WHERE profile_id = $1 AND sealed = 0 AND updated_ms < $2",
        );
        let query = query.bind(profile.id.as_str()).bind(before_ms);
        if query.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        jobs::seal(&mut transaction, profile).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Writes the offset, checkpoints, identities, profiles and notices in one transaction.
    /// Fails with [`StoreError::Fenced`] if the partition has been claimed since `lease`, or
    /// if the store no longer has the lease's last commit.
    pub async fn commit_partition(
        &self,
        lease: &Lease,
        position: impl Into<Position>,
        updates: Vec<JobUpdate>,
    ) -> Result<(), StoreError> {
        let Position {
            next_offset,
            last_digest,
        } = position.into();
        let mut transaction = self.begin().await?;
        // It comes first because it locks the row: a claim waits for this transaction.
        let moved = sqlx::query(
            "UPDATE log_partitions SET next_offset = $1, last_digest = $5
             WHERE log = $2 AND number = $3 AND fence = $4 AND next_offset = $6",
        )
        .bind(next_offset.cast_signed())
        .bind(&lease.log)
        .bind(i64::from(lease.partition))
        .bind(lease.fence)
        .bind(i64::from(last_digest))
        .bind(lease.committed.load(Ordering::Relaxed).cast_signed())
        .execute(&mut *transaction)
        .await?;
        if moved.rows_affected() == 0 {
            return Err(StoreError::Fenced(lease.partition));
        }
        for update in updates {
            let saved = sqlx::query(
                "INSERT INTO checkpoints (profile_id, log, partition_number, sealed, updated_ms, state)
                 SELECT $1, $2, $3, $4, $5, $6
                 WHERE NOT EXISTS (SELECT 1 FROM purged_profiles WHERE profile_id = $1)
                 ON CONFLICT (profile_id) DO UPDATE SET log = excluded.log,
                    partition_number = excluded.partition_number, sealed = excluded.sealed,
                    updated_ms = excluded.updated_ms, state = excluded.state",
            )
            .bind(update.id.to_string())
            .bind(&lease.log)
            .bind(i64::from(lease.partition))
            .bind(i64::from(update.sealed.is_some()))
            .bind(now_ms())
            .bind(update.checkpoint)
            .execute(&mut *transaction)
            .await?;
            if saved.rows_affected() == 0 {
                continue;
            }
            if let Some(run) = &update.identified {
                jobs::identify(&mut transaction, update.id, &update.agent, run).await?;
            }
            if let Some(profile) = &update.sealed {
                jobs::seal(&mut transaction, profile).await?;
            }
        }
        transaction.commit().await?;
        lease.committed.store(next_offset, Ordering::Relaxed);
        Ok(())
    }
}
