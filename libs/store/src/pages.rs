//! What only the report pages keep or look up: sessions, recent repositories, and the review
//! that a profile is part of.

use prost::Message;
use runprint_model::{CommitSha, ProfileId, v1::Review};
use sqlx::{Row, any::AnyRow};

use crate::{RepoId, Store, StoreError, rows::now_ms};

/// Whom a browser is signed in as.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Session {
    User {
        github_host: String,
        id: u64,
        login: String,
    },
    /// A reader token, by its id.
    Token(String),
}

impl Store {
    /// Stores it under the digest of its secret, and drops those that have run out.
    pub async fn put_session(
        &self,
        digest: &[u8],
        session: &Session,
        life_ms: i64,
    ) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM sessions WHERE expires_ms <= $1");
        query.bind(now_ms()).execute(&self.pool).await?;
        let (host, id, login, token) = match session {
            Session::User {
                github_host,
                id,
                login,
            } => (github_host.as_str(), *id, login.as_str(), ""),
            Session::Token(id) => ("", 0, "", id.as_str()),
        };
        sqlx::query(
            "INSERT INTO sessions (digest, github_host, user_id, login, token_id, expires_ms)
             VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(digest.to_vec())
        .bind(host)
        .bind(id.cast_signed())
        .bind(login)
        .bind(token)
        .bind(now_ms().saturating_add(life_ms))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// `None` once it has run out.
    pub async fn session(&self, digest: &[u8]) -> Result<Option<Session>, StoreError> {
        let query = sqlx::query(
            "SELECT github_host, user_id, login, token_id FROM sessions
             WHERE digest = $1 AND expires_ms > $2",
        );
        let query = query.bind(digest.to_vec()).bind(now_ms());
        let Some(row) = query.fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        Ok(Some(match row.try_get::<i64, _>("user_id")? {
            0 => Session::Token(row.try_get("token_id")?),
            id => Session::User {
                github_host: row.try_get("github_host")?,
                id: id.cast_unsigned(),
                login: row.try_get("login")?,
            },
        }))
    }

    pub async fn end_session(&self, digest: &[u8]) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM sessions WHERE digest = $1");
        query.bind(digest.to_vec()).execute(&self.pool).await?;
        Ok(())
    }

    /// The repositories with a confirmed job, the last recorded first.
    pub async fn recent_repositories(
        &self,
        limit: usize,
    ) -> Result<Vec<(RepoId, String)>, StoreError> {
        let query = sqlx::query(
            "SELECT github_host, repository_id, name FROM repositories
             ORDER BY last_recorded_ms DESC, name LIMIT $1",
        );
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let rows = query.bind(limit).fetch_all(&self.pool).await?;
        rows.iter().map(named).collect()
    }

    /// The newest review of `head` that refers to the profile, and by preference the one of
    /// `pull_request`: two pull requests may have the same head.
    pub async fn review_with(
        &self,
        profile: ProfileId,
        head: &CommitSha,
        pull_request: u64,
    ) -> Result<Option<Review>, StoreError> {
        let query = sqlx::query(
            "SELECT review FROM review_profiles JOIN reviews ON reviews.id = review_id
             WHERE profile_id = $1 AND head_sha = $2
             ORDER BY pull_request = $3 DESC, reviews.id DESC LIMIT 1",
        );
        let query = query.bind(profile.to_string()).bind(head.as_str());
        let query = query.bind(pull_request.cast_signed());
        let row = query.fetch_optional(&self.pool).await?;
        row.map(|row| Ok(Review::decode(row.try_get::<&[u8], _>(0)?)?))
            .transpose()
    }
}

fn named(row: &AnyRow) -> Result<(RepoId, String), StoreError> {
    let repo = RepoId {
        host: row.try_get("github_host")?,
        id: row.try_get::<i64, _>("repository_id")?.cast_unsigned(),
    };
    Ok((repo, row.try_get("name")?))
}
