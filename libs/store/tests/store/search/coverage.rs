use runprint_model::v1::*;
use runprint_store::{
    DatabaseUrl, ExpiryCursor, Store,
    search::{Repositories, Scope},
};

use super::*;

both!(the_counts_are_exact_for_any_period_and_follow_every_change);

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
    let it = store.coverage(scope).await.unwrap();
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
        // Stored twice, it counts once, and when it last changed.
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
        let it = store.coverage(&scope).await.unwrap();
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
    assert_eq!(store.coverage(&all).await.unwrap().expired_before, None);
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
    assert!(store.coverage(&all).await.unwrap().expired_before.is_some());
    assert_eq!(store.repository_names().await.unwrap(), [""; 0]);
}
