//! Where the store lives. Its text forms never show a password.

use std::{
    fmt::{self, Write},
    path::{Path, PathBuf},
    str::FromStr,
};

use sqlx::{
    AnyConnection, Connection,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// It does not quote the text, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("expected sqlite:PATH or postgres://USER:PASSWORD@HOST/DATABASE")]
pub struct InvalidDatabaseUrl;

#[derive(Clone)]
pub struct DatabaseUrl {
    /// `None` for PostgreSQL.
    file: Option<PathBuf>,
    with_secrets: String,
    shown: String,
}

impl DatabaseUrl {
    /// The file is created if it is missing.
    pub fn sqlite(path: &Path) -> Self {
        // With all of the path escaped, no URL parser takes a part of it for a host or a query.
        let mut url = "sqlite:".to_owned();
        for byte in path.as_os_str().as_encoded_bytes() {
            let _ = write!(url, "%{byte:02X}");
        }
        Self {
            file: Some(path.to_owned()),
            with_secrets: url + "?mode=rwc",
            shown: format!("sqlite:{}", path.display()),
        }
    }

    pub(crate) fn in_memory() -> Self {
        let url = "sqlite::memory:".to_owned();
        Self {
            file: Some(PathBuf::new()),
            with_secrets: url.clone(),
            shown: url,
        }
    }

    /// The host that would be reached without TLS, if it offered none. `PGHOST` and `PGSSLMODE`
    /// count as they do for the connection.
    pub fn plaintext_host(&self) -> Option<String> {
        if self.file.is_some() {
            return None;
        }
        let options: PgConnectOptions = self.with_secrets.parse().ok()?;
        let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
        let insists = matches!(
            options.get_ssl_mode(),
            PgSslMode::Require | PgSslMode::VerifyCa | PgSslMode::VerifyFull
        );
        (!is_socket && !insists).then(|| options.get_host().to_owned())
    }

    /// `None` for PostgreSQL.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self.file {
            Some(_) => Dialect::Sqlite,
            None => Dialect::Postgres,
        }
    }

    /// Makes one connection, and gives the URL with which more can be made.
    ///
    /// sqlx asks for `extra_float_digits` as it connects, and its `Any` driver cannot be told not
    /// to. `PgBouncer` refuses that. It reads no further than an empty name, which a NUL after the
    /// database's name makes, so it then sees the user and the database alone.
    pub(crate) async fn connect(&self) -> Result<(AnyConnection, String), sqlx::Error> {
        sqlx::any::install_default_drivers();
        let mut url = self.with_secrets.clone();
        let mut connected = AnyConnection::connect(&url).await;
        let refusal = connected
            .as_ref()
            .err()
            .and_then(|it| it.as_database_error());
        if refusal.is_some_and(|it| it.message().contains("parameter: extra_float_digits")) {
            let options: PgConnectOptions = url.parse()?;
            let database = options.get_database().unwrap_or(options.get_username());
            let mut ended = Url::parse(&url).map_err(sqlx::Error::config)?;
            ended
                .query_pairs_mut()
                .append_pair("dbname", &format!("{database}\0"));
            url = ended.into();
            connected = AnyConnection::connect(&url).await;
        }
        Ok((connected?, url))
    }

    pub(crate) fn with_secrets(&self) -> &str {
        &self.with_secrets
    }
}

impl FromStr for DatabaseUrl {
    type Err = InvalidDatabaseUrl;

    fn from_str(text: &str) -> Result<Self, InvalidDatabaseUrl> {
        if let Some(path) = text.strip_prefix("sqlite:") {
            return match path.strip_prefix("//").unwrap_or(path) {
                "" | ":memory:" => Err(InvalidDatabaseUrl),
                path => Ok(Self::sqlite(Path::new(path))),
            };
        }
        let mut url = Url::parse(text).map_err(|_| InvalidDatabaseUrl)?;
        if !matches!(url.scheme(), "postgres" | "postgresql") || url.cannot_be_a_base() {
            return Err(InvalidDatabaseUrl);
        }
        // It fails only where there is no host, and so no password.
        let _ = url.set_password(None);
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self {
            file: None,
            with_secrets: text.to_owned(),
            shown: url.into(),
        })
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_shown() {
        let text = "postgres://app:hunter2@db.test/runprint?password=hunter2";
        let url: DatabaseUrl = text.parse().unwrap();
        assert_eq!(format!("{url:?}"), "postgres://app@db.test/runprint");
        assert_eq!(url.with_secrets(), text);
    }

    #[test]
    fn only_files_and_postgres_are_databases() {
        for text in [
            "mysql://db.test/x",
            "runprint.db",
            "sqlite:",
            "sqlite::memory:",
        ] {
            assert!(text.parse::<DatabaseUrl>().is_err(), "{text}");
        }
        let url: DatabaseUrl = "sqlite:///data/a.db".parse().unwrap();
        assert_eq!(url.to_string(), "sqlite:/data/a.db");
    }
}
