//! Jobs that share a partition's time and a profiler's memory.

use runprint_model::v1::{Envelope, Event};
use runprint_profiler::service::Settings;
use runprint_store::SavedJob;

use crate::{events::*, pipeline::*};

#[tokio::test]
async fn a_quiet_job_does_not_wait_for_the_noisy_one_before_it() {
    let pipeline = Pipeline::new().await;
    let heavy = Event {
        elapsed_ms: 1,
        kind: Some(exit(9)),
    };
    let heavy = envelope(1, 0, &vec![heavy; 200_000]);
    let noisy = (1..=1500).map(|sequence| Envelope {
        sequence,
        total: if sequence == 1500 { sequence } else { 0 },
        ..heavy.clone()
    });
    pipeline.send(8, &noisy.collect::<Vec<_>>()).await;
    pipeline.send(7, &batches()).await;

    let profiler = pipeline.start(BRIEF);
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    // Neither finished, nor taken for silent, nor saved along with the quiet one.
    assert_eq!(pipeline.saved(8).await, SavedJob::Unknown);
    profiler.stop().await;
    let lease = pipeline.store.claim_partition(pipeline.log.id(), 0).await;
    let resume_at = lease.unwrap().position.next_offset;
    assert!((2..1500).contains(&resume_at), "{resume_at}");
}

#[tokio::test]
async fn sealing_one_job_skips_nothing_of_another_that_is_not_saved() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &batches()[..2]).await;
    pipeline.drain().await;
    assert_eq!(pipeline.saved(7).await, SavedJob::Unknown);
    profiler.crash().await;

    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &batches()[2..]).await;
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    pipeline.job(200, 1).await;
    profiler.stop().await;
}

#[tokio::test]
async fn a_long_job_does_not_hold_the_offset_back() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start_with(Settings {
        checkpoint_interval: BRIEF,
        ..PATIENT
    });
    pipeline.send(7, &batches()[..2]).await;
    for job in 10..30 {
        pipeline.send(job, &batches()).await;
    }
    let (log, store) = (&pipeline.log, &pipeline.store);
    let end = log.end_offset(runprint_eventlog::Topic::Events, 0).await;
    let end = end.unwrap();
    until(async || store.folded_offset(log.id(), 0).await.unwrap() == end).await;
    profiler.crash().await;

    // With the log emptied, the rest can only be added to the checkpoint.
    while log.expire(std::time::Duration::ZERO, end).await.unwrap() > 0 {}
    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &batches()[2..]).await;
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    profiler.stop().await;
}

#[tokio::test]
async fn past_the_memory_limit_the_largest_job_waits_in_the_store_and_loses_nothing() {
    let lookups = (0..4000).map(|host| look_up(SHELL, &format!("{host}.a.test"), &[]));
    let large = envelopes(&job(lookups), 1000);
    let memory_bytes = fold(&large[..2]).memory_bytes();

    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start_with(Settings {
        memory_bytes,
        ..PATIENT
    });
    pipeline.send(8, &batches()[..2]).await;
    pipeline.send(7, &large[..4]).await;
    let is_saved = async |job| pipeline.saved(job).await != SavedJob::Unknown;
    until(async || is_saved(7).await).await;
    assert!(!is_saved(8).await);

    pipeline.send(7, &large[4..]).await;
    pipeline.send(8, &batches()[2..]).await;
    assert_eq!(pipeline.profile(7, 1).await, fold(&large).profile());
    assert!(pipeline.job(8, 1).await.complete);
    profiler.stop().await;
}
