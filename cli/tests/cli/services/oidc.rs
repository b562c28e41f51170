//! Ingest, for jobs that have only GitHub's word.

use runprint_fake_github::{FakeGitHub, OWNER_ID};
use runprint_model::v1::{SubmitRequest, ingest_service_client::IngestServiceClient};
use runprint_net::client::Bearer;
use serde_json::{Value, json};
use tonic::{Code, transport::Channel};

use super::{harness::Host, maintenance::refuse};

const AUDIENCE: &str = "https://ingest.example.org";

async fn answer(token: &str, agent: &str) -> Code {
    let channel = Channel::from_static("http://127.0.0.1:7410").connect_lazy();
    let mut client =
        IngestServiceClient::with_interceptor(channel, Bearer::new(Some(token)).unwrap());
    let request = SubmitRequest {
        agent: agent.to_owned(),
        envelopes: Vec::new(),
    };
    client
        .submit(request)
        .await
        .map_or_else(|it| it.code(), |_| Code::Ok)
}

#[tokio::test]
async fn only_a_current_token_for_this_server_from_an_allowed_id_is_let_in() {
    let (host, github) = (Host::new(), FakeGitHub::new());
    let _server = github.listen("127.0.0.1:0");
    let job = github
        .repository("acme/shop")
        .start_run("CI")
        .job("build")
        .id();
    refuse(
        &host,
        "serve --data-dir data --oidc-owner-id 1",
        "--oidc-audience goes with",
    );
    let _serve = host.start(&format!(
        "serve --data-dir data --oidc-issuer {} --oidc-audience {AUDIENCE}/ --oidc-owner-id {OWNER_ID} --oidc-repository-id 5",
        github.oidc_issuer()
    ));
    let with = |changes: Value| {
        let change = |claims: &mut Value| {
            claims
                .as_object_mut()
                .unwrap()
                .extend(changes.as_object().unwrap().clone());
        };
        github.oidc_token(job, AUDIENCE, change)
    };
    for (changes, code) in [
        (json!({}), Code::Ok),
        (
            json!({"repository_owner_id": "1", "repository_id": "5"}),
            Code::Ok,
        ),
        (json!({"repository_owner_id": "1"}), Code::PermissionDenied),
        (
            json!({"aud": "https://other.example.org"}),
            Code::Unauthenticated,
        ),
        (json!({"aud": null}), Code::Unauthenticated),
        (
            json!({"iss": "https://other.example.org"}),
            Code::Unauthenticated,
        ),
        (json!({"exp": 1_700_000_000}), Code::Unauthenticated),
        (json!({"run_id": "0"}), Code::Unauthenticated),
    ] {
        assert_eq!(
            answer(&with(changes.clone()), "action").await,
            code,
            "{changes}"
        );
    }
    let [good, other] = [json!({}), json!({"run_id": "1"})].map(with);
    assert_eq!(answer(&good, "vm-1").await, Code::PermissionDenied);
    let spliced = [
        other.rsplit_once('.').unwrap().0,
        good.rsplit_once('.').unwrap().1,
    ]
    .join(".");
    assert_eq!(answer(&spliced, "action").await, Code::Unauthenticated);
}
