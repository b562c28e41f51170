use runprint_model::v1::*;
use runprint_store::{
    DatabaseUrl,
    search::{Filter, Scope},
};

use super::*;

both!(
    each_filter_narrows_the_list,
    paging_is_stable_while_profiles_land,
    runs_come_newest_first_with_their_jobs,
    an_import_is_kept_from_all_that_github_confirms,
);

type Setter = fn(&mut Filter);

async fn each_filter_narrows_the_list(url: DatabaseUrl) {
    let release = with_run(job(2, 2, &[]), |run| {
        (run.workflow, run.workflow_path) = ("Release".into(), "w/ship.yml".into());
        (run.job_name, run.pull_request) = ("Publish it".into(), 7);
    });
    let store = filled(&url, [job(1, 1, &[]), release, job(3, 3, &[])]).await;
    let filters: [(Setter, &[u8]); 10] = [
        (|_| {}, &[3, 2, 1]),
        (|it| it.commit = Some("0303030".into()), &[3]),
        (|it| it.commit = Some("01".repeat(20)), &[1]),
        (|it| it.pull_request = Some(7), &[2]),
        (|it| it.run_id = Some(u64::MAX), &[]),
        (|it| it.run_id = Some(1), &[1]),
        (|it| it.workflow = Some("ci".into()), &[3, 1]),
        (|it| it.workflow = Some("ship.yml".into()), &[2]),
        (|it| it.workflow = Some("w/ship.yml".into()), &[2]),
        (|it| it.job = Some("publish IT".into()), &[2]),
    ];
    for (set, expected) in filters {
        let mut filter = Filter::default();
        set(&mut filter);
        let found = listed(&store, &Scope::default(), &filter).await;
        assert_eq!(found, expected, "{filter:?}");
    }
    let period = Scope {
        since_ms: Some(2 * DAY),
        until_ms: Some(3 * DAY),
        ..Scope::default()
    };
    assert_eq!(listed(&store, &period, &Filter::default()).await, [2]);
}

async fn paging_is_stable_while_profiles_land(url: DatabaseUrl) {
    let jobs = || (1..=9).map(|n| job(n, (n / 4).into(), &[]));
    let store = filled(&url, jobs()).await;
    let (scope, filter) = (Scope::default(), Filter::default());
    let expected = listed(&store, &scope, &filter).await;
    let (mut paged, mut after) = (Vec::new(), None);
    for round in 0..3 {
        let page = store.list_profiles(&scope, &filter, after.as_ref(), 3);
        let page = page.await.unwrap();
        paged.extend(page.items.iter().map(|it| number(&it.id)));
        after = page.next;
        for profile in jobs().chain([job(100 + round, 50, &[])]) {
            store.put_profile(&profile).await.unwrap();
        }
    }
    assert_eq!((paged, after), (expected, None));
}

async fn runs_come_newest_first_with_their_jobs(url: DatabaseUrl) {
    let of_run = |n: u8| with_run(job(n, n.into(), &[]), |run| run.run_id = u64::from(n / 10));
    let store = filled(&url, [11, 12, 21, 31, 32].map(of_run)).await;
    let lease = lease(&store).await;
    for job in [12, 21] {
        confirm(&store, &lease, job, Standing::Confirmed).await;
    }
    for (confirmed_only, before, expected) in [
        (false, None, vec![vec![31, 32], vec![21]]),
        (false, Some(2), vec![vec![11, 12]]),
        (true, None, vec![vec![21], vec![12]]),
    ] {
        let runs = store.list_runs(&repo(), confirmed_only, before, 2).await;
        let numbers = |jobs: &Vec<ProfileSummary>| jobs.iter().map(|it| number(&it.id)).collect();
        let runs: Vec<Vec<_>> = runs.unwrap().iter().map(numbers).collect();
        assert_eq!(runs, expected);
    }

    store.put_profile(&job(21, 1, &[])).await.unwrap();
    let changed_claim = store.summary(id(21)).await.unwrap().unwrap();
    assert_eq!(changed_claim.identity(), Identity::Unconfirmed);
    let runs = store.list_runs(&repo(), true, None, 9).await.unwrap();
    assert_eq!(runs.len(), 1);
}

async fn an_import_is_kept_from_all_that_github_confirms(url: DatabaseUrl) {
    let recorded = job(1, 5, &["a.test"]);
    let store = filled(&url, [recorded.clone()]).await;
    confirm(&store, &lease(&store).await, 1, Standing::Confirmed).await;
    let forged = job(1, 1, &["a.test", "b.test"]);
    let first = store.import(forged.clone()).await.unwrap();
    let again = store.import(forged.clone()).await.unwrap();
    assert_eq!(
        (first.is_new, again.is_new, again.id),
        (true, false, first.id)
    );

    assert_eq!(store.profile(id(1)).await.unwrap(), Some(recorded));
    assert_eq!(store.claims_on_run(&repo(), 1).await.unwrap().len(), 1);
    assert_eq!(store.outbox(9).await.unwrap().len(), 1);
    let (copy, summary, _) = store.summarized_profile(first.id).await.unwrap().unwrap();
    assert_eq!(summary.identity(), Identity::Imported);
    assert_eq!(copy.recorder.as_ref().unwrap().agent, "imported:vm-1");
    assert_eq!(store.import(copy).await.unwrap(), again);

    let identities = async |scope| {
        let sightings = search(&store, &scope, "a.test").await.into_iter();
        let mut seen: Vec<_> = sightings
            .map(|it| it.first_seen.unwrap().identity())
            .collect();
        seen.sort();
        seen
    };
    let both = [Identity::Confirmed, Identity::Imported];
    assert_eq!(identities(Scope::default()).await, both);
    let of_repository = Scope {
        repositories: runprint_store::search::Repositories::Ids(vec![repo()]),
        ..Scope::default()
    };
    assert_eq!(identities(of_repository).await, both[..1]);
    let coverage = covered(&store, &Scope::default()).await;
    assert_eq!((coverage.searched_jobs, coverage.imported_jobs), (2, 1));

    let job = store.job(first.id).await.unwrap().unwrap();
    store.purge(&job).await.unwrap();
    assert_eq!(store.import(forged).await.unwrap(), again);
    assert_eq!(search(&store, &Scope::default(), "b.test").await, []);
    assert_eq!(store.claims_on_run(&repo(), 1).await.unwrap().len(), 1);
    let purged = store.summary(first.id).await.unwrap().unwrap();
    assert_eq!(
        (purged.identity(), purged.complete),
        (Identity::Imported, false)
    );
}
