//! What a search or a comparison could not see, from a running pipeline to the command line.

use runprint_model::v1::Run;
use runprint_rig::postgres::Postgres;
use runprint_store::{Commit, JobUpdate};

use super::*;
use crate::services::harness::{assert_metrics, eventually, job, submit, terminate};

async fn says(host: &Host, line: &str, words: &str) {
    eventually(words, async || {
        host.succeed(line).contains(words).then_some(())
    })
    .await;
}

/// `lose` makes the log lose what it has.
async fn a_backlog_and_a_loss_are_blind_spots(
    host: &Host,
    store: &str,
    log: &str,
    lose: impl FnOnce(),
) {
    let ingest = format!("ingest --agent-token-file token {log}");
    let profiler = format!(
        "profiler {store} {log} --checkpoint-interval 100ms --metrics-listen 127.0.0.1:7412"
    );
    let _api = host.start(&format!("api {store} --web-listen 127.0.0.1:7422"));
    let (taking, folding) = (host.start(&ingest), host.start(&profiler));
    says(host, "search 198.51.100.1", "No blind spot").await;
    terminate(folding).await;
    submit(&job(1)).await;
    let waiting = host.succeed("search 198.51.100.1");
    assert!(
        waiting.contains("No searched job") && waiting.contains("may not be stored yet"),
        "{waiting}"
    );
    let listed = outcome(&host.run("profile list --destination 198.51.100.1")).1;
    assert!(listed.contains("may not be stored yet"), "{listed}");

    let folding = host.start(&profiler);
    says(host, "search 198.51.100.1", "1 result").await;
    says(host, "search 198.51.100.1", "No blind spot").await;
    assert_metrics(&["runprint_profiler_lag_records{partition=\"0\"} 0"]).await;
    terminate(folding).await;
    submit(&job(2)).await;
    terminate(taking).await;
    lose();
    let _folding = host.start(&profiler);
    says(host, "search 198.51.100.2", "may be lost").await;
}

#[tokio::test]
async fn on_sqlite_and_the_embedded_log() {
    let host = Host::new();
    let lose = || std::fs::remove_file(host.folder.path().join("log/events.db")).unwrap();
    a_backlog_and_a_loss_are_blind_spots(
        &host,
        "--database sqlite:store.db",
        "--data-dir log",
        lose,
    )
    .await;
}

#[cfg(feature = "kafka")]
#[tokio::test]
async fn on_postgres_and_kafka() {
    use rdkafka::{
        ClientConfig, Offset, TopicPartitionList,
        admin::{AdminClient, AdminOptions},
    };

    let (host, postgres, kafka) = (
        Host::new(),
        Postgres::start(),
        runprint_rig::kafka::Kafka::start(),
    );
    let log = format!("--kafka-brokers {} --kafka-partitions 1", kafka.brokers());
    let lose = || {
        let mut config = ClientConfig::new();
        let admin: AdminClient<_> = config
            .set("bootstrap.servers", kafka.brokers())
            .create()
            .unwrap();
        let mut ends = TopicPartitionList::new();
        ends.add_partition_offset("runprint.events", 0, Offset::End)
            .unwrap();
        futures::executor::block_on(admin.delete_records(&ends, &AdminOptions::new())).unwrap();
    };
    a_backlog_and_a_loss_are_blind_spots(
        &host,
        &format!("--database {}", postgres.url()),
        &log,
        lose,
    )
    .await;
}

#[tokio::test]
async fn a_mistyped_repository_is_an_error_that_names_it() {
    let host = Host::new();
    filled(&host).await;
    let _api = host.start(API);
    for line in [
        "search a.test",
        "profile list",
        "profile diff 1111111 2222222",
    ] {
        let (code, text) = outcome(&host.run(&format!("{line} --repo acme/shpo")));
        assert!(
            code == 2 && text.contains("no job of acme/shpo is stored"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn two_commits_have_not_changed_only_once_no_job_is_running() {
    let host = Host::new();
    let store = filled(&host).await;
    let _api = host.start(API);
    let diff = || host.succeed("profile diff 1111111 6666666 --repo acme/shop");
    let same = profile(6, "acme/shop", false);
    store.put_profile(&same).await.unwrap();
    assert!(diff().contains("no change"));

    let running = JobUpdate {
        id: id(7),
        agent: "vm-1".parse().unwrap(),
        checkpoint: Vec::new(),
        identified: same.run.map(|run| Run {
            job: "lint".into(),
            ..run
        }),
        sealed: None,
    };
    let commit = Commit {
        jobs: vec![running],
        ..Commit::default()
    };
    let mut lease = store.claim_partition("log", 0).await.unwrap();
    store.commit_partition(&mut lease, &commit).await.unwrap();
    assert!(diff().starts_with("PENDING: 1 job") && !diff().contains("no change"));
}
