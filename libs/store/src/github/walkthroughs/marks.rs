//! What each reviewer has read.

use runprint_walkthrough::{
    Key, Seen, Walkthrough,
    model::{Mark, Person},
};

use super::pull::{ExplainedPull, Unchanged, announce};
use crate::{RepoId, Store, StoreError};

impl Store {
    /// Only a mark by someone who `could_write` can count at the gate.
    pub async fn mark(
        &self,
        pull: &ExplainedPull,
        reviewer: &Person,
        could_write: bool,
        keys: &[Key],
    ) -> Result<(), Unchanged> {
        let mut transaction = self.change(pull).await?;
        let sql =
            "INSERT INTO walkthrough_marks (pull_id, user_id, content_key, login, could_write)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT (pull_id, user_id, content_key)
            DO UPDATE SET login = $4, could_write = $5";
        for key in keys {
            let query = sqlx::query(sql)
                .bind(pull.id)
                .bind(reviewer.id.cast_signed());
            let query = query.bind(key.as_str()).bind(&*reviewer.login);
            let query = query.bind(i64::from(could_write));
            query.execute(&mut *transaction).await?;
        }
        if could_write {
            return announce(transaction, &pull.repo, pull.number).await;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn unmark(
        &self,
        pull: &ExplainedPull,
        reviewer: u64,
        keys: &[Key],
    ) -> Result<(), Unchanged> {
        let mut transaction = self.change(pull).await?;
        let sql = "DELETE FROM walkthrough_marks
            WHERE pull_id = $1 AND user_id = $2 AND content_key = $3 RETURNING could_write";
        let mut counted = false;
        for key in keys {
            let query = sqlx::query_scalar::<_, i64>(sql).bind(pull.id);
            let query = query.bind(reviewer.cast_signed()).bind(key.as_str());
            counted |= query.fetch_all(&mut *transaction).await? == [1];
        }
        if counted {
            return announce(transaction, &pull.repo, pull.number).await;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn seen(&self, pull: &ExplainedPull, reviewer: u64) -> Result<Seen, StoreError> {
        let sql = "SELECT content_key FROM walkthrough_marks WHERE pull_id = $1 AND user_id = $2";
        let query = sqlx::query_scalar::<_, String>(sql).bind(pull.id);
        let keys = query.bind(reviewer.cast_signed()).fetch_all(&self.pool);
        Ok(keys.await?.into_iter().map(Key::from).collect())
    }

    /// The marks of those who had write access.
    pub async fn writers_marks(&self, pull: &ExplainedPull) -> Result<Vec<Mark>, StoreError> {
        let sql = "SELECT user_id, login, content_key FROM walkthrough_marks
            WHERE pull_id = $1 AND could_write = 1";
        let query = sqlx::query_as::<_, (i64, String, String)>(sql).bind(pull.id);
        let rows = query.fetch_all(&self.pool).await?.into_iter();
        let marks = rows.map(|(id, reviewer, content_key)| Mark {
            reviewer_id: id.cast_unsigned(),
            reviewer,
            content_key,
        });
        Ok(marks.collect())
    }

    /// What the gate needs of a head: its walkthrough if it has one, and the marks that may count.
    pub async fn explanation(
        &self,
        repo: &RepoId,
        number: u64,
        head: &str,
    ) -> Result<(Option<Walkthrough>, Vec<Mark>), StoreError> {
        let Some(pull) = self.explained_pull(repo, number).await? else {
            return Ok((None, Vec::new()));
        };
        let walkthrough = self.walkthrough(&pull, Some(head)).await?;
        Ok((walkthrough, self.writers_marks(&pull).await?))
    }
}
