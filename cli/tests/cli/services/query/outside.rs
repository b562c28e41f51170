//! Clients that share no code with ours.

use runprint_model::json;
use runprint_rig::tools::installed;
use serde_json::Value;

use super::*;

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");
const PROTO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../proto");

fn python(host: &Host, script: &str, arguments: &[&str]) {
    let mut python = Command::new(installed("python-clients/bin/python"));
    python.env_clear().current_dir(&host.folder).arg("-B");
    printed(python.arg(format!("{CLIENTS}/{script}")).args(arguments));
}

#[tokio::test]
async fn grpcurl_needs_only_reflection() {
    let host = Host::new();
    filled(&host).await;
    let bearer = format!("authorization: Bearer {}", reader_token(&host));
    let _api = host.start(&format!("{API} --require-reader-token"));
    let grpcurl = |flags: &[&str], words: &str| {
        let mut grpcurl = Command::new(installed("bin/grpcurl"));
        grpcurl.env_clear().arg("-plaintext").args(flags);
        outcome(
            &grpcurl
                .arg("127.0.0.1:7411")
                .args(words.split(' '))
                .output()
                .unwrap(),
        )
    };
    let services = grpcurl(&[], "list").1;
    assert!(
        services.starts_with("grpc.health.v1.Health\nrunprint.v1.QueryService\n"),
        "{services}"
    );
    let described = grpcurl(&[], "describe runprint.v1.QueryService").1;
    assert!(
        described.contains("// Profiles as they land"),
        "{described}"
    );
    for (service, expected) in [
        ("", "\"SERVING\""),
        ("runprint.v1.QueryService", "\"SERVING\""),
        ("other", "Code: NotFound"),
    ] {
        let asked = format!(r#"{{"service": "{service}"}}"#);
        let answer = grpcurl(&["-d", &asked], "grpc.health.v1.Health/Check").1;
        assert!(answer.contains(expected), "{answer}");
    }

    let search = "runprint.v1.QueryService/Search";
    let asked = r#"{"criteria": {"destination": "*.evil.test"}, "since": "2026-08-03T00:00:00Z"}"#;
    let found: Value = grpcurl(&["-H", &bearer, "-d", asked], search)
        .1
        .parse()
        .unwrap();
    assert_eq!(found["sightings"][0]["firstSeen"]["commitSha"], sha(3));
    assert_eq!(found["coverage"]["incompleteJobs"], "1");
    assert!(
        grpcurl(&["-d", asked], search)
            .1
            .contains("Code: Unauthenticated")
    );
    assert!(
        grpcurl(&["-H", &bearer], search)
            .1
            .contains("Code: InvalidArgument")
    );
}

#[tokio::test]
async fn a_python_client_needs_only_the_proto_files() {
    let host = Host::new();
    filled(&host).await;
    let token = reader_token(&host);
    let _api = host.start(&format!("{API} --require-reader-token"));
    python(&host, "grpc_client.py", &[PROTO, &token]);
}

#[tokio::test]
async fn an_mcp_client_gets_every_query_as_a_tool() {
    let host = Host::new();
    filled(&host).await;
    let token = reader_token(&host);
    let _api = host.start(API);
    let profile = json::write(&profile(6, "acme/shop", false));
    python(
        &host,
        "mcp_client.py",
        &[env!("CARGO_BIN_EXE_runprint"), &token, &profile],
    );
}
