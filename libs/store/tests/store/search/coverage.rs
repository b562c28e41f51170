use runprint_model::{
    search::Criteria,
    time::from_milliseconds,
    v1::{blind_spot::Kind, *},
};
use runprint_store::{
    DatabaseUrl, ExpiryCursor, Lease, Progress, Store,
    search::{Repositories, Scope},
};

use super::*;

both!(
    the_counts_are_exact_for_any_period_and_follow_every_change,
    a_job_is_in_every_period_that_it_overlaps,
    only_a_fresh_word_on_every_partition_rules_a_backlog_out,
    what_is_never_recorded_is_a_blind_spot,
);

pub fn review(head: u8, states: &[JobState]) -> Review {
    let job = |state: &JobState| ReviewedJob {
        state: (*state).into(),
        ..ReviewedJob::default()
    };
    Review {
        repository: "Acme/App".into(),
        pull_request: 7,
        head_sha: format!("{head:02x}").repeat(20),
        jobs: states.iter().map(job).collect(),
        ..Review::default()
    }
}

/// Searched, incomplete and unrecorded.
pub async fn counts(store: &Store, scope: &Scope) -> [u64; 3] {
    let it = covered(store, scope).await;
    [it.searched_jobs, it.incomplete_jobs, it.unrecorded_jobs]
}

async fn the_counts_are_exact_for_any_period_and_follow_every_change(url: DatabaseUrl) {
    let daily = |day: u8| {
        let mut profile = job(day, day.into(), &[]);
        profile.capture.as_mut().unwrap().complete = !day.is_multiple_of(3);
        profile
    };
    let store = filled(&url, (1..=30).map(daily)).await;
    let lease = lease(&store).await;
    let states = [JobState::NoAgent, JobState::Missing, JobState::NotRun];
    for day in (5..=30).step_by(5) {
        let (review, at) = (review(day, &states), i64::from(day) * DAY);
        // Stored twice, it counts once. Jobs with no time are dated by its last change.
        store.put_review(&lease, &review, DAY).await.unwrap();
        store.put_review(&lease, &review, at).await.unwrap();
    }
    let bounds = [
        None,
        Some(-3),
        Some(6),
        Some(7),
        Some(8),
        Some(14),
        Some(25),
        Some(99),
    ];
    for (since, until) in bounds.iter().flat_map(|a| bounds.map(|b| (*a, b))) {
        let period = since.unwrap_or(0)..until.unwrap_or(99);
        let days = || (1..=30).filter(|day| period.contains(day));
        let every = |n| days().filter(|day| day % n == 0).count() as u64;
        let scope = Scope {
            since_ms: since.map(|day| day * DAY),
            until_ms: until.map(|day| day * DAY),
            ..Scope::default()
        };
        let expected = [every(1), every(3), 2 * every(5)];
        assert_eq!(counts(&store, &scope).await, expected, "{period:?}");
        let it = covered(&store, &scope).await;
        let ends = [it.oldest_job_at, it.newest_job_at];
        let ends = ends.map(|at| at.map(|at| at.seconds * 1000 / DAY));
        assert_eq!(ends, [days().next(), days().next_back()]);
    }

    store.put_profile(&job(3, 3, &[])).await.unwrap();
    confirm(&store, &lease, 6, Standing::Confirmed).await;
    for (repositories, confirmed_only, expected) in [
        (
            Repositories::Named(vec!["acme/app".into()]),
            false,
            [30, 9, 12],
        ),
        (
            Repositories::Named(vec!["acme/lib".into()]),
            false,
            [0, 0, 0],
        ),
        (Repositories::Ids(vec![repo()]), true, [1, 1, 12 + 29]),
    ] {
        let scope = Scope {
            repositories,
            confirmed_only,
            ..Scope::default()
        };
        assert_eq!(counts(&store, &scope).await, expected);
    }
    assert_eq!(store.repository_names().await.unwrap(), ["acme/app"]);

    let all = Scope::default();
    assert_eq!(covered(&store, &all).await.expired_before, None);
    for notice in store.outbox(99).await.unwrap() {
        store.clear_notice(notice.id).await.unwrap();
    }
    let (future, mut cursor) = (4_000_000_000_000, ExpiryCursor::default());
    store.expire_reviews(future).await.unwrap();
    while store
        .expire_jobs(future, &mut cursor)
        .await
        .unwrap()
        .is_some()
    {}
    assert_eq!(counts(&store, &all).await, [0, 0, 0]);
    assert!(covered(&store, &all).await.expired_before.is_some());
    assert_eq!(store.repository_names().await.unwrap(), [""; 0]);
}

async fn a_job_is_in_every_period_that_it_overlaps(url: DatabaseUrl) {
    let day = |day| Some(from_milliseconds(day * DAY));
    let mut long = job(1, 11, &["a.test"]);
    long.started_at = day(8);
    let store = filled(&url, [long, job(2, 12, &["b.test"])]).await;
    let mut unrecorded = review(1, &[JobState::NoAgent]);
    (
        unrecorded.jobs[0].started_at,
        unrecorded.jobs[0].completed_at,
    ) = (day(8), day(11));
    store
        .put_review(&lease(&store).await, &unrecorded, 90 * DAY)
        .await
        .unwrap();
    let filter = Filter {
        matching: Some(Criteria::destination("a.test").unwrap()),
        ..Filter::default()
    };
    for (since, until, found) in [
        (7, 9, 1),
        (9, 10, 1),
        (0, 9, 1),
        (11, 12, 1),
        (0, 8, 0),
        (13, 99, 0),
    ] {
        let scope = Scope {
            since_ms: Some(since * DAY),
            until_ms: Some(until * DAY),
            ..Scope::default()
        };
        let sightings = search(&store, &scope, "a.test").await.len() as u64;
        let jobs = listed(&store, &scope, &filter).await.len() as u64;
        assert_eq!([sightings, jobs], [found; 2], "{since}..{until}");
        assert_eq!(
            counts(&store, &scope).await,
            [found, 0, found],
            "{since}..{until}"
        );
    }
}

async fn blind(store: &Store, since_ms: Option<i64>, criteria: &Criteria) -> Vec<(Kind, u64)> {
    let scope = Scope {
        since_ms,
        ..Scope::default()
    };
    let spots = store
        .coverage(&[scope], criteria)
        .await
        .unwrap()
        .blind_spots;
    spots.iter().map(|it| (it.kind(), it.count)).collect()
}

async fn keep_up(store: &Store, log: &str, partition: u32, waiting: u64) -> Lease {
    store.forget_other_partitions(log, 2).await.unwrap();
    let lease = store.claim_partition(log, partition).await.unwrap();
    let progress = Progress {
        partitions: 2,
        folded_ms: DAY,
        waiting,
    };
    store.note_progress(&lease, progress).await.unwrap();
    lease
}

async fn only_a_fresh_word_on_every_partition_rules_a_backlog_out(url: DatabaseUrl) {
    let (store, host) = (
        filled(&url, []).await,
        Criteria::destination("a.test").unwrap(),
    );
    let spots = async || blind(&store, None, &host).await;
    assert_eq!(spots().await, [(Kind::Backlog, 0)]);
    let first = keep_up(&store, "log", 0, 0).await;
    assert_eq!(spots().await, [(Kind::Backlog, 0)]);
    let former = keep_up(&store, "log", 1, 1159).await;
    assert_eq!(spots().await, [(Kind::Backlog, 1159)]);
    let second = keep_up(&store, "log", 1, 0).await;
    assert_eq!(spots().await, []);
    assert!(
        store
            .note_progress(&former, Progress::default())
            .await
            .is_err()
    );
    for lease in [first, second] {
        store.withdraw_progress(&lease).await.unwrap();
        assert_eq!(spots().await, [(Kind::Backlog, 0)]);
    }

    for partition in 0..2 {
        keep_up(&store, "another", partition, 0).await;
    }
    assert_eq!(spots().await, [(Kind::LostPeriod, 0)]);
    assert_eq!(blind(&store, Some(99_999 * DAY), &host).await, []);
}

async fn what_is_never_recorded_is_a_blind_spot(url: DatabaseUrl) {
    let store = filled(&url, []).await;
    for partition in 0..2 {
        keep_up(&store, "log", partition, 0).await;
    }
    let mut asked = Criteria {
        package: Some("left-pad".parse().unwrap()),
        ..Criteria::default()
    };
    assert_eq!(
        blind(&store, None, &asked).await,
        [(Kind::PackageWithoutScript, 0)]
    );
    asked.destinations = vec!["a.test".parse().unwrap()];
    assert_eq!(blind(&store, None, &asked).await, []);
    store.import(job(1, 1, &[])).await.unwrap();
    assert_eq!(blind(&store, None, &asked).await, [(Kind::ImportedJobs, 1)]);
}
