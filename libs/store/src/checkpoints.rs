//! A partition's jobs and its offset, which move together or not at all.

use runprint_model::{
    AgentName, ProfileId,
    v1::{Profile, Run},
};

use crate::{Store, StoreError, jobs, now_ms};

/// The right to commit for one partition, until somebody claims it again.
#[derive(Debug)]
pub struct Lease {
    log: String,
    partition: u32,
    fence: i64,
    resume_at: u64,
}

impl Lease {
    /// The first offset that was in no checkpoint when the partition was claimed.
    pub fn resume_at(&self) -> u64 {
        self.resume_at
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
        let (fence, next_offset): (i64, i64) = sqlx::query_as(
            "INSERT INTO log_partitions (log, number, fence, next_offset) VALUES ($1, $2, 1, 0)
             ON CONFLICT (log, number) DO UPDATE SET fence = log_partitions.fence + 1
             RETURNING fence, next_offset",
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
            resume_at: next_offset.cast_unsigned(),
        })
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

    /// Writes the offset, checkpoints, identities, profiles and notices in one transaction.
    /// Fails with [`StoreError::Fenced`] if the partition has been claimed since `lease`.
    pub async fn commit_partition(
        &self,
        lease: &Lease,
        next_offset: u64,
        updates: Vec<JobUpdate>,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin().await?;
        // It comes first because it locks the row: a claim waits for this transaction.
        let moved = sqlx::query(
            "UPDATE log_partitions SET next_offset = $1
             WHERE log = $2 AND number = $3 AND fence = $4",
        )
        .bind(next_offset.cast_signed())
        .bind(&lease.log)
        .bind(i64::from(lease.partition))
        .bind(lease.fence)
        .execute(&mut *transaction)
        .await?;
        if moved.rows_affected() == 0 {
            return Err(StoreError::Fenced(lease.partition));
        }
        for update in updates {
            sqlx::query(
                "INSERT INTO checkpoints (profile_id, log, partition_number, sealed, updated_ms, state)
                 VALUES ($1, $2, $3, $4, $5, $6)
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
            if let Some(run) = &update.identified {
                jobs::identify(&mut transaction, update.id, &update.agent, run).await?;
            }
            if let Some(profile) = &update.sealed {
                jobs::seal(&mut transaction, profile).await?;
            }
        }
        Ok(transaction.commit().await?)
    }
}
