//! One walkthrough for each head, with its attachments.

use prost::Message;
use runprint_walkthrough::{Walkthrough, attachment::digests, model::Attachment};
use sqlx::{AnyConnection, Row};

use super::pull::{ExplainedPull, Unchanged, announce};
use crate::{RepoId, Store, StoreError};

/// For all of a pull request's walkthroughs and attachments. Anybody can open one.
pub const MAX_PULL_BYTES: i64 = 256 << 20;

pub struct Upload {
    pub attachment: Attachment,
    pub content: Vec<u8>,
}

impl Store {
    /// Replaces the walkthrough of its head. Attachments that none uses any more are deleted.
    pub async fn put_walkthrough(
        &self,
        repo: &RepoId,
        number: u64,
        walkthrough: &Walkthrough,
        uploads: Vec<Upload>,
    ) -> Result<(), Unchanged> {
        let mut transaction = self.begin().await?;
        let sql = "INSERT INTO explained_pulls
                (github_host, repository_id, number, version, merged_ms, merged_head)
            VALUES ($1, $2, $3, 1, 0, '') ON CONFLICT (github_host, repository_id, number)
            DO UPDATE SET version = explained_pulls.version + 1
            WHERE explained_pulls.merged_head = '' RETURNING id, version";
        let query = repo.query(sql).bind(number.cast_signed());
        let row = query.fetch_all(&mut *transaction).await?.pop();
        let row = row.ok_or(Unchanged::Frozen)?;
        let (pull, version): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);

        let sql = "INSERT INTO walkthroughs (pull_id, head_sha, version, walkthrough)
            VALUES ($1, $2, $3, $4)
            ON CONFLICT (pull_id, head_sha) DO UPDATE SET version = $3, walkthrough = $4";
        let query = sqlx::query(sql).bind(pull).bind(&*walkthrough.head_sha);
        let query = query.bind(version).bind(walkthrough.encode_to_vec());
        query.execute(&mut *transaction).await?;
        attach(&mut transaction, pull, walkthrough, uploads).await?;

        let sql = "SELECT CAST(SUM(size) AS BIGINT) FROM (
            SELECT LENGTH(walkthrough) AS size FROM walkthroughs WHERE pull_id = $1 UNION ALL
            SELECT LENGTH(content) FROM walkthrough_attachments WHERE pull_id = $1) AS sizes";
        let query = sqlx::query_scalar::<_, i64>(sql).bind(pull);
        if query.fetch_one(&mut *transaction).await? > MAX_PULL_BYTES {
            return Err(Unchanged::Full(format!(
                "the pull request's walkthroughs and attachments would pass {} MiB",
                MAX_PULL_BYTES >> 20
            )));
        }
        announce(transaction, repo, number).await
    }

    /// The heads that have a walkthrough, in the order in which they first got one.
    pub async fn explained_heads(&self, pull: &ExplainedPull) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT head_sha FROM walkthroughs WHERE pull_id = $1 ORDER BY id";
        let query = sqlx::query_scalar(sql).bind(pull.id);
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// That of this head, or with none, the one that was applied last.
    pub async fn walkthrough(
        &self,
        pull: &ExplainedPull,
        head: Option<&str>,
    ) -> Result<Option<Walkthrough>, StoreError> {
        let sql = "SELECT walkthrough FROM walkthroughs WHERE id = (SELECT id FROM walkthroughs
            WHERE pull_id = $1 AND (head_sha = $2 OR $2 = '') ORDER BY version DESC LIMIT 1)";
        let query = sqlx::query(sql)
            .bind(pull.id)
            .bind(head.unwrap_or_default());
        let row = query.fetch_optional(&self.pool).await?;
        row.map(|row| Ok(Walkthrough::decode(row.try_get::<&[u8], _>(0)?)?))
            .transpose()
    }

    /// They have no names here.
    pub async fn attachments(&self, pull: &ExplainedPull) -> Result<Vec<Attachment>, StoreError> {
        let sql = "SELECT digest, media_type, CAST(LENGTH(content) AS BIGINT)
            FROM walkthrough_attachments WHERE pull_id = $1";
        let query = sqlx::query_as::<_, (String, String, i64)>(sql).bind(pull.id);
        let rows = query.fetch_all(&self.pool).await?.into_iter();
        let described = rows.map(|(digest, media_type, size)| Attachment {
            name: String::new(),
            digest,
            media_type,
            size: size.cast_unsigned(),
        });
        Ok(described.collect())
    }

    /// Its media type and its content.
    pub async fn attachment(
        &self,
        pull: &ExplainedPull,
        digest: &str,
    ) -> Result<Option<(String, Vec<u8>)>, StoreError> {
        let sql = "SELECT media_type, content FROM walkthrough_attachments
            WHERE pull_id = $1 AND digest = $2";
        let query = sqlx::query_as(sql).bind(pull.id).bind(digest);
        Ok(query.fetch_optional(&self.pool).await?)
    }
}

async fn attach(
    connection: &mut AnyConnection,
    pull: i64,
    walkthrough: &Walkthrough,
    uploads: Vec<Upload>,
) -> Result<(), sqlx::Error> {
    for Upload {
        attachment,
        content,
    } in uploads
    {
        let sql = "INSERT INTO walkthrough_attachments (pull_id, digest, media_type, content)
            VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let query = sqlx::query(sql).bind(pull).bind(attachment.digest);
        let query = query.bind(attachment.media_type).bind(content);
        query.execute(&mut *connection).await?;
    }
    let head = walkthrough.head_sha.as_str();
    let sql = "DELETE FROM walkthrough_attachment_uses WHERE pull_id = $1 AND head_sha = $2";
    let query = sqlx::query(sql).bind(pull).bind(head);
    query.execute(&mut *connection).await?;
    for digest in digests(walkthrough) {
        let sql = "INSERT INTO walkthrough_attachment_uses (pull_id, digest, head_sha)
            VALUES ($1, $2, $3)";
        let query = sqlx::query(sql).bind(pull).bind(digest).bind(head);
        query.execute(&mut *connection).await?;
    }
    let sql = "DELETE FROM walkthrough_attachments WHERE pull_id = $1 AND digest NOT IN
        (SELECT digest FROM walkthrough_attachment_uses WHERE pull_id = $1)";
    sqlx::query(sql).bind(pull).execute(connection).await?;
    Ok(())
}
