use std::time::Duration;

use futures::future::join_all;
use prost::Message;
use runprint_model::v1::{self, *};
use runprint_store::{
    DatabaseUrl, Store,
    search::{Filter, Repositories, Scope},
};
use sqlx::{AnyConnection, Connection, Executor};

use super::{coverage::*, *};

both!(
    a_name_is_forgotten_with_the_last_profile_that_has_it,
    what_an_earlier_release_stored_is_found,
    a_port_narrows_a_search_also_of_what_was_indexed_without_ports,
    writers_that_meet_lose_and_double_nothing,
    packages_share_rows_and_are_found_and_forgotten_one_by_one,
);

async fn rows(connection: &mut AnyConnection, sql: &'static str) -> i64 {
    sqlx::query_scalar(sql).fetch_one(connection).await.unwrap()
}

async fn a_name_is_forgotten_with_the_last_profile_that_has_it(url: DatabaseUrl) {
    let hosts = ["secret.test", "kept.test"];
    let store = filled(&url, [job(1, 1, &hosts), job(2, 2, &hosts)]).await;
    let mut connection = connect(&url).await;
    let secrets = "SELECT COUNT(*) FROM trails WHERE destination LIKE '%secret%'";
    let all = Scope::default();

    store.put_profile(&job(1, 1, &hosts[1..])).await.unwrap();
    assert_eq!(search(&store, &all, hosts[0]).await[0].profile_count, 1);
    assert_eq!(rows(&mut connection, secrets).await, 1);
    let delete = "DELETE FROM jobs WHERE run_id = 2";
    connection.execute(delete).await.unwrap();
    assert_eq!(rows(&mut connection, secrets).await, 0);
    assert_eq!(search(&store, &all, hosts[1]).await[0].profile_count, 1);

    connection.execute("DELETE FROM jobs").await.unwrap();
    let left = "SELECT (SELECT COUNT(*) FROM trails) + (SELECT COUNT(*) FROM sightings)
        + (SELECT COUNT(*) FROM listings) + (SELECT COUNT(*) FROM job_counts)";
    assert_eq!(rows(&mut connection, left).await, 0);
}

async fn packages_share_rows_and_are_found_and_forgotten_one_by_one(url: DatabaseUrl) {
    let installing = |number: u8, version: &str| {
        let package = |name: String, version: &str| v1::Package {
            ecosystem: "npm".into(),
            name,
            version: version.into(),
        };
        let mut profile = job(number, number.into(), &[]);
        profile.packages = (0..500)
            .map(|it| package(format!("lib-{it}"), "1.0.0"))
            .collect();
        profile.packages.push(package("chalk".into(), version));
        profile
    };
    let profiles = [(1, "5.3.0"), (2, "5.3.0"), (3, "5.6.1"), (4, "5.3.0")];
    let store = filled(
        &url,
        profiles.map(|(job, version)| installing(job, version)),
    )
    .await;
    let found = async |package: &str| {
        let asked = v1::Criteria {
            package: package.into(),
            ..v1::Criteria::default()
        };
        let (all, criteria) = (Scope::default(), (&asked).try_into().unwrap());
        let page = store.search(&all, &criteria, None, 100).await.unwrap();
        let line = |it: &v1::Sighting| {
            let ends = [&it.first_seen, &it.last_seen].map(|it| it.as_ref().unwrap().run_id);
            (it.profile_count, ends)
        };
        page.items.iter().map(line).collect::<Vec<_>>()
    };
    let asked = v1::Criteria {
        package: "chalk@5.3.0".into(),
        ..v1::Criteria::default()
    };
    let (all, filter) = (
        Scope::default(),
        Filter {
            matching: Some((&asked).try_into().unwrap()),
            ..Filter::default()
        },
    );
    assert_eq!(listed(&store, &all, &filter).await, [4, 2, 1]);
    assert_eq!(
        store.landings(&all, &filter, 2..=3, 9).await.unwrap().len(),
        1
    );
    assert_eq!(found("chalk@>5.4").await, [(1, [3, 3])]);
    assert_eq!(found("chalk@5.3.0").await, [(3, [1, 4])]);
    // Whichever of them share a kit with the one that changed.
    for number in 0..500 {
        assert_eq!(found(&format!("lib-{number}")).await, [(4, [1, 4])]);
    }
    let mut connection = connect(&url).await;
    assert!(rows(&mut connection, "SELECT COUNT(*) FROM sightings").await < 50);

    connection
        .execute("DELETE FROM jobs WHERE run_id = 3")
        .await
        .unwrap();
    assert_eq!(found("chalk@5.6.1").await, []);
    assert_eq!(found("lib-7").await, [(3, [1, 4])]);
    connection.execute("DELETE FROM jobs").await.unwrap();
    assert_eq!(
        rows(&mut connection, "SELECT COUNT(*) FROM trails").await,
        0
    );
}

/// With the statements of the first schema.
async fn seal_unindexed(connection: &mut AnyConnection, profile: &Profile, bytes: Vec<u8>) {
    let job = "INSERT INTO jobs (profile_id, agent, github_host, repository_id, run_id,
            run_attempt, commit_sha, pull_request, run, first_seen_ms)
        VALUES ($1, 'vm-1', 'github.test', 9, 1, 1, '', 0, $2, 1) ON CONFLICT DO NOTHING";
    let run = profile.run.as_ref().unwrap().encode_to_vec();
    let query = sqlx::query(job).bind(&profile.id).bind(run);
    query.execute(&mut *connection).await.unwrap();
    let seal = "INSERT INTO profiles (id, revision, complete, sealed_ms, profile)
        VALUES ($1, 1, 1, 1000000000, $2)
        ON CONFLICT (id) DO UPDATE SET revision = profiles.revision + 1, profile = $2";
    let query = sqlx::query(seal).bind(&profile.id).bind(bytes);
    query.execute(connection).await.unwrap();
}

async fn what_an_earlier_release_stored_is_found(url: DatabaseUrl) {
    filled(&url, [job(1, 1, &["before.test"])]).await;
    let mut connection = connect(&url).await;
    let mut transaction = connection.begin().await.unwrap();
    for profile in (1..=60).map(|n| job(n, 1, &["a.test"])) {
        seal_unindexed(&mut transaction, &profile, profile.encode_to_vec()).await;
    }
    seal_unindexed(&mut transaction, &job(61, 1, &[]), vec![0xff]).await;
    let sql = "INSERT INTO reviews (github_host, repository_id, pull_request, head_sha,
        updated_ms, review) VALUES ('github.test', 9, 7, '', 5, $1)";
    let query = sqlx::query(sql).bind(review(1, &[JobState::Missing]).encode_to_vec());
    query.execute(&mut *transaction).await.unwrap();
    transaction.commit().await.unwrap();

    let scope = Scope {
        repositories: Repositories::Named(vec!["acme/app".into()]),
        ..Scope::default()
    };
    let sql = "INSERT INTO pending_rewrites (name) VALUES ('search index')";
    sqlx::query(sql).execute(&mut connection).await.unwrap();
    let store = Store::open(&url).await.unwrap();
    let coverage = covered(&store, &scope).await;
    assert_eq!(coverage.searched_jobs, 61);
    assert_eq!(counts(&store, &scope).await, [61, 1, 1]);
    assert_eq!(search(&store, &scope, "a.test").await[0].profile_count, 60);
    assert_eq!(search(&store, &scope, "before.test").await, []);
}

async fn a_port_narrows_a_search_also_of_what_was_indexed_without_ports(url: DatabaseUrl) {
    let on = |number, port| {
        let mut profile = job(number, 1, &["a.test"]);
        profile.associations[0].remote_ports = vec![port];
        profile
    };
    let store = filled(&url, [on(1, 80), on(2, 4444)]).await;
    let all = Scope::default();
    let ports = async |store: &Store, asked| {
        let mut found: Vec<_> = search(store, &all, asked)
            .await
            .into_iter()
            .flat_map(|it| it.ports)
            .collect();
        found.sort_unstable();
        found
    };
    assert_eq!(ports(&store, "a.test").await, [80, 4444]);
    assert_eq!(ports(&store, "198.51.100.0/24:80").await, [80]);
    assert_eq!(search(&store, &all, "a.test:444").await, []);

    let mut connection = connect(&url).await;
    let forget =
        "UPDATE listings SET duration_ms = -1; UPDATE sightings SET trail = trail || trail;
        UPDATE trails SET ports = '', id = id || id";
    connection.execute(forget).await.unwrap();
    let trails = rows(&mut connection, "SELECT COUNT(*) FROM trails").await;
    let store = Store::open(&url).await.unwrap();
    assert_eq!(ports(&store, "a.test:4444").await, [4444]);
    assert_eq!(store.settled_landing(0).await.unwrap(), 2);
    assert_eq!(
        rows(&mut connection, "SELECT COUNT(*) FROM trails").await,
        trails
    );
    assert_eq!(counts(&store, &all).await, [2, 0, 0]);
}

async fn writers_that_meet_lose_and_double_nothing(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    // Each revision drops a name that other writers are adding.
    let write = async |number: u8| {
        for round in 0..6 {
            let host = ["a.test", "b.test"][usize::from((number + round) % 2)];
            store.put_profile(&job(number, 1, &[host])).await.unwrap();
        }
    };
    join_all((0..6).map(write)).await;
    let all = Scope::default();
    let sightings = search(&store, &all, "*.test").await;
    let profiles: Vec<_> = sightings.iter().map(|it| it.profile_count).collect();
    assert_eq!(profiles, [3, 3]);
    assert_eq!(counts(&store, &all).await, [6, 0, 0]);
}

#[test]
fn a_landing_is_not_settled_while_an_earlier_one_may_still_commit() {
    crate::on_postgres(async |url| {
        let store = filled(&url, [job(1, 1, &[])]).await;
        let mut connection = connect(&url).await;
        let mut slow = connection.begin().await.unwrap();
        slow.execute("UPDATE listings SET landing = DEFAULT")
            .await
            .unwrap();
        store.put_profile(&job(2, 2, &[])).await.unwrap();

        let mut settled = std::pin::pin!(store.settled_landing(1));
        let early = tokio::time::timeout(Duration::from_millis(500), &mut settled);
        assert!(early.await.is_err());
        slow.commit().await.unwrap();
        let (all, filter, last) = (Scope::default(), Filter::default(), settled.await.unwrap());
        let landed = store.landings(&all, &filter, 2..=last, 9).await.unwrap();
        let landed: Vec<_> = landed.iter().map(|it| number(&it.profile.id)).collect();
        assert_eq!(landed, [1, 2]);
    });
}
