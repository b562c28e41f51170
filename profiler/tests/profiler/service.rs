//! The service: sealing, crashes, silence and poison.

use std::time::Duration;

use runprint_eventlog::{LogRecord, Topic};
use runprint_profiler::{limits::WAITING_BATCHES, service::read_dead_letters};
use runprint_store::{Commit, JobUpdate};
use tokio::time::sleep;

use crate::{events::*, pipeline::*};

#[tokio::test]
async fn a_job_is_announced_when_identified_and_again_when_sealed() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    let mut landed = pipeline.log.read(Topic::Landed, 0, 0).unwrap();
    for (revision, sent) in [(0, &batches()[..3]), (1, &batches()[3..])] {
        pipeline.send(7, sent).await;
        assert_eq!(pipeline.job(7, revision).await.run.run_id, 5);
        assert_eq!(landed.next().await.unwrap().len(), 1);
        assert_eq!(
            pipeline.store.outbox(9).await.unwrap().len(),
            revision as usize + 1
        );
    }
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());

    pipeline.send(7, &batches()).await;
    pipeline.drain().await;
    assert!(pipeline.job(7, 1).await.complete);
    profiler.stop().await;
}

#[tokio::test]
async fn a_crash_after_any_batch_changes_nothing() {
    let pipeline = Pipeline::new().await;
    for batch in batches() {
        let profiler = pipeline.start(NEVER);
        pipeline.send(7, &[batch]).await;
        sleep(Duration::from_millis(50)).await;
        profiler.crash().await;
    }
    let profiler = pipeline.start(NEVER);
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    assert_eq!(pipeline.store.outbox(9).await.unwrap().len(), 2);
    profiler.stop().await;
}

#[tokio::test]
async fn a_successor_seals_a_silent_job_and_late_batches_complete_it() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &batches()[..4]).await;
    pipeline.job(7, 0).await;
    profiler.stop().await;

    let profiler = pipeline.start(BRIEF);
    let partial = pipeline.profile(7, 1).await;
    assert_eq!(gaps(&partial), ["EndNotSeen 1"]);
    assert_eq!(lines(&partial), ["Worker *bash -> a.test [443]"]);
    pipeline.send(7, &batches()[4..]).await;
    assert_eq!(gaps(&pipeline.profile(7, 2).await), [""; 0]);
    profiler.stop().await;
}

#[tokio::test]
async fn a_job_whose_batches_stand_behind_a_backlog_is_not_silent() {
    let pipeline = Pipeline::new().await;
    let backlog = std::iter::repeat_n(record(8, &batches()[0]), 20_000);
    pipeline.send(7, &batches()[..3]).await;
    pipeline.append(backlog).await;
    pipeline.send(7, &batches()[3..]).await;
    let profiler = pipeline.start(Duration::from_millis(1));
    assert!(pipeline.job(7, 1).await.complete);
    assert!(!pipeline.job(8, 1).await.complete);
    profiler.stop().await;
}

#[tokio::test]
async fn a_missing_batch_is_awaited_however_many_come_after_it() {
    let lookups =
        (0..WAITING_BATCHES + 50).map(|host| look_up(SHELL, &format!("{host}.test"), &[]));
    let long = envelopes(&job(lookups), 1);
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &long[1..]).await;
    pipeline.drain().await;
    profiler.crash().await;

    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &long[..1]).await;
    assert!(pipeline.profile(7, 1).await == fold(&long).profile());
    assert!(pipeline.store.parked(id(7)).await.unwrap().is_empty());
    profiler.stop().await;
}

#[tokio::test]
async fn a_fenced_profiler_resumes_from_the_store() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &batches()[..3]).await;
    pipeline.job(7, 0).await;
    let mut rival = pipeline
        .store
        .claim_partition(pipeline.log.id(), 0)
        .await
        .unwrap();
    pipeline.send(7, &batches()[3..]).await;
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    assert!(
        pipeline
            .store
            .commit_partition(&mut rival, &Commit::default())
            .await
            .is_err()
    );
    profiler.stop().await;
}

#[tokio::test]
async fn what_cannot_be_decoded_is_its_own_jobs_gap_and_no_others() {
    let pipeline = Pipeline::new().await;
    let damaged = JobUpdate {
        id: id(3),
        agent: agent(),
        checkpoint: vec![0xff; 3],
        identified: None,
        sealed: None,
    };
    pipeline.rewind(vec![damaged]).await;

    let junk = |key: Vec<u8>| LogRecord {
        key,
        value: vec![0xff; 9],
    };
    pipeline
        .append([junk(b"no job".into()), junk(record(1, &batches()[0]).key)])
        .await;
    pipeline.send(1, &batches()).await;
    let mut spoiled = batches();
    spoiled[2].payload = vec![0xff; 9];
    pipeline.send(2, &spoiled).await;
    pipeline.send(3, &batches()[2..]).await;
    pipeline.send(7, &batches()).await;

    let profiler = pipeline.start(BRIEF);
    for (job, expected) in [
        (1, "UndecodableBatch 1 a record with no valid envelope"),
        (2, "UndecodableBatch 1"),
        (3, "BatchesMissing 2"),
    ] {
        assert_eq!(gaps(&pipeline.profile(job, 1).await), [expected]);
    }
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    profiler.stop().await;
}

#[tokio::test]
async fn poison_is_set_aside_once_with_its_job_even_out_of_order() {
    let pipeline = Pipeline::new().await;
    let mut spoiled = batches();
    spoiled[2].payload = vec![0xff; 9];
    spoiled.swap(1, 2);
    let stranger = LogRecord {
        key: record(2, &spoiled[0]).key,
        ..record(9, &spoiled[0])
    };
    let huge = LogRecord {
        key: vec![b'k'; 5000],
        value: vec![1; 2 << 20],
    };
    pipeline.send(1, &spoiled).await;
    pipeline.append([stranger.clone(), huge]).await;
    pipeline.send(2, &batches()).await;

    // The second profiler reads the whole log again.
    for done in [7, 8] {
        pipeline.rewind(Vec::new()).await;
        let profiler = pipeline.start(NEVER);
        pipeline.send(done, &batches()).await;
        assert!(pipeline.job(done, 1).await.complete);
        profiler.stop().await;
    }
    let read = async |limit| read_dead_letters(&pipeline.log, limit, usize::MAX, |_| true).await;
    let mut letters = read(9).await.unwrap();
    assert_eq!(read(1).await.unwrap(), letters[2..]);
    letters.sort_by_key(|letter| letter.offset);
    let found = letters.iter();
    let found: Vec<_> = found.map(|it| (&*it.part, it.profile_id.clone())).collect();
    let of = |job| id(job).to_string();
    assert_eq!(
        found,
        [
            ("payload", of(1)),
            ("record", of(2)),
            ("key", String::new())
        ]
    );
    assert_eq!(letters[0].value, record(1, &spoiled[1]).value);
    assert_eq!(letters[1].value, stranger.value);
    assert_eq!(
        (letters[2].value.len(), letters[2].value_bytes),
        (950_000, 2 << 20)
    );
    for job in [1, 2] {
        assert!(!pipeline.job(job, 1).await.complete);
    }
}
