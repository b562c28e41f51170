//! Backups of a PostgreSQL store, made and read by PostgreSQL's own programs.

use std::{
    path::Path,
    process::{Output, Stdio},
    time::Duration,
};

use percent_encoding::percent_decode_str;
use sqlx::Executor;
use tokio::{
    io::{self, AsyncWriteExt},
    process::{Child, Command},
};
use url::Url;

use super::common::{BackupError, WITHDRAW_PROGRESS, carry_over};
use crate::{database_url::DatabaseUrl, migrate::created, store::Store};

struct Program(&'static str, Command);

impl Program {
    fn new(name: &'static str, arguments: &[&str]) -> Self {
        let mut command = Command::new(name);
        command
            .args(arguments)
            .kill_on_drop(true)
            .stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(name, command)
    }

    fn on(mut self, file: &Path) -> Result<Self, BackupError> {
        // Absolute, so that it is not taken for an option.
        self.1.arg(std::path::absolute(file)?);
        Ok(self)
    }

    /// Every user of the host can read a command line, so the password is not in it.
    fn connected_to(mut self, store: &DatabaseUrl) -> Self {
        let mut url = Url::parse(store.with_secrets()).expect("it was parsed before");
        if let Some(password) = url.password() {
            let password = percent_decode_str(password).decode_utf8_lossy();
            self.1.env("PGPASSWORD", &*password);
            let _ = url.set_password(None);
        }
        let pairs = url.query().unwrap_or_default().split('&');
        let (secret, rest): (Vec<_>, Vec<_>) = pairs.partition(|it| it.starts_with("password="));
        for pair in secret {
            let password = percent_decode_str(&pair["password=".len()..]).decode_utf8_lossy();
            self.1.env("PGPASSWORD", &*password);
        }
        let rest = rest.join("&");
        url.set_query(Some(rest.as_str()).filter(|it| !it.is_empty()));
        self.1.args(["--no-password", "--dbname", url.as_str()]);
        self
    }

    fn start(&mut self) -> Result<Child, BackupError> {
        self.1.spawn().map_err(|error| {
            let cause = format!("{error}; install PostgreSQL's client programs");
            BackupError::Program(self.0, cause)
        })
    }

    fn check(&self, output: Output) -> Result<Vec<u8>, BackupError> {
        let said = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(BackupError::Program(self.0, said.trim().to_owned()))
    }

    async fn run(mut self) -> Result<Vec<u8>, BackupError> {
        let output = self.start()?.wait_with_output().await?;
        self.check(output)
    }
}

pub async fn dump(store: &DatabaseUrl, copy: &Path) -> Result<(), BackupError> {
    let dump = Program::new("pg_dump", &["--format=custom", "--file"]).on(copy)?;
    dump.connected_to(store).run().await.map(drop)
}

pub async fn restore(url: &DatabaseUrl, copy: &Path) -> Result<(), BackupError> {
    verify(copy).await?;
    if has_other_users(url).await? {
        return Err(BackupError::InUse);
    }
    // So that the tables exist from which the rest is carried over.
    Store::open(url).await?.close().await?;
    replace(url, copy).await?;
    let store = Store::open(url).await?;
    store.pool.execute(WITHDRAW_PROGRESS).await?;
    Ok(store.close().await?)
}

async fn verify(copy: &Path) -> Result<(), BackupError> {
    Program::new("pg_restore", &["--version"]).run().await?;
    let read = async |flag| {
        let output = Program::new("pg_restore", &[flag]).on(copy)?.run().await;
        output.map_err(|error| BackupError::Damaged(error.to_string()))
    };
    read("--file=/dev/null").await?;
    let contents = read("--list").await?;
    let mut entries = contents
        .split(|byte| *byte == b'\n')
        .map(String::from_utf8_lossy);
    if !entries.any(|it| it.contains(" TABLE DATA ") && it.contains(" _sqlx_migrations ")) {
        return Err(BackupError::Damaged("it has none of our tables".to_owned()));
    }
    Ok(())
}

/// A session stays listed for a moment after it has ended.
async fn has_other_users(url: &DatabaseUrl) -> Result<bool, BackupError> {
    let sql = "SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'runprint'";
    let (mut connection, _) = url.connect().await?;
    for _ in 0..20 {
        if connection.fetch_optional(sql).await?.is_none() {
            return Ok(false);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(true)
}

/// In one transaction, which is committed only if the whole dump was read. Our tables go first,
/// since the dump may be of an earlier schema that lacks some.
async fn replace(url: &DatabaseUrl, copy: &Path) -> Result<(), BackupError> {
    let before = format!(
        "BEGIN; CREATE TEMP TABLE present_tokens AS TABLE tokens;
        CREATE TEMP TABLE present_purged_profiles AS TABLE purged_profiles;
        DROP TABLE _sqlx_migrations, {} CASCADE; DROP FUNCTION {};\n",
        created("TABLE").join(", "),
        created("FUNCTION").join(", ")
    );
    let after = format!(
        "\nRESET search_path; {} COMMIT;\n",
        carry_over("present_", "")
    );
    let flags = ["--file=-", "--clean", "--if-exists", "--no-owner"];
    let mut reader = Program::new("pg_restore", &flags).on(copy)?;
    let flags = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"];
    let mut writer = Program::new("psql", &flags).connected_to(url);
    writer.1.stdin(Stdio::piped());
    let (mut reading, mut writing) = (reader.start()?, writer.start()?);
    let pipes = reading.stdout.take().zip(writing.stdin.take());
    let (mut script, mut input) = pipes.expect("both are piped");
    let feeding = async move {
        input.write_all(before.as_bytes()).await?;
        io::copy(&mut script, &mut input).await?;
        reader.check(reading.wait_with_output().await?)?;
        input.write_all(after.as_bytes()).await?;
        Ok(())
    };
    let (outcome, output) = tokio::join!(feeding, writing.wait_with_output());
    writer.check(output?)?;
    outcome
}
