//! TLS on the listeners, as curl and our own client meet it.

use std::{fs, net::TcpStream, process::Command};

use runprint_model::v1::{SubmitRequest, ingest_service_client::IngestServiceClient};
use runprint_net::client::{Bearer, ClientArgs, cause};
use runprint_rig::pki::Authority;

use super::harness::*;

/// An address that is not loopback.
const HERE: &str = "198.51.100.1";
const SERVE: &str = "serve --agent-token-file token --tls-cert-file server.pem \
    --tls-key-file server.key --ingest-listen 198.51.100.1:7410 --metrics-listen 198.51.100.1:9464";

/// Writes `NAME-ca.pem`, and a certificate of it for the server and for a client `NAME`.
fn certify(host: &Host, name: &str) {
    let (authority, folder) = (Authority::new(name), host.folder.path());
    fs::write(folder.join(format!("{name}-ca.pem")), authority.pem()).unwrap();
    authority.issue(&[HERE]).write(&folder.join("server"));
    authority.issue(&["vm-1.test"]).write(&folder.join(name));
}

/// The status and the body, or curl's complaint.
fn curl(host: &Host, arguments: &str) -> Result<String, String> {
    let mut command = Command::new("curl");
    command.env_clear().current_dir(&host.folder);
    command.args(["-sS", "--max-time", "60", "-w", "%{http_code}"]);
    let output = command.args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        return Ok(text(&output.stdout));
    }
    Err(text(&output.stderr))
}

async fn submit_with(host: &Host, authority: &str, client: Option<&str>) -> Result<(), String> {
    let file = |name: String| host.folder.path().join(name);
    let settings = ClientArgs {
        ca_file: Some(file(format!("{authority}-ca.pem"))),
        client_cert_file: client.map(|name| file(format!("{name}.pem"))),
        client_key_file: client.map(|name| file(format!("{name}.key"))),
        proxy: None,
    };
    let url = format!("https://{HERE}:7410").parse().unwrap();
    let channel = settings.channel(&url, false).unwrap();
    let request = SubmitRequest {
        agent: AGENT.to_owned(),
        envelopes: job(1).to_vec(),
    };
    let mut client =
        IngestServiceClient::with_interceptor(channel, Bearer::new(Some(TOKEN)).unwrap());
    let answer = client.submit(request).await;
    answer.map(drop).map_err(|status| cause(&status))
}

#[test]
fn every_listener_speaks_tls_and_nothing_else() {
    let host = Host::new();
    certify(&host, "own");
    let github = "--github-api-url http://127.0.0.1:9 --github-token made-up \
                  --webhook-secret-file token";
    let listen = format!("--api-listen {HERE}:7411 --webhook-listen {HERE}:7413");
    let service = host.start(&format!(
        "{SERVE} {github} {listen} --allow-unauthenticated-readers"
    ));
    let log = service.output();
    let listeners: Vec<_> = log
        .lines()
        .filter(|line| line.contains(" listening "))
        .collect();
    assert!(listeners.len() >= 4, "{log}");
    for line in listeners {
        let port = line.rsplit_once(':').unwrap().1;
        let address = line.rsplit_once("address=").unwrap().1;
        let to = format!("--connect-to {HERE}:{port}:{address}");
        let secure = curl(
            &host,
            &format!("{to} --cacert own-ca.pem https://{HERE}:{port}/"),
        );
        assert!(secure.is_ok(), "{line}: {secure:?}");
        let untrusted = curl(&host, &format!("{to} https://{HERE}:{port}/")).unwrap_err();
        assert!(untrusted.contains("certificate"), "{line}: {untrusted}");
        for version in ["--http1.1", "--http2-prior-knowledge"] {
            let plain = curl(&host, &format!("{version} http://{address}/"));
            assert!(plain.is_err(), "{line}: {plain:?}");
        }
    }
    let webhook = format!("--cacert own-ca.pem -d x https://{HERE}:7413/github/webhook");
    assert!(curl(&host, &webhook).unwrap().ends_with("401"));
}

#[tokio::test]
async fn grpc_takes_only_clients_that_the_authority_has_certified() {
    let host = Host::new();
    certify(&host, "other");
    certify(&host, "own");
    let _service = host.start(&format!("{SERVE} --tls-client-ca-file own-ca.pem"));
    for stranger in [None, Some("other")] {
        assert!(submit_with(&host, "own", stranger).await.is_err());
    }
    let impostor = submit_with(&host, "other", Some("own")).await.unwrap_err();
    assert!(
        impostor.contains("invalid peer certificate: UnknownIssuer"),
        "{impostor}"
    );
    let query =
        format!("--connect-to {HERE}:7411:127.0.0.1:7411 --cacert own-ca.pem https://{HERE}:7411/");
    assert!(curl(&host, &query).is_err());
    assert!(curl(&host, &format!("--cert own.pem --key own.key {query}")).is_ok());

    submit_with(&host, "own", Some("own")).await.unwrap();
    let metrics = format!("--cacert own-ca.pem https://{HERE}:9464/metrics");
    let metrics = curl(&host, &metrics).unwrap();
    assert!(
        metrics.contains("\nrunprint_ingest_envelopes_total 2\n"),
        "{metrics}"
    );
    let refusals = r#"runprint_tls_handshake_failures_total{service="ingest",reason="refused"}"#;
    assert!(metrics.contains(refusals), "{metrics}");
}

#[tokio::test]
async fn new_files_take_over_without_a_restart_and_half_of_them_do_not() {
    let host = Host::new();
    let file = |name: &str| host.folder.path().join(name);
    certify(&host, "old");
    fs::copy(file("old-ca.pem"), file("clients.pem")).unwrap();
    let service = host.start(&format!("{SERVE} --tls-client-ca-file clients.pem"));
    submit_with(&host, "old", Some("old")).await.unwrap();

    let new = Authority::new("new");
    let server = new.issue(&[HERE]);
    fs::write(file("server.pem"), &server.certificate).unwrap();
    eventually("the complaint", async || {
        submit_with(&host, "old", Some("old")).await.unwrap();
        service.output().contains("cannot reload").then_some(())
    })
    .await;

    fs::write(file("new-ca.pem"), new.pem()).unwrap();
    new.issue(&["vm-1.test"]).write(&file("new"));
    // As an editor on Windows saves it.
    let saved = format!("\u{feff}{}", new.pem().replace('\n', "\r\n"));
    fs::write(file("clients.pem"), saved).unwrap();
    server.write(&file("server"));
    eventually("the new certificates", async || {
        submit_with(&host, "new", Some("new")).await.ok()
    })
    .await;
    assert!(submit_with(&host, "new", Some("old")).await.is_err());
    assert!(submit_with(&host, "old", Some("new")).await.is_err());
    eventually("the new certificate for HTTP", async || {
        curl(
            &host,
            &format!("--cacert new-ca.pem https://{HERE}:9464/healthz"),
        )
        .ok()
    })
    .await;
}

#[tokio::test]
async fn clients_that_never_speak_keep_nobody_out() {
    let host = Host::new();
    certify(&host, "own");
    let _service = host.start(SERVE);
    let silent: Vec<_> = (0..600)
        .map(|_| TcpStream::connect((HERE, 7410)).unwrap())
        .collect();
    submit_with(&host, "own", None).await.unwrap();
    // The server has hung up on the oldest.
    silent[0]
        .set_read_timeout(Some(std::time::Duration::from_mins(1)))
        .unwrap();
    assert_eq!(silent[0].peek(&mut [0]).unwrap(), 0);
}

#[test]
fn unusable_files_and_plaintext_back_ends_stop_it_with_one_line() {
    let host = Host::new();
    certify(&host, "own");
    let serve = "serve --agent-token-file token";
    let with_key = format!("{serve} --tls-cert-file server.pem --tls-key-file");
    let kafka = format!("{serve} --kafka-brokers 127.0.0.1:9092");
    for (line, expected) in [
        (
            format!("{serve} --tls-cert-file server.pem"),
            "--tls-key-file",
        ),
        (
            format!("{serve} --tls-client-ca-file own-ca.pem"),
            "needs --tls-cert-file",
        ),
        (
            format!("{with_key} own.key"),
            "own.key is no usable key of server.pem",
        ),
        (
            format!("{with_key} token"),
            "token holds no unencrypted PEM private key",
        ),
        (format!("{with_key} missing"), "cannot read missing"),
        (
            format!("{with_key} server.key --tls-client-ca-file token"),
            "token holds no whole PEM certificate",
        ),
        (
            format!("{kafka},kafka.test:9092"),
            "kafka.test:9092 would be reached in plaintext",
        ),
        (
            format!("{kafka} --kafka-username app"),
            "--kafka-password-file",
        ),
        (
            format!("{kafka} --kafka-ca-file missing"),
            "cannot use missing",
        ),
        (
            format!("{serve} --database postgres://db.test/x"),
            "sslmode=verify-full",
        ),
        (
            format!("{serve} --database postgres://db.test/x?sslmode=prefer"),
            "sslmode=verify-full",
        ),
        (
            format!("{serve} --database postgres://localhost/x?host=db.test"),
            "PostgreSQL at db.test",
        ),
    ] {
        let output = host.run(&line);
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), error.lines().count()),
            (Some(2), 1),
            "{line}: {error}"
        );
        assert!(
            error.contains(expected) && !error.contains(TOKEN),
            "{line}: {error}"
        );
    }
}
