//! `migrate`, `backup` and `dead-letters`, and restoring as docs/durability.md tells it.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use runprint_rig::postgres::Postgres;

use super::harness::*;

const SERVE: &str = "serve --agent-token-file token --checkpoint-interval 100ms";

fn succeed(host: &Host, line: &str) -> String {
    let output = host.run(line);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn refuse(host: &Host, line: &str, cause: &str) {
    let output = host.run(line);
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{error}");
    assert!(error.contains(cause), "{error}");
}

/// Job 1 ends before the backup, 2 spans it, and 3 is after it.
async fn jobs_around(back_up: impl FnOnce()) {
    submit(&job(2)[..1]).await;
    submit(&job(1)).await;
    assert_whole(1).await;
    back_up();
    submit(&job(2)[1..]).await;
    submit(&job(3)).await;
    for job in [2, 3] {
        assert_whole(job).await;
    }
}

#[tokio::test]
async fn a_restored_sqlite_store_catches_up_from_the_log() {
    let host = Host::new();
    let path = |name: &str| host.folder.path().join(name);
    refuse(&host, "backup copy.db", "cannot read the store");
    assert!(!path("copy.db").exists() && !path("runprint-data").exists());

    let serve = host.start(SERVE);
    jobs_around(|| drop(succeed(&host, "backup copy.db"))).await;
    refuse(&host, "backup copy.db", "File exists");
    let mode = path("copy.db").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    terminate(serve).await;

    for suffix in ["", "-wal", "-shm"] {
        let _ = fs::remove_file(path(&format!("runprint-data/store.db{suffix}")));
    }
    fs::copy(path("copy.db"), path("runprint-data/store.db")).unwrap();
    let api = host.start("api --data-dir runprint-data");
    assert_whole(1).await;
    assert!(get_profile(&id(3).to_string()).await.is_err());
    terminate(api).await;
    let serve = host.start(SERVE);
    for job in 1..=3 {
        assert_whole(job).await;
    }
    terminate(serve).await;

    // On a new host, with no log: what the backup has, and all that comes after.
    fs::create_dir(path("new")).unwrap();
    fs::copy(path("copy.db"), path("new/store.db")).unwrap();
    let _serve = host.start(&format!("{SERVE} --data-dir new --silence-deadline 1s"));
    submit(&job(4)).await;
    for job in [1, 4] {
        assert_whole(job).await;
    }
    assert!(!sealed(2).await.capture.unwrap().complete);
}

#[tokio::test]
async fn a_postgres_store_catches_up_even_when_restored_under_a_running_profiler() {
    let host = Host::new();
    let postgres = Postgres::start();
    let url = postgres.url();
    let client = |program, arguments: &str| {
        let mut command = Postgres::client(program);
        command.current_dir(&host.folder).args(["--dbname", &url]);
        let output = command.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    refuse(&host, &format!("backup copy --database {url}"), "pg_dump");

    let _serve = host.start(&format!("{SERVE} --database {url}"));
    jobs_around(|| client("pg_dump", "--format=custom --file=store.dump")).await;
    client(
        "pg_restore",
        "--clean --if-exists --single-transaction store.dump",
    );
    assert!(get_profile(&id(3).to_string()).await.is_err());

    // Its lease is still the store's, and its offset is not.
    submit(&job(4)).await;
    for job in 1..=4 {
        assert_whole(job).await;
    }
}

#[test]
fn replicas_migrate_at_once_and_say_what_they_did() {
    let host = Host::new();
    let postgres = Postgres::start();
    refuse(&host, "migrate", "set --database or --data-dir");
    for place in [
        "--data-dir data".to_owned(),
        format!("--database {}", postgres.url()),
    ] {
        let replicas = [(); 4].map(|()| {
            let mut command = host.command(&format!("migrate {place}"));
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap()
        });
        for replica in replicas {
            let output = replica.wait_with_output().unwrap();
            assert!(output.status.success(), "{output:?}");
            assert!(output.stdout.starts_with(b"the schema is at version "));
        }
    }
    assert_eq!(
        succeed(&host, "dead-letters --data-dir data --json"),
        "[]\n"
    );
}

#[test]
fn a_retention_that_is_probably_a_slip_is_refused() {
    let host = Host::new();
    for text in ["90m", "0", "never"] {
        let line = format!("profiler --data-dir data --retention {text}");
        refuse(&host, &line, "a day or more");
    }
    host.start("profiler --data-dir data --retention forever");
}

async fn poison_is_listed_and_stops_nothing(host: &Host, log: &str) {
    let _serve = host.start(&format!("{SERVE} {log}"));
    let mut spoiled = job(1);
    (spoiled[1].compression, spoiled[1].payload) = (0, vec![0xff; 3]);
    submit(&spoiled).await;
    submit(&job(2)).await;
    assert_whole(2).await;
    assert!(!sealed(1).await.capture.unwrap().complete);

    let listed = succeed(host, &format!("dead-letters {log}"));
    assert_eq!(listed.lines().count(), 1, "{listed}");
    assert!(
        listed.contains(&format!("{}  {AGENT}/0101", id(1))),
        "{listed}"
    );
    let of = |job| {
        let json = succeed(
            host,
            &format!("dead-letters {log} --json --profile {}", id(job)),
        );
        serde_json::from_str::<Vec<serde_json::Value>>(&json).unwrap()
    };
    assert_eq!(of(1)[0]["part"], "payload");
    assert!(of(2).is_empty());
}

#[tokio::test]
async fn dead_letters_in_the_embedded_log() {
    let host = Host::new();
    refuse(&host, "dead-letters", "there is no event log");
    poison_is_listed_and_stops_nothing(&host, "--data-dir data").await;
}

#[cfg(feature = "kafka")]
#[tokio::test]
async fn dead_letters_in_kafka() {
    let host = Host::new();
    let kafka = runprint_rig::kafka::Kafka::start();
    let log = format!("--kafka-brokers {} --kafka-partitions 2", kafka.brokers());
    let migrate = format!("migrate --data-dir runprint-data {log}");
    refuse(
        &host,
        &format!("{migrate} --kafka-replicas 3"),
        "eplication factor",
    );
    assert!(succeed(&host, &migrate).ends_with("has its topics\n"));
    poison_is_listed_and_stops_nothing(&host, &log).await;
}
