//! Jobs, profiles, the outbox and migrations.

use runprint_model::{
    AgentName, ProfileId,
    v1::{Capture, Profile, Recorder, Run},
};
use runprint_store::{DatabaseUrl, ReportedJob, Store, github_host};

both!(
    a_job_is_visible_from_its_identity_on,
    each_sealing_is_a_revision_with_a_notice,
    any_identity_can_be_stored,
    replicas_migrate_at_once_and_keep_the_rows,
);

pub fn agent() -> AgentName {
    "vm-1".parse().unwrap()
}

pub fn id(job: u8) -> ProfileId {
    ProfileId::derive(&agent(), [job; 16].into())
}

pub fn run() -> Run {
    Run {
        server_url: "https://GitHub.test/".into(),
        repository_id: 9,
        run_id: 77,
        commit_sha: "AB".repeat(20),
        ..Run::default()
    }
}

pub fn profile(job: u8, complete: bool) -> Profile {
    Profile {
        id: id(job).to_string(),
        revision: 1,
        run: Some(run()),
        recorder: Some(Recorder {
            agent: agent().to_string(),
            ..Recorder::default()
        }),
        capture: Some(Capture {
            complete,
            ..Capture::default()
        }),
        ..Profile::default()
    }
}

async fn a_job_is_visible_from_its_identity_on(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    assert_eq!(store.job(id(1)).await.unwrap(), None);
    for _ in 0..2 {
        store.put_job(id(1), &agent(), &run()).await.unwrap();
    }
    let job = store.job(id(1)).await.unwrap().unwrap();
    assert_eq!((job.revision, job.complete, &job.run), (0, false, &run()));
    assert_eq!(store.profile(id(1)).await.unwrap(), None);
    let notices = store.outbox(10).await.unwrap();
    assert_eq!(
        notices.iter().map(|notice| &notice.job).collect::<Vec<_>>(),
        [&job]
    );

    for (host, repository, expected) in [
        ("github.test", 9, vec![job]),
        ("github.test", 8, vec![]),
        ("other.test", 9, vec![]),
    ] {
        assert_eq!(
            store.jobs_of_run(host, repository, 77).await.unwrap(),
            expected
        );
    }
}

async fn each_sealing_is_a_revision_with_a_notice(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let anonymous = Profile {
        run: None,
        ..profile(1, false)
    };
    assert_eq!(store.put_profile(&anonymous).await.unwrap(), 1);
    assert_eq!(store.profile(id(1)).await.unwrap(), Some(anonymous));
    assert_eq!(store.job(id(1)).await.unwrap().unwrap().run, Run::default());
    assert_eq!(store.put_profile(&profile(1, true)).await.unwrap(), 2);
    let expected = Profile {
        revision: 2,
        ..profile(1, true)
    };
    assert_eq!(store.profile(id(1)).await.unwrap(), Some(expected));

    let notices = store.outbox(10).await.unwrap();
    assert_eq!(notices.len(), 2);
    let job: &ReportedJob = &notices[0].job;
    assert_eq!((job.revision, job.complete, &job.run), (2, true, &run()));
    assert_eq!(store.outbox(1).await.unwrap(), notices[..1]);
    store.clear_notice(notices[0].id).await.unwrap();
    assert_eq!(store.outbox(10).await.unwrap(), notices[1..]);
}

async fn any_identity_can_be_stored(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let odd = Run {
        server_url: "\0".into(),
        commit_sha: "'; DROP TABLE jobs; --\0".into(),
        repository_id: u64::MAX,
        run_id: u64::MAX,
        ..Run::default()
    };
    store.put_job(id(1), &agent(), &odd).await.unwrap();
    assert_eq!(
        store.jobs_of_run("", u64::MAX, u64::MAX).await.unwrap()[0].run,
        odd
    );
}

async fn replicas_migrate_at_once_and_keep_the_rows(url: DatabaseUrl) {
    let replica = async |job| {
        let store = Store::open(&url).await.unwrap();
        store.put_profile(&profile(job, true)).await.unwrap();
    };
    futures::future::join_all((0..6).map(replica)).await;
    let restarted = Store::open(&url).await.unwrap();
    assert_eq!(restarted.outbox(10).await.unwrap().len(), 6);
}

#[tokio::test]
async fn stores_in_memory_are_apart() {
    let (first, second) = (
        Store::in_memory().await.unwrap(),
        Store::in_memory().await.unwrap(),
    );
    first.put_profile(&profile(1, true)).await.unwrap();
    assert_eq!(first.profile(id(1)).await.unwrap(), Some(profile(1, true)));
    assert_eq!(second.profile(id(1)).await.unwrap(), None);
}

#[tokio::test]
async fn a_server_that_is_not_there_is_reported_with_the_cause() {
    runprint_rig::net::isolate();
    let url = "postgres://runprint@127.0.0.1/runprint".parse().unwrap();
    let error = Store::open(&url).await.unwrap_err().to_string();
    assert!(error.contains("Connection refused"), "{error}");
}

#[test]
fn a_github_host_keeps_an_unusual_port() {
    assert_eq!(github_host("https://ghe.test:443"), "ghe.test");
    assert_eq!(github_host("https://ghe.test:8443/"), "ghe.test:8443");
    assert_eq!(
        github_host(&format!("https://{}test", "a.".repeat(200))),
        ""
    );
}
