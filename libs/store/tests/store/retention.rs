//! What expires, and what is kept because it is in use.

use runprint_model::v1::{Confirmation, ProfileRef, Review};
use runprint_store::{
    DatabaseUrl, ExpiryCursor, JobUpdate, RepoId, SavedJob, Store,
    github::{CheckedClaim, Judged, KnownPull, Task, TaskLease},
};

use crate::{
    checkpoints::{at, open, sealed},
    jobs::{id, profile, run},
};

both!(
    old_jobs_go_unless_they_are_open_or_reviewed,
    a_review_keeps_its_profiles_and_an_open_pull_request_its_reviews,
    a_base_branch_keeps_ten_baselines_of_each_job,
    only_a_complete_profile_outlives_its_checkpoint,
);

/// After everything that a test stores.
pub const LATER: i64 = i64::MAX / 2;

/// Expires all that can be, and returns the jobs that are left.
pub async fn expire(store: &Store, before_ms: i64) -> Vec<u8> {
    while store.expire_reviews(before_ms).await.unwrap() > 0 {}
    let mut cursor = ExpiryCursor::default();
    while (store.expire_jobs(before_ms, &mut cursor).await.unwrap()).is_some() {}
    let left = store.jobs_of_run("github.test", 9, 77).await.unwrap();
    let is_left = |job: &u8| left.iter().any(|left| left.id == id(*job));
    (0..=u8::MAX).filter(is_left).collect()
}

async fn saved(store: &Store, job: u8) -> SavedJob {
    let lease = store.claim_partition("log", 0).await.unwrap();
    store.saved_job(&lease, id(job)).await.unwrap()
}

pub async fn commit(store: &Store, updates: Vec<JobUpdate>) {
    let mut lease = store.claim_partition("log", 0).await.unwrap();
    store
        .commit_partition(&mut lease, &at(1, updates))
        .await
        .unwrap();
}

pub async fn task(store: &Store) -> TaskLease {
    let repo = RepoId {
        host: "github.test".into(),
        id: 9,
    };
    store.wake(&repo, Task::Sweep, 0).await.unwrap();
    let taken = store.take_task(&repo.host, &[], 0, 1).await;
    taken.unwrap().unwrap()
}

async fn confirm(store: &Store, lease: &TaskLease, job: u8, key: &str, pull_request: u64) {
    let mut run = run();
    (run.pull_request, run.job) = (pull_request, key.into());
    let finding = CheckedClaim {
        confirmation: Confirmation {
            run: Some(run),
            ..Confirmation::default()
        },
        comparable: true,
        ..CheckedClaim::default()
    };
    let job = store.job(id(job)).await.unwrap().unwrap();
    let findings = [(&job, finding)];
    store.put_checked_claims(lease, &findings, 0).await.unwrap();
}

async fn review(store: &Store, lease: &TaskLease, number: u64, jobs: &[u8], at_ms: i64) {
    let refer = |job: &u8| ProfileRef {
        id: id(*job).to_string(),
        ..ProfileRef::default()
    };
    let review = Review {
        pull_request: number,
        head_sha: "a".repeat(40),
        base_ref: "main".into(),
        base_records: jobs.iter().map(refer).collect(),
        ..Review::default()
    };
    store.put_review(lease, &review, at_ms).await.unwrap();
}

async fn set_open(store: &Store, lease: &TaskLease, number: u64, is_open: bool) {
    let pull = KnownPull {
        number,
        head: "b".repeat(40).parse().unwrap(),
        is_open,
        updated_ms: 0,
        memory: Vec::new(),
    };
    store.put_pull(lease, &pull).await.unwrap();
}

async fn old_jobs_go_unless_they_are_open_or_reviewed(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    commit(&store, (1..=250).map(sealed).chain([open(0)]).collect()).await;
    let lease = task(&store).await;
    review(&store, &lease, 1, &[1, 2], LATER).await;
    review(&store, &lease, 2, &[2], LATER).await;
    assert_eq!(expire(&store, 1).await.len(), 251);
    assert_eq!(store.kept_since_ms().await.unwrap(), None);

    assert_eq!(expire(&store, LATER).await, [0, 1, 2]);
    assert_eq!(store.profile(id(3)).await.unwrap(), None);
    assert_eq!(saved(&store, 3).await, SavedJob::Unknown);
    assert_eq!(store.outbox(1000).await.unwrap().len(), 5);

    review(&store, &lease, 1, &[], LATER).await;
    // A longer retention brings nothing back.
    assert_eq!(expire(&store, LATER - 1).await, [0, 2]);
    assert_eq!(store.kept_since_ms().await.unwrap(), Some(LATER));
}

async fn a_review_keeps_its_profiles_and_an_open_pull_request_its_reviews(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let lease = task(&store).await;
    commit(&store, (1..=4).map(sealed).collect()).await;
    for (number, is_open, at_ms) in [(1, false, 0), (2, false, LATER), (3, true, 0)] {
        set_open(&store, &lease, number.into(), is_open).await;
        review(&store, &lease, number.into(), &[number], at_ms).await;
    }
    // It landed after its head was left, so no review has it. The next head is compared with it.
    confirm(&store, &lease, 4, "build", 3).await;
    assert_eq!(expire(&store, LATER).await, [2, 3, 4]);

    set_open(&store, &lease, 3, false).await;
    assert_eq!(expire(&store, LATER).await, [2]);
}

async fn a_base_branch_keeps_ten_baselines_of_each_job(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let lease = task(&store).await;
    let builds = (1..=14).map(|job| (job, "build", "main"));
    for (job, key, branch) in builds.chain([(0, "docs", "main"), (20, "build", "topic")]) {
        store.put_profile(&profile(job, job != 13)).await.unwrap();
        confirm(&store, &lease, job, key, 0).await;
        let judged = Judged {
            profile_id: id(job).to_string(),
            line: branch.to_owned(),
            entered_ms: Some(job.into()),
            ..Judged::default()
        };
        store.put_judged(&lease, &judged, 0).await.unwrap();
    }
    let head = "c".repeat(40).parse().unwrap();
    let baselines = async || {
        let records = store.branch_records(&lease.repo, "main", &head, (99, 0), 10);
        records.await.unwrap()
    };
    let before = baselines().await;
    assert_eq!(before.len(), 11);

    let on_main = [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14];
    assert_eq!(expire(&store, LATER).await, [&on_main[..], &[20]].concat());
    review(&store, &lease, 1, &[], 0).await;
    assert_eq!(expire(&store, LATER).await, on_main);
    assert_eq!(baselines().await, before);
}

async fn only_a_complete_profile_outlives_its_checkpoint(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let incomplete = JobUpdate {
        sealed: Some(profile(3, false)),
        ..open(3)
    };
    commit(&store, vec![open(1), sealed(2), incomplete]).await;
    let kept = |job| SavedJob::Checkpoint(open(job).checkpoint);
    assert_eq!(store.expire_checkpoints(1).await.unwrap(), 0);
    assert_eq!(saved(&store, 2).await, kept(2));
    assert_eq!(store.expire_checkpoints(LATER).await.unwrap(), 1);
    for (job, expected) in [(1, kept(1)), (2, SavedJob::Closed), (3, kept(3))] {
        assert_eq!(saved(&store, job).await, expected);
    }
}
