//! `runprint serve` on its defaults.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use runprint_model::{
    batch::MAX_PAYLOAD_BYTES,
    json,
    v1::{Envelope, GapKind},
};
use tonic::Code;

use super::harness::*;

const SERVE: &str = "serve --agent-token-file token --metrics-listen 127.0.0.1:7412";

#[tokio::test]
async fn batches_become_a_profile_that_can_be_shown() {
    let host = Host::new();
    let serve = host.start(SERVE);
    submit(&job(7)).await;
    assert_whole(7).await;

    let tree = host.run(&format!("profile show {}", id(7)));
    let tree = String::from_utf8(tree.stdout).unwrap();
    assert!(
        tree.contains("curl") && tree.contains("198.51.100.7"),
        "{tree}"
    );
    assert!(!tree.contains('\x1b'), "{tree}");
    let shown = host.run(&format!("profile show {} --json", id(7)));
    assert_eq!(shown.stdout, json::write(&sealed(7).await).as_bytes());

    assert_eq!(get_profile("7").await, Err(Code::InvalidArgument));
    assert_eq!(get_profile(&id(8).to_string()).await, Err(Code::NotFound));
    let missing = host.run(&format!("profile show {}", id(8)));
    assert!(!missing.status.success() && missing.stdout.is_empty());
    assert!(String::from_utf8_lossy(&missing.stderr).contains("there is no profile"));

    assert_metrics(&[
        "runprint_ingest_envelopes_total 2",
        "runprint_profiler_sealed_total{complete=\"true\"} 1",
    ])
    .await;
    let data = host.folder.path().join("runprint-data").metadata().unwrap();
    assert_eq!(data.permissions().mode() & 0o777, 0o700);
    assert!(!terminate(serve).await.contains(TOKEN));
}

#[tokio::test]
async fn what_was_acknowledged_survives_sigkill() {
    let host = Host::new();
    let [first, last] = job(7);
    let mut ingest = host.start("ingest --agent-token-file token --data-dir runprint-data");
    submit(&[first]).await;
    ingest.stop(Signal::SIGKILL);
    let mut serve = host.start(SERVE);
    submit(&[last]).await;
    serve.stop(Signal::SIGKILL);
    let _serve = host.start(SERVE);
    assert_whole(7).await;
}

#[tokio::test]
async fn bad_envelopes_are_rejected_and_counted_and_spare_the_rest() {
    let host = Host::new();
    let _serve = host.start(SERVE);
    let [first, last] = job(7);
    let spoil = |change: fn(&mut Envelope)| {
        let mut envelope = first.clone();
        change(&mut envelope);
        envelope
    };
    let mut undecodable = job(8);
    undecodable[1].payload = vec![0xff; MAX_PAYLOAD_BYTES];
    let mut envelopes = vec![
        spoil(|envelope| envelope.job_id.truncate(15)),
        first.clone(),
        spoil(|envelope| envelope.sequence = 0),
        spoil(|envelope| envelope.total = 9),
        spoil(|envelope| envelope.payload = vec![0; MAX_PAYLOAD_BYTES + 1]),
    ];
    envelopes.extend(undecodable);
    envelopes.push(last);
    let rejections = submit_as(AGENT, Some(TOKEN), &envelopes).await.unwrap();
    let rejected: Vec<_> = rejections.iter().map(|rejection| rejection.index).collect();
    assert_eq!(rejected, [0, 2, 3, 4]);
    assert_eq!(rejections[0].reason, "the job id is not 16 bytes");

    assert_whole(7).await;
    let gaps = sealed(8).await.capture.unwrap().gaps;
    assert!(
        gaps.iter()
            .any(|gap| gap.kind() == GapKind::UndecodableBatch),
        "{gaps:?}"
    );
    assert_metrics(&[
        "runprint_ingest_rejected_envelopes_total{reason=\"job_id\"} 1",
        "runprint_ingest_rejected_envelopes_total{reason=\"sequence\"} 2",
        "runprint_ingest_rejected_envelopes_total{reason=\"size\"} 1",
        "runprint_profiler_undecodable_total{part=\"payload\"} 1",
    ])
    .await;
}

#[tokio::test]
async fn a_request_that_is_refused_leaves_nothing() {
    let host = Host::new();
    let _serve = host.start(SERVE);
    let [_, last] = job(8);
    let large = Envelope {
        payload: vec![0; MAX_PAYLOAD_BYTES],
        ..last.clone()
    };
    for (agent, token, envelopes, expected) in [
        (AGENT, None, job(8).to_vec(), Code::Unauthenticated),
        (
            AGENT,
            Some(&TOKEN[1..]),
            job(8).to_vec(),
            Code::Unauthenticated,
        ),
        ("a/b", Some(TOKEN), job(8).to_vec(), Code::InvalidArgument),
        (AGENT, Some(TOKEN), vec![last; 1025], Code::InvalidArgument),
        (AGENT, Some(TOKEN), vec![large; 10], Code::OutOfRange),
    ] {
        let refusal = submit_as(agent, token, &envelopes).await.unwrap_err();
        assert_eq!(refusal.code(), expected, "{refusal}");
    }
    submit(&job(7)).await;
    assert_whole(7).await;
    assert_metrics(&[
        "runprint_profiler_records_total 2",
        "runprint_ingest_refused_requests_total{reason=\"unauthenticated\"} 2",
    ])
    .await;
}

#[tokio::test]
async fn an_agent_cannot_add_to_the_job_of_an_agent_with_another_name() {
    let host = Host::new();
    let _serve = host.start("serve --allow-unauthenticated-agents --silence-deadline 300ms");
    let [first, last] = job(7);
    assert_eq!(submit_as("vm-2", None, &[last]).await.unwrap(), []);
    assert_eq!(submit_as(AGENT, None, &[first]).await.unwrap(), []);
    let profile = sealed(7).await;
    assert_eq!(profile.associations, []);
    assert_eq!(profile.capture.unwrap().gaps[0].kind(), GapKind::EndNotSeen);
}
