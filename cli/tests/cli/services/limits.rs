//! Past one of ingest's limits comes a refusal or a gap, for the sender alone.

use runprint_model::{
    batch::{self, MAX_BATCH_BYTES, MAX_PAYLOAD_BYTES},
    v1::{Batch, Envelope, Event, Exec, GapKind, event::Kind},
};
use tonic::Code;

use super::{
    harness::*,
    tokens::{gaps, sealed_under, send},
};

/// A few hundred bytes that expand to a little more than `bytes`.
fn expanding_to(bytes: usize, envelope: &Envelope) -> Envelope {
    let exec = Exec {
        program: vec![b'x'; bytes],
        ..Exec::default()
    };
    let (compression, payload) = batch::pack(&Batch {
        job_started_at: None,
        events: vec![Event {
            elapsed_ms: 0,
            kind: Some(Kind::Exec(exec)),
        }],
    });
    Envelope {
        compression: compression.into(),
        payload,
        ..envelope.clone()
    }
}

#[tokio::test]
async fn too_large_a_batch_is_rejected_and_its_job_says_so_without_waiting() {
    let host = Host::new();
    let _serve = host.start("serve --agent-token-file token --silence-deadline 1h");
    for (number, reason) in [(1, "is larger than"), (2, "expands past")] {
        let [first, mut last] = job(number);
        let mut large = expanding_to(MAX_BATCH_BYTES, &last);
        if number == 1 {
            large.payload = vec![0; MAX_PAYLOAD_BYTES + 1];
        }
        (large.total, last.sequence, last.total) = (0, 3, 3);
        let rejections = submit_as(AGENT, Some(TOKEN), &[first, large, last]).await;
        let rejections = rejections.unwrap();
        assert!(matches!(&rejections[..], [it] if it.index == 1 && it.reason.contains(reason)));
        let profile = sealed(number).await;
        assert_eq!(gaps(&profile), [(GapKind::LimitReached, "size of a batch")]);
        assert_eq!(profile.associations.len(), 1);
    }
}

#[tokio::test]
async fn a_noisy_agent_or_token_is_told_to_wait_and_starves_no_other() {
    let host = Host::new();
    let [noisy, quiet] = ["noisy", "quiet"].map(|name| host.agent_token(name));
    let _serve = host.start("serve --agent-rate-mib 1 --token-rate-mib 100");
    // Repeats of one batch, which cost ingest its full size and the profiler nothing.
    let flood = |times| vec![expanding_to(MAX_BATCH_BYTES - 100, &job(9)[0]); times];
    let refusal = async |agent, envelopes: &[Envelope]| {
        let status = submit_as(agent, Some(&noisy), envelopes).await.unwrap_err();
        assert_eq!(status.code(), Code::ResourceExhausted, "{status}");
        let wait = status.metadata().get("grpc-retry-pushback-ms").unwrap();
        assert!(wait.to_str().unwrap().parse::<u64>().unwrap() > 0);
        status.message().to_owned()
    };

    submit_as("vm-2", Some(&noisy), &flood(100)).await.unwrap();
    assert!(refusal("vm-2", &job(1)).await.starts_with("this agent"));
    assert_eq!(send(&noisy, &job(2)).await, Code::Ok);

    submit_as("vm-3", Some(&noisy), &flood(1024)).await.unwrap();
    assert!(refusal(AGENT, &job(3)).await.starts_with("this token"));
    assert_eq!(send(&quiet, &job(4)).await, Code::Ok);
    assert_eq!(gaps(&sealed_under("noisy", 2).await), []);
    assert_eq!(gaps(&sealed_under("quiet", 4).await), []);
}

#[cfg(feature = "record")]
#[tokio::test]
async fn the_agent_waits_out_its_rate_and_passes_over_a_rejected_batch() {
    use runprint_agent::sink::{spool::Spool, uplink};

    let host = Host::new();
    let flags = "--agent-rate-mib 1 --metrics-listen 127.0.0.1:7412 --silence-deadline 1h";
    let _serve = host.start(&format!("serve --agent-token-file token {flags}"));
    let mut spool = Spool::open(&host.folder.path().join("spool"), 64 << 20).unwrap();
    spool
        .push(&expanding_to(MAX_BATCH_BYTES, &job(1)[1]))
        .unwrap();
    for envelope in job(2) {
        spool.push(&envelope).unwrap();
    }
    let settings = uplink::UplinkSettings {
        url: "http://127.0.0.1:7410".parse().unwrap(),
        token: uplink::Token::fixed(Some(TOKEN)).unwrap(),
        client: runprint_net::client::ClientArgs::default(),
        allow_plaintext: false,
        health: runprint_telemetry::Health::default(),
    };
    let mut uplink = uplink::Uplink::new(AGENT.parse().unwrap(), settings).unwrap();

    // Three seconds past the burst. A plain back-off would ask five times in those.
    submit(&vec![expanding_to(1 << 20, &job(9)[0]); 13]).await;
    let spool = std::cell::RefCell::new(spool);
    let drained = tokio::time::timeout(std::time::Duration::from_mins(1), uplink.drain(&spool));
    drained.await.unwrap();
    assert_whole(2).await;
    let metrics = metrics().await;
    let refusals = metrics.lines().find_map(|line| {
        line.strip_prefix("runprint_ingest_refused_requests_total{reason=\"rate\"} ")
    });
    // None, if this thread was held up for all of that time.
    assert!(matches!(refusals, None | Some("1")), "{metrics}");
    assert!(
        metrics.contains("{reason=\"expanded_size\"} 1\n"),
        "{metrics}"
    );
}
