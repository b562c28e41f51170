//! What each method answers.

use std::time::Duration;

use tonic::{Code, Request};

use super::{
    super::harness::{self, eventually, submit},
    *,
};

fn changes(comparison: &Comparison) -> Vec<String> {
    let added = comparison.added.iter().map(|it| ('+', it));
    let all = added.chain(comparison.removed.iter().map(|it| ('-', it)));
    let name = |it: &Difference| it.activity.clone().unwrap().destination;
    all.map(|(mark, it)| format!("{mark}{}", name(it)))
        .collect()
}

#[tokio::test]
async fn a_bad_field_is_refused_by_name() {
    type Spoil<T> = (&'static str, fn(&mut T));
    let host = Host::new();
    filled(&host).await;
    let _api = host.start(API);
    let mut client = operator();
    let check = |field: &str, refusal: String| {
        assert!(
            refusal.starts_with(&format!("InvalidArgument {field}: ")),
            "{field}: {refusal}"
        );
    };
    let filters: [Spoil<ProfileFilter>; 6] = [
        ("repository", |it| it.repository = "acme".into()),
        ("repository", |it| it.repository = "acme/*\0".into()),
        ("commit_sha", |it| it.commit_sha = "main".into()),
        ("pull_request", |it| it.pull_request = 7),
        ("workflow", |it| it.workflow = "w".repeat(2000)),
        ("criteria", |it| it.criteria = Some(Criteria::default())),
    ];
    for (field, spoil) in filters {
        let mut asked = ListProfilesRequest::default();
        spoil(asked.filter.get_or_insert_default());
        check(field, refusal(client.list_profiles(asked).await));
    }

    let paged = SearchRequest {
        page_size: 1,
        ..searching("*.test")
    };
    let token = client
        .search(paged.clone())
        .await
        .unwrap()
        .into_inner()
        .next_page_token;
    let searches: [Spoil<SearchRequest>; 8] = [
        ("criteria", |it| it.criteria = None),
        ("criteria", |it| *it = searching("198.51.100.0/40")),
        ("criteria", |it| {
            it.criteria.as_mut().unwrap().kinds.push(99);
        }),
        ("since", |it| {
            it.since = Some(Timestamp {
                seconds: i64::MAX,
                nanos: 0,
            });
        }),
        ("since", |it| {
            (it.since, it.until) = (Some(Timestamp::default()), Some(Timestamp::default()));
        }),
        ("page_token", |it| it.page_token = "nonsense".into()),
        ("page_token", |it| it.page_token.truncate(30)),
        ("page_token", |it| it.repository = "acme/shop".into()),
    ];
    for (field, spoil) in searches {
        let mut asked = SearchRequest {
            page_token: token.clone(),
            ..paged.clone()
        };
        spoil(&mut asked);
        check(field, refusal(client.search(asked).await));
    }
    let reviews: [Spoil<GetReviewRequest>; 5] = [
        ("repository", |it| it.repository.clear()),
        ("pull_request", |it| it.pull_request = 0),
        ("head_sha", |it| it.head_sha = "2222222".into()),
        ("aliases", |it| it.aliases.push("*.com".into())),
        ("view", |it| it.view = 99),
    ];
    for (field, spoil) in reviews {
        let mut asked = pull_request("acme/shop");
        spoil(&mut asked);
        check(field, refusal(client.get_review(asked).await));
    }
    let watch = WatchProfilesRequest {
        filter: None,
        resume_token: token,
    };
    check("resume_token", refusal(client.watch_profiles(watch).await));
    let compared = client.compare_profiles(CompareProfilesRequest::default());
    check("base_id", refusal(compared.await));
}

#[tokio::test]
async fn commits_are_compared_by_each_jobs_most_trusted_latest_record() {
    let host = Host::new();
    let store = filled(&host).await;
    let of_commit_2 = |number, change: fn(&mut Run)| {
        let mut profile = profile(number, "acme/shop", false);
        let run = profile.run.as_mut().unwrap();
        run.commit_sha = sha(2);
        change(run);
        profile
    };
    // Clean records of the compromised job, which nobody confirms; and two attempts of another.
    store.import(of_commit_2(6, |_| {})).await.unwrap();
    store.put_profile(&of_commit_2(7, |_| {})).await.unwrap();
    for (number, attempt) in [(8, 2), (9, 1)] {
        let mut lint = of_commit_2(number, |run| (run.job, run.run_id) = ("lint".into(), 2));
        lint.run.as_mut().unwrap().run_attempt = attempt;
        store.put_profile(&lint).await.unwrap();
    }
    let _api = host.start(API);
    let mut client = operator();
    let found = client.compare_commits(commits("Acme/Shop", 1, 2)).await;
    let found = found.unwrap().into_inner();
    let [lint, test] = &found.jobs[..] else {
        panic!("{found:?}")
    };
    assert_eq!(found.base_sha, sha(1));
    assert_eq!((&lint.base, lint.conclusive), (&None, false));
    assert_eq!(lint.head.as_ref().unwrap().id, id(8).to_string());
    assert_eq!(changes(lint), ["+registry.example.org"]);
    assert_eq!(test.head.as_ref().unwrap().identity(), Identity::Confirmed);
    assert_eq!(
        (changes(test), test.unchanged),
        (vec!["+collect.evil.test".into()], 1)
    );
    assert!(test.conclusive);

    let twin = of_commit_2(10, |run| run.commit_sha = sha(1)[..39].to_owned() + "0");
    store.put_profile(&twin).await.unwrap();
    let ambiguous = refusal(client.compare_commits(commits("acme/shop", 1, 2)).await);
    assert!(ambiguous.contains("more than one commit"), "{ambiguous}");
}

#[tokio::test]
async fn a_review_is_not_complete_once_its_profile_is_purged() {
    let host = Host::new();
    let store = filled(&host).await;
    let _api = host.start(API);
    let get = async || {
        operator()
            .get_review(pull_request("acme/shop"))
            .await
            .unwrap()
            .into_inner()
    };
    let found = get().await;
    assert_eq!(changes(&found.jobs[0]), ["+collect.evil.test"]);
    assert_eq!(found.review.unwrap().state(), ReviewState::Complete);
    assert_eq!((found.current_head_sha, found.profiles), (sha(2), vec![]));

    store
        .purge(&store.job(id(2)).await.unwrap().unwrap())
        .await
        .unwrap();
    let found = get().await;
    assert_eq!(found.review.unwrap().state(), ReviewState::Incomplete);
    assert!(!found.jobs[0].conclusive);
}

#[tokio::test]
async fn a_job_counts_as_running_until_it_lands_and_is_found() {
    let host = Host::new();
    let _serve = host.start("serve --agent-token-file token --checkpoint-interval 50ms");
    let search = async || {
        operator()
            .search(searching("198.51.100.7"))
            .await
            .unwrap()
            .into_inner()
    };
    let [first, last] = harness::job(7);
    submit(&[first]).await;
    let is_running = |it: &SearchResponse| it.coverage.as_ref().unwrap().running_jobs == 1;
    let before = eventually("a running job", async || {
        Some(search().await).filter(is_running)
    })
    .await;
    assert_eq!(
        (
            before.sightings.len(),
            before.coverage.unwrap().searched_jobs
        ),
        (0, 0)
    );
    submit(&[last]).await;
    harness::sealed(7).await;
    let after = search().await;
    let coverage = after.coverage.unwrap();
    assert_eq!(
        (
            after.sightings.len(),
            coverage.searched_jobs,
            coverage.running_jobs
        ),
        (1, 1, 0)
    );
}

#[tokio::test]
async fn a_watch_resumes_past_a_batch_and_ends_at_its_deadline() {
    let host = Host::new();
    let store = open_store(&host).await;
    let _api = host.start(API);
    let mut client = operator();
    let mut asked = WatchProfilesRequest::default();
    let mut watch = client
        .watch_profiles(asked.clone())
        .await
        .unwrap()
        .into_inner();
    asked.resume_token = watch.message().await.unwrap().unwrap().resume_token;
    for number in 1..=105 {
        store
            .put_profile(&profile(number, "acme/shop", false))
            .await
            .unwrap();
    }
    let mut request = Request::new(asked);
    request.set_timeout(Duration::from_mins(5));
    let mut resumed = client.watch_profiles(request).await.unwrap().into_inner();
    resumed.message().await.unwrap();
    for number in 1..=105 {
        let landed = resumed.message().await.unwrap().unwrap();
        assert_eq!(landed.profile.unwrap().id, id(number).to_string());
    }

    // The client's own timer covers only the start, which a slow machine may not reach in time.
    let ended = eventually("a watch to begin", async || {
        let mut request = Request::new(WatchProfilesRequest::default());
        request.set_timeout(Duration::from_secs(1));
        let mut brief = client.watch_profiles(request).await.ok()?.into_inner();
        brief.message().await.ok()?;
        brief.message().await.err()
    });
    assert_eq!(ended.await.code(), Code::DeadlineExceeded);
}
