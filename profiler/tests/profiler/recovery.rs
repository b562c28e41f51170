//! A store or a log that is not the one that the profiler left, and what expires in them.

use std::time::Duration;

use runprint_eventlog::{EventLog, Topic};
use runprint_profiler::service::Settings;
use runprint_store::{DatabaseUrl, SavedJob, back_up};

use crate::{events::*, pipeline::*};

#[tokio::test]
async fn a_restored_log_is_read_again_whether_it_ends_before_the_offset_or_past_it() {
    for new_jobs in [1, 5] {
        let mut pipeline = Pipeline::new().await;
        let (log, copy) = ["log", "copy"]
            .map(|name| pipeline.folder.path().join(name))
            .into();
        back_up(&DatabaseUrl::sqlite(&log), &copy).await.unwrap();
        let profiler = pipeline.start(NEVER);
        pipeline.send(1, &batches()).await;
        pipeline.drain().await;
        profiler.stop().await;

        let restored = EventLog::embedded(&copy).await.unwrap();
        assert_eq!(restored.id(), pipeline.log.id());
        pipeline.log = restored;
        for job in 10..10 + new_jobs {
            pipeline.send(job, &batches()).await;
        }
        let profiler = pipeline.start(NEVER);
        for job in 10..10 + new_jobs {
            assert!(pipeline.job(job, 1).await.complete);
        }
        profiler.stop().await;
    }
}

#[tokio::test]
async fn jobs_that_a_lost_log_left_open_are_sealed_or_go_on_in_the_new_one() {
    let mut pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    for job in [7, 8] {
        pipeline.send(job, &batches()[..4]).await;
        pipeline.job(job, 0).await;
    }
    profiler.stop().await;

    let new = pipeline.folder.path().join("new");
    pipeline.log = EventLog::embedded(&new).await.unwrap();
    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &batches()[4..]).await;
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    profiler.stop().await;

    let profiler = pipeline.start(BRIEF);
    assert_eq!(gaps(&pipeline.profile(8, 1).await), ["EndNotSeen 1"]);
    profiler.stop().await;
}

#[tokio::test]
async fn a_complete_job_keeps_only_a_mark_and_repeats_leave_it_whole() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(BRIEF);
    pipeline.send(7, &batches()).await;
    assert!(pipeline.job(7, 1).await.complete);
    let SavedJob::Checkpoint(mark) = pipeline.saved(7).await else {
        panic!("nothing is saved")
    };
    assert_eq!(mark.len(), 4);

    pipeline.send(7, &batches()[..1]).await;
    pipeline.send(8, &batches()[..1]).await;
    assert!(!pipeline.job(8, 1).await.complete);
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    profiler.stop().await;
}

#[tokio::test]
async fn a_repeat_after_its_checkpoint_has_expired_leaves_the_profile_whole() {
    let pipeline = Pipeline::new().await;
    let (log, store) = (&pipeline.log, &pipeline.store);
    let settings = Settings {
        event_retention: Duration::from_millis(1),
        silence_deadline: BRIEF,
        ..PATIENT
    };
    pipeline.send(7, &batches()).await;
    let profiler = pipeline.start_with(settings);
    until(async || pipeline.saved(7).await == SavedJob::Closed).await;
    until(async || log.end_offset(Topic::Events, 0).await.unwrap() == 0).await;

    pipeline.send(7, &batches()[..1]).await;
    pipeline.send(8, &batches()[..1]).await;
    assert!(!pipeline.job(8, 1).await.complete);
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    profiler.stop().await;

    let profiler = pipeline.start_with(Settings {
        retention: Some(Duration::from_millis(1)),
        ..settings
    });
    until(async || store.job(id(7)).await.unwrap().is_none()).await;
    assert!(store.kept_since_ms().await.unwrap().is_some());
    profiler.stop().await;
}
