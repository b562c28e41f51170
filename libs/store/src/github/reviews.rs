//! The review of each head of a pull request.

use std::collections::BTreeSet;

use prost::Message;
use runprint_model::{
    CommitSha,
    review::{profile_ids, unrecorded_jobs},
    search::text_key,
    time::milliseconds,
    v1::{Profile, Review},
};
use sqlx::Row;

use super::TaskLease;
use crate::{
    RepoId, Store, StoreError,
    rows::{message, narrow},
};

impl Store {
    /// The pull request's present head is in [`Self::pull`].
    pub async fn review(
        &self,
        repo: &RepoId,
        pull_request: u64,
        head: &CommitSha,
    ) -> Result<Option<Review>, StoreError> {
        let sql = "SELECT review FROM reviews
            WHERE github_host = $1 AND repository_id = $2 AND pull_request = $3 AND head_sha = $4";
        let query = repo.query(sql).bind(pull_request.cast_signed());
        let row = query.bind(head.as_str()).fetch_optional(&self.pool).await?;
        row.map(|row| message(&row, "review")).transpose()
    }

    /// Each as [`Self::reviewed_profile`] gives it. One that is gone is left out.
    pub async fn reviewed_profiles(
        &self,
        ids: &BTreeSet<&str>,
    ) -> Result<Vec<Profile>, StoreError> {
        let mut profiles = Vec::with_capacity(ids.len());
        for id in ids {
            profiles.extend(self.reviewed_profile(id.parse()?).await?);
        }
        Ok(profiles)
    }

    /// Stores it, unless the task's lease has passed to another replica.
    pub async fn put_review(
        &self,
        lease: &TaskLease,
        review: &Review,
        now_ms: i64,
    ) -> Result<(), StoreError> {
        let unrecorded = unrecorded_jobs(review);
        let times = unrecorded
            .clone()
            .flat_map(|job| [job.started_at, job.completed_at]);
        let times = times.map(|at| milliseconds(at).unwrap_or(now_ms));
        let (started_ms, ended_ms) = (times.clone().min().unwrap_or(0), times.max().unwrap_or(0));
        let mut transaction = self.begin().await?;
        lease.hold(&mut transaction).await?;
        let sql = "INSERT INTO reviews
                (github_host, repository_id, pull_request, head_sha, updated_ms, review,
                counted_ms, repository_name, unrecorded, ended_ms, duration_ms)
            VALUES ($1, $2, $3, $4, $5, $6, $5, $7, $8, $9, $10)
            ON CONFLICT (github_host, repository_id, pull_request, head_sha)
            DO UPDATE SET updated_ms = $5, review = $6, ended_ms = $9, duration_ms = $10,
                counted_ms = $5, repository_name = $7, unrecorded = $8 RETURNING id";
        let row = (lease.repo.query(sql))
            .bind(review.pull_request.cast_signed())
            .bind(review.head_sha.as_str())
            .bind(now_ms)
            .bind(review.encode_to_vec())
            .bind(text_key(&review.repository))
            .bind(narrow(unrecorded.count()))
            .bind(ended_ms)
            .bind(ended_ms - started_ms)
            .fetch_one(&mut *transaction)
            .await?;
        let id: i64 = row.try_get(0)?;
        let sql = "INSERT INTO base_branches (github_host, repository_id, branch)
            VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let query = lease.repo.query(sql).bind(review.base_ref.as_str());
        query.execute(&mut *transaction).await?;

        let query =
            sqlx::query_scalar("SELECT profile_id FROM review_profiles WHERE review_id = $1");
        let held: Vec<String> = query.bind(id).fetch_all(&mut *transaction).await?;
        let held: BTreeSet<_> = held.iter().map(String::as_str).collect();
        let used = profile_ids(review);
        for profile in used.symmetric_difference(&held) {
            let query = sqlx::query(if used.contains(profile) {
                "INSERT INTO review_profiles (review_id, profile_id) VALUES ($1, $2)"
            } else {
                "DELETE FROM review_profiles WHERE review_id = $1 AND profile_id = $2"
            });
            let query = query.bind(id).bind(*profile);
            query.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
