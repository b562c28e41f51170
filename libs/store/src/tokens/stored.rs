//! The table of tokens. Only a secret's digest is in it.

use runprint_model::{
    secret::Digest,
    token::{NewToken, Role, Token, TokenError, TokenScope},
};
use sqlx::{Any, AnyConnection, Row, Transaction, any::AnyRow};

use crate::{Store, StoreError, rows::now_ms};

impl Store {
    /// Registering a secret again under its name and role only replaces the patterns given.
    pub async fn create_token(
        &self,
        new: NewToken,
        digest: Digest,
    ) -> Result<Result<Token, TokenError>, StoreError> {
        let mut transaction = self.begin_watched_change().await?;
        let query = sqlx::query(
            "SELECT * FROM tokens WHERE name = $1 OR digest = $2 ORDER BY created_ms DESC, id",
        );
        let query = query.bind(new.name.as_str()).bind(digest.0.to_vec());
        let related = read(query.fetch_all(&mut *transaction).await?)?;
        let token = new.beside(&related, digest, now_ms());
        if let Ok(token) = &token {
            write(&mut transaction, token, digest).await?;
            transaction.commit().await?;
        }
        Ok(token)
    }

    /// Revoked ones too, oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>, StoreError> {
        let query = sqlx::query("SELECT * FROM tokens ORDER BY created_ms, id");
        let found = read(query.fetch_all(&self.pool).await?)?;
        Ok(found.into_iter().map(|(_, token)| token).collect())
    }

    pub async fn has_agent_token(&self) -> Result<bool, StoreError> {
        let valid = self.valid_tokens().await?;
        Ok(valid.iter().any(|(_, token)| token.role == Role::Agent))
    }

    /// Revokes the token with this id, or all with this name, and returns them.
    pub async fn revoke_tokens(&self, id_or_name: &str) -> Result<Vec<Token>, StoreError> {
        let mut transaction = self.begin_watched_change().await?;
        let query = sqlx::query(
            "UPDATE tokens SET revoked_ms = CASE WHEN revoked_ms = 0 THEN $2 ELSE revoked_ms END
             WHERE id = $1 OR name = $1 RETURNING *",
        );
        let query = query.bind(id_or_name).bind(now_ms());
        let revoked = read(query.fetch_all(&mut *transaction).await?)?;
        transaction.commit().await?;
        Ok(revoked.into_iter().map(|(_, token)| token).collect())
    }

    pub(super) async fn valid_tokens(&self) -> Result<Vec<(Digest, Token)>, StoreError> {
        let query = sqlx::query("SELECT * FROM tokens WHERE revoked_ms = 0");
        read(query.fetch_all(&self.pool).await?)
    }

    pub(super) async fn tokens_version(&self) -> Result<i64, StoreError> {
        let query = sqlx::query_scalar("SELECT version FROM tokens_version");
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// Of the tokens or the rules. The version's row is also the lock that puts changes in a line.
    pub(crate) async fn begin_watched_change(
        &self,
    ) -> Result<Transaction<'static, Any>, StoreError> {
        let mut transaction = self.begin().await?;
        let raise = sqlx::query("UPDATE tokens_version SET version = version + 1");
        raise.execute(&mut *transaction).await?;
        Ok(transaction)
    }
}

/// Leaves out tokens of a role that only a later release knows, which are good for nothing here.
fn read(rows: Vec<AnyRow>) -> Result<Vec<(Digest, Token)>, StoreError> {
    let mut tokens = Vec::new();
    for row in rows {
        let role = row.try_get::<&str, _>("role")?.parse();
        let digest = row.try_get::<&[u8], _>("digest")?.try_into();
        let (Ok(role), Ok(digest)) = (role, digest) else {
            continue;
        };
        let patterns = |column| {
            let text = row.try_get::<&str, _>(column);
            text.map(|text| text.lines().map(str::to_owned).collect())
        };
        let token = Token {
            id: row.try_get("id")?,
            name: row.try_get("name")?,
            role,
            scope: TokenScope {
                repositories: patterns("repositories")?,
                runners: patterns("runners")?,
                agents: patterns("agents")?,
            },
            created_ms: row.try_get("created_ms")?,
            revoked_ms: Some(row.try_get("revoked_ms")?).filter(|at| *at != 0),
        };
        tokens.push((Digest(digest), token));
    }
    Ok(tokens)
}

async fn write(
    connection: &mut AnyConnection,
    token: &Token,
    digest: Digest,
) -> Result<(), StoreError> {
    sqlx::query(
        "INSERT INTO tokens
            (id, digest, name, role, repositories, runners, agents, created_ms, revoked_ms)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0)
         ON CONFLICT (id) DO UPDATE SET repositories = $5, runners = $6, agents = $7",
    )
    .bind(token.id.as_str())
    .bind(digest.0.to_vec())
    .bind(token.name.as_str())
    .bind(token.role.as_str())
    .bind(token.scope.repositories.join("\n"))
    .bind(token.scope.runners.join("\n"))
    .bind(token.scope.agents.join("\n"))
    .bind(token.created_ms)
    .execute(connection)
    .await?;
    Ok(())
}
