//! Offsets, checkpoints and the fence.

use runprint_store::{
    Commit, DatabaseUrl, JobUpdate, Position, ReadRecord, SavedJob, Store, StoreError,
};

use crate::jobs::{agent, id, profile, run};

both!(
    the_next_owner_resumes_with_the_open_jobs,
    a_former_owner_commits_nothing,
    a_commit_that_fails_leaves_nothing,
    a_job_belongs_to_the_partition_that_first_saves_it,
    parked_records_come_back_in_order_and_go_with_a_purge,
    the_first_partition_adopts_jobs_that_belong_to_none,
);

pub fn open(job: u8) -> JobUpdate {
    JobUpdate {
        id: id(job),
        agent: agent(),
        checkpoint: vec![job, 0, 255],
        identified: Some(run()),
        sealed: None,
    }
}

pub fn sealed(job: u8) -> JobUpdate {
    JobUpdate {
        sealed: Some(profile(job, true)),
        ..open(job)
    }
}

pub fn at(next_offset: u64, jobs: Vec<JobUpdate>) -> Commit {
    let position = Position {
        next_offset,
        last_digest: 1,
    };
    Commit {
        position,
        jobs,
        ..Commit::default()
    }
}

async fn the_next_owner_resumes_with_the_open_jobs(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let mut lease = store.claim_partition("log", 0).await.unwrap();
    assert_eq!(lease.position.next_offset, 0);
    store
        .commit_partition(&mut lease, &at(42, vec![open(1), sealed(2)]))
        .await
        .unwrap();

    let mut lease = store.claim_partition("log", 0).await.unwrap();
    assert_eq!(lease.position.next_offset, 42);
    assert_eq!(store.open_jobs(&lease).await.unwrap(), [id(1)]);
    assert_eq!(
        store.saved_job(&lease, id(2)).await.unwrap(),
        SavedJob::Checkpoint(vec![2, 0, 255])
    );
    assert_eq!(store.profile(id(2)).await.unwrap(), Some(profile(2, true)));
    let notices = store.outbox(10).await.unwrap();
    let jobs: Vec<_> = notices.iter().map(|notice| notice.job.id).collect();
    assert_eq!(jobs, [id(1), id(2), id(2)]);

    for (log, partition) in [("log", 1), ("another log", 0)] {
        let other = store.claim_partition(log, partition).await.unwrap();
        assert_eq!(other.position.next_offset, 0);
        assert_eq!(store.open_jobs(&other).await.unwrap(), []);
    }
    store
        .commit_partition(&mut lease, &at(43, vec![sealed(1), open(2)]))
        .await
        .unwrap();
    assert_eq!(store.open_jobs(&lease).await.unwrap(), [id(2)]);
}

async fn a_former_owner_commits_nothing(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let mut former = store.claim_partition("log", 3).await.unwrap();
    store.claim_partition("log", 3).await.unwrap();
    let refused = store
        .commit_partition(&mut former, &at(9, vec![sealed(1)]))
        .await;
    assert!(matches!(refused, Err(StoreError::Fenced(3))), "{refused:?}");
    assert_untouched(&store).await;
}

async fn a_commit_that_fails_leaves_nothing(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let mut lease = store.claim_partition("log", 3).await.unwrap();
    let mut broken = sealed(2);
    broken.sealed.as_mut().unwrap().id = "no id".into();
    let refused = store
        .commit_partition(&mut lease, &at(9, vec![sealed(1), broken]))
        .await;
    assert!(matches!(refused, Err(StoreError::Id(_))), "{refused:?}");
    assert_untouched(&store).await;
}

async fn a_job_belongs_to_the_partition_that_first_saves_it(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let mut first = store.claim_partition("log", 0).await.unwrap();
    let mut second = store.claim_partition("log", 3).await.unwrap();
    let (own, rival) = (at(9, vec![open(2)]), at(9, vec![open(1), sealed(2)]));
    store.commit_partition(&mut first, &own).await.unwrap();
    let refused = store.commit_partition(&mut second, &rival).await;
    assert!(matches!(refused, Err(StoreError::Fenced(3))), "{refused:?}");
    assert_eq!(
        store.saved_job(&second, id(2)).await.unwrap(),
        SavedJob::Elsewhere
    );
    assert_eq!(store.folded_offset("log", 3).await.unwrap(), 0);
    assert_eq!(store.job(id(1)).await.unwrap(), None);
    assert_eq!(store.profile(id(2)).await.unwrap(), None);
}

fn read_at(offset: u64, bytes: usize) -> ReadRecord {
    ReadRecord {
        partition: 3,
        offset,
        key: vec![0, 255],
        value: vec![7; bytes],
    }
}

async fn parked_records_come_back_in_order_and_go_with_a_purge(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let mut home = store.claim_partition("log", 0).await.unwrap();
    let mut other = store.claim_partition("log", 3).await.unwrap();
    store
        .commit_partition(&mut home, &at(1, vec![open(1)]))
        .await
        .unwrap();
    let records = [read_at(10, 1), read_at(11, 5 << 20), read_at(12, 1)];
    let places = [[2, 1], [1, 10], [1, 9]].into_iter().zip(records.clone());
    let parking = Commit {
        parked: places
            .map(|(place, record)| (id(1), place, record))
            .collect(),
        ..at(13, Vec::new())
    };
    store.commit_partition(&mut other, &parking).await.unwrap();
    assert_eq!(store.jobs_with_parked(&home).await.unwrap(), [id(1)]);
    assert_eq!(store.jobs_with_parked(&other).await.unwrap(), []);

    let (unparked, page): (_, Vec<_>) = store.parked(id(1)).await.unwrap().into_iter().unzip();
    assert!(page == [records[2].clone(), records[1].clone()]);
    let taking = Commit {
        unparked,
        ..at(1, Vec::new())
    };
    store.commit_partition(&mut home, &taking).await.unwrap();
    assert_eq!(store.parked(id(1)).await.unwrap()[0].1, records[0]);

    store
        .purge(&store.job(id(1)).await.unwrap().unwrap())
        .await
        .unwrap();
    store.commit_partition(&mut other, &parking).await.unwrap();
    assert!(store.parked(id(1)).await.unwrap().is_empty());
}

async fn the_first_partition_adopts_jobs_that_belong_to_none(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    for (log, partition, jobs) in [
        ("old", 0, vec![open(1), sealed(2)]),
        ("new", 1, vec![open(3)]),
        ("new", 2, vec![open(4)]),
    ] {
        let mut lease = store.claim_partition(log, partition).await.unwrap();
        store
            .commit_partition(&mut lease, &at(9, jobs))
            .await
            .unwrap();
    }
    for (before_ms, expected) in [(0, 0), (i64::MAX, 2), (i64::MAX, 0)] {
        let adopted = store.adopt_stranded_jobs("new", 2, before_ms).await;
        assert_eq!(adopted.unwrap(), expected);
    }
    let first = store.claim_partition("new", 0).await.unwrap();
    let open = store.open_jobs(&first).await.unwrap();
    assert!(open.len() == 2 && open.contains(&id(1)) && open.contains(&id(4)));
}

async fn assert_untouched(store: &Store) {
    let lease = store.claim_partition("log", 3).await.unwrap();
    assert_eq!(lease.position, Position::default());
    assert_eq!(
        store.saved_job(&lease, id(1)).await.unwrap(),
        SavedJob::Unknown
    );
    assert_eq!(store.job(id(1)).await.unwrap(), None);
    assert_eq!(store.outbox(10).await.unwrap(), []);
}
