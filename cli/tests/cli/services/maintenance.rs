//! `migrate` and `dead-letters`.

use std::process::Stdio;

use runprint_rig::postgres::Postgres;

use super::harness::*;

pub const SERVE: &str = "serve --agent-token-file token --checkpoint-interval 100ms";

pub fn succeed(host: &Host, line: &str) -> String {
    let output = host.run(line);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn refuse(host: &Host, line: &str, cause: &str) {
    let output = host.run(line);
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{error}");
    assert!(error.contains(cause), "{error}");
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
