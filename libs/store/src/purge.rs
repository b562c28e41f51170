//! Purging a profile.

use runprint_model::{
    ProfileId,
    capture::purged,
    v1::{Profile, Run},
};
use sqlx::AnyConnection;

use crate::{
    RepoId, ReportedJob, Store, StoreError, alerts,
    github::{self, Task},
    jobs,
    rows::now_ms,
};

impl Store {
    /// Removes all that was recorded of a job, running or sealed, and keeps later batches out.
    /// Its identity stays, with an empty profile whose gap says why, so that whatever refers to
    /// it shows missing evidence.
    pub async fn purge(&self, job: &ReportedJob) -> Result<(), StoreError> {
        let earlier = match self.profile(job.id).await {
            Err(StoreError::Decode(_)) => None,
            found => found?,
        };
        let id = job.id.to_string();
        let mut emptied = purged(Profile {
            id: id.clone(),
            run: Some(job.run.clone()).filter(|run| *run != Run::default()),
            ..earlier.unwrap_or_default()
        });
        emptied
            .recorder
            .get_or_insert_default()
            .agent
            .clone_from(&job.agent);
        let mut transaction = self.begin().await?;
        // A profiler's commit locks its partition first, so it is wholly before this or after.
        let lock = sqlx::query("UPDATE log_partitions SET fence = fence");
        lock.execute(&mut *transaction).await?;
        let query = sqlx::query(
            "INSERT INTO purged_profiles (profile_id, purged_ms) VALUES ($1, $2)
             ON CONFLICT (profile_id) DO UPDATE SET purged_ms = $2
             WHERE purged_profiles.purged_ms = 0",
        );
        let query = query.bind(id.as_str()).bind(now_ms());
        if query.execute(&mut *transaction).await?.rows_affected() > 0 {
            let query = sqlx::query("DELETE FROM checkpoints WHERE profile_id = $1");
            query.bind(id.as_str()).execute(&mut *transaction).await?;
            jobs::seal(&mut transaction, &emptied).await?;
            alerts::forget_profile(&mut transaction, &id).await?;
            github::forget_step_names(&mut transaction, job.id).await?;
        }
        let pulls = pulls_that_show(&mut transaction, &id).await?;
        transaction.commit().await?;
        for (host, id, number) in pulls {
            let id = id.cast_unsigned();
            let task = Task::PullRequest(number.cast_unsigned());
            self.wake(&RepoId { host, id }, task, 0).await?;
        }
        self.empty_write_ahead_log().await
    }

    /// Does the purges that a restore has carried over, which have no time yet.
    pub(crate) async fn finish_purges(&self) -> Result<(), StoreError> {
        let sql = "SELECT profile_id FROM purged_profiles WHERE purged_ms = 0";
        let ids: Vec<String> = sqlx::query_scalar(sql).fetch_all(&self.pool).await?;
        for id in ids {
            if let Some(job) = self.job(id.parse()?).await? {
                self.purge(&job).await?;
                continue;
            }
            let query = sqlx::query("DELETE FROM checkpoints WHERE profile_id = $1");
            query.bind(&id).execute(&self.pool).await?;
            let sql = "UPDATE purged_profiles SET purged_ms = $2 WHERE profile_id = $1";
            sqlx::query(sql)
                .bind(&id)
                .bind(now_ms())
                .execute(&self.pool)
                .await?;
        }
        Ok(())
    }

    pub async fn is_purged(&self, id: ProfileId) -> Result<bool, StoreError> {
        let query = sqlx::query("SELECT purged_ms FROM purged_profiles WHERE profile_id = $1");
        let found = query
            .bind(id.to_string())
            .fetch_optional(&self.pool)
            .await?;
        Ok(found.is_some())
    }
}

/// Those whose comment was made from the profile, as a job's or as a baseline.
async fn pulls_that_show(
    connection: &mut AnyConnection,
    id: &str,
) -> Result<Vec<(String, i64, i64)>, StoreError> {
    let query = sqlx::query_as(
        "SELECT p.github_host, p.repository_id, p.number FROM review_profiles
         JOIN reviews r ON r.id = review_id
         JOIN pull_requests p ON p.github_host = r.github_host
            AND p.repository_id = r.repository_id AND p.number = r.pull_request
            AND p.head_sha = r.head_sha
         WHERE profile_id = $1",
    );
    Ok(query.bind(id).fetch_all(connection).await?)
}
