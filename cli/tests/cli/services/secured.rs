//! Apache Kafka behind TLS and SASL, and PostgreSQL behind TLS or a pool.

use std::{fs, net::Ipv4Addr, thread};

use axum::{Json, Router, http::HeaderMap, routing::post};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use runprint_rig::{Guard, ServerSetup, kafka::Kafka, pki::Authority, postgres::Postgres};
use serde_json::json;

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

/// An identity provider that gives the client `runprint` a token with the scope that it asks for.
async fn serve_tokens() -> String {
    let issue = async |headers: HeaderMap, form: String| {
        let client = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("runprint:{PASSWORD}"))
        );
        assert_eq!(headers["authorization"], client);
        let scope = form.split_once("scope=").map_or("", |(_, scope)| scope);
        let claims = json!({"sub": "runprint", "exp": 4_000_000_000_u32, "scope": scope});
        let parts = [json!({"alg": "none"}), claims];
        let [header, claims] = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        Json(json!({"access_token": format!("{header}.{claims}."), "token_type": "Bearer"}))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/token", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/token", post(issue))).into_future());
    url
}

#[test]
fn kafka_takes_a_token_from_an_identity_provider() {
    let host = Host::new();
    let kafka = Kafka::start_with(guarded(&host));
    fs::write(host.folder.path().join("secret"), PASSWORD).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let url = runtime.block_on(serve_tokens());
    let flags = format!(
        "--agent-token-file token --kafka-brokers {} --kafka-partitions 2 --kafka-ca-file ca.pem \
         --kafka-cert-file client.pem --kafka-key-file client.key --kafka-username runprint \
         --kafka-password-file secret --kafka-sasl-mechanism oauthbearer --kafka-oauth-url {url} \
         --kafka-oauth-scope events --kafka-oauth-extension logicalCluster=one",
        kafka.brokers()
    );
    let ingest = |from, to| format!("ingest {}", flags.replace(from, to));
    assert_refused(
        &host,
        &[
            (ingest("scope events", "scope other"), "insufficient_scope"),
            (ingest("oauthbearer", "plain"), "together"),
            (ingest(&url, "http://login.test/"), "plaintext"),
        ],
    );
    let serve = host.start(&format!("serve {flags} --log debug"));
    runtime.block_on(async {
        submit(&job(1)).await;
        assert_whole(1).await;
        assert!(!terminate(serve).await.contains(PASSWORD));
    });
}

#[tokio::test]
async fn postgres_is_reached_through_pgbouncer_as_that_comes() {
    let host = Host::new();
    let postgres = Postgres::start();
    let (_pgbouncer, url) = postgres.start_pgbouncer();
    let serve = host.start(&format!("serve --agent-token-file token --database {url}"));
    submit(&job(1)).await;
    assert_whole(1).await;
    terminate(serve).await;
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
