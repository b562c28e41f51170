//! Separate processes on Apache Kafka and PostgreSQL.

use nix::sys::signal::Signal;
use runprint_rig::{kafka::Kafka, postgres::Postgres};

use super::harness::*;

#[tokio::test]
async fn open_jobs_move_between_profilers_and_outlive_a_killed_one() {
    let host = Host::new();
    let (kafka, postgres) = (Kafka::start(), Postgres::start());
    let log = format!("--kafka-brokers {} --kafka-partitions 2", kafka.brokers());
    let database = format!("--database {}", postgres.url());
    let profiler = format!("profiler {log} {database} --checkpoint-interval 100ms");
    let ingest = host.start(&format!("ingest {log} --agent-token-file token"));
    let api = host.start(&format!("api {database}"));
    let mut first = host.start(&profiler);

    let jobs: Vec<_> = (1..=20).map(job).collect();
    let starts: Vec<_> = jobs.iter().map(|[start, _]| start.clone()).collect();
    let ends: Vec<_> = jobs.iter().map(|[_, end]| end.clone()).collect();
    submit(&starts).await;
    submit(&ends[..5]).await;
    for job in 1..=5 {
        assert_whole(job).await;
    }

    let mut second = host.start(&profiler);
    second.wait_for_output("reading");
    assert!(
        !second.output().contains("offset=0 "),
        "{}",
        second.output()
    );
    submit(&ends[5..12]).await;
    for job in 6..=12 {
        assert_whole(job).await;
    }
    assert!(
        second.output().contains("stored a profile"),
        "{}",
        second.output()
    );

    first.stop(Signal::SIGKILL);
    submit(&jobs.concat()).await;
    for job in (1..=20).rev() {
        assert_whole(job).await;
    }
    for service in [ingest, api, second] {
        terminate(service).await;
    }
    assert!(!host.folder.path().join("runprint-data").exists());
}

#[test]
fn brokers_that_are_not_there_are_reported_in_a_few_lines() {
    let host = Host::new();
    let output = host.run("ingest --agent-token-file token --kafka-brokers 127.0.0.1:9092");
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{error}");
    assert!(error.contains("Connection refused"), "{error}");
    assert!(
        error.contains("error: cannot open the event log at 127.0.0.1:9092"),
        "{error}"
    );
    assert!(error.lines().count() <= 6, "{error}");
}
