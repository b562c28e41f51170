//! Apache Kafka behind TLS and SASL/SCRAM, and PostgreSQL behind TLS.

use std::{fs, net::Ipv4Addr, thread};

use runprint_rig::{Guard, ServerSetup, kafka::Kafka, pki::Authority, postgres::Postgres};

use super::harness::*;

const ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 9);
const PASSWORD: &str = "made-up-server-password";

/// Writes `ca.pem`, and certificates of a new authority for the servers and for their client.
fn certify(host: &Host, name: &str) {
    let (authority, folder) = (Authority::new(name), host.folder.path());
    authority
        .issue(&[&ADDRESS.to_string()])
        .write(&folder.join("server"));
    authority
        .issue(&["runprint.test"])
        .write(&folder.join("client"));
    fs::write(folder.join("ca.pem"), authority.pem()).unwrap();
}

fn guarded(host: &Host) -> ServerSetup {
    certify(host, "first");
    let file = |name| host.folder.path().join(name);
    fs::write(file("stranger.pem"), Authority::new("stranger").pem()).unwrap();
    ServerSetup {
        address: ADDRESS,
        guard: Some(Guard {
            certificate: file("server.pem"),
            key: file("server.key"),
            clients: file("ca.pem"),
            password: PASSWORD,
        }),
        ..ServerSetup::default()
    }
}

/// Each waits out a timeout, so they run side by side.
fn assert_refused(host: &Host, cases: &[(String, &str)]) {
    thread::scope(|scope| {
        for (line, expected) in cases {
            let mut command = host.command(line);
            scope.spawn(move || {
                let output = command.output().unwrap();
                let error = String::from_utf8(output.stderr).unwrap();
                assert_eq!(output.status.code(), Some(2), "{line}: {error}");
                assert!(error.contains(expected), "{line}: {error}");
                assert!(!error.contains(PASSWORD), "{line}: {error}");
            });
        }
    });
}

#[tokio::test]
async fn kafka_is_verified_and_its_certificates_change_under_a_running_service() {
    let host = Host::new();
    let mut kafka = Kafka::start_with(guarded(&host));
    fs::write(
        host.folder.path().join("password"),
        format!("{PASSWORD}\r\n"),
    )
    .unwrap();
    let flags = format!(
        "--agent-token-file token --kafka-brokers {} --kafka-partitions 2 --kafka-ca-file ca.pem \
         --kafka-cert-file client.pem --kafka-key-file client.key \
         --kafka-username runprint --kafka-password-file password",
        kafka.brokers()
    );
    let ingest = |from, to| format!("ingest {}", flags.replace(from, to));
    assert_refused(
        &host,
        &[
            (
                ingest("-file password", "-file token"),
                "invalid credentials",
            ),
            (
                ingest("ca.pem", "stranger.pem"),
                "certificate verify failed",
            ),
        ],
    );

    let mut serve = host.start(&format!("serve {flags} --log debug"));
    let open: Vec<_> = (2..=9).map(job).collect();
    submit(&job(1)).await;
    for [start, _] in &open {
        submit(std::slice::from_ref(start)).await;
    }
    assert_whole(1).await;

    // Neither side trusts the other's old certificate afterwards.
    kafka.kill();
    certify(&host, "second");
    kafka.restart();
    serve.wait_for_output("reloaded the credentials for Kafka");
    for [_, end] in &open {
        submit(std::slice::from_ref(end)).await;
    }
    for job in 2..=9 {
        assert_whole(job).await;
    }
    let log = terminate(serve).await;
    assert!(!log.contains(PASSWORD) && !log.contains("PRIVATE KEY"));
}

#[tokio::test]
async fn postgres_is_verified_and_readiness_follows_it_through_a_change_of_certificates() {
    let host = Host::new();
    let mut postgres = Postgres::start_with(guarded(&host));
    let url = postgres.url().replace('@', &format!(":{PASSWORD}@"));
    let tls = "sslmode=verify-full&sslrootcert=ca.pem&sslcert=client.pem&sslkey=client.key";
    let flags = format!("--database {url}?{tls}");
    let api = |from, to| format!("api {}", flags.replace(from, to));
    assert_refused(
        &host,
        &[
            (api(PASSWORD, "wrong"), "password authentication failed"),
            (api("ca.pem", "stranger.pem"), "UnknownIssuer"),
            (
                api(tls, "sslmode=require"),
                "requires a valid client certificate",
            ),
            (
                api(tls, "sslmode=disable --allow-plaintext"),
                "no encryption",
            ),
        ],
    );

    let listen = "--metrics-listen 127.0.0.1:9464";
    let serve = host.start(&format!("serve --agent-token-file token {flags} {listen}"));
    submit(&job(1)).await;
    assert_whole(1).await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let assert_answer = async |path: &str, status: u16, text: &str| {
        eventually(text, async || {
            let url = format!("http://127.0.0.1:9464{path}");
            let answer = client.get(url).send().await.unwrap();
            (answer.status() == status && answer.text().await.unwrap() == text).then_some(())
        })
        .await;
    };
    assert_answer("/readyz", 200, "ready\n").await;

    postgres.kill();
    assert_answer("/readyz", 503, "failing: store\n").await;
    assert_answer("/healthz", 200, "ok\n").await;
    certify(&host, "second");
    postgres.restart();
    assert_answer("/readyz", 200, "ready\n").await;
    submit(&job(2)).await;
    assert_whole(2).await;
    assert!(!terminate(serve).await.contains(PASSWORD));
}
