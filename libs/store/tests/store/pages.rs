//! Sessions, and what the pages look up.

use runprint_model::{
    ProfileId,
    v1::{ProfileRef, Review},
};
use runprint_store::{DatabaseUrl, RepoId, Store, github::Task, pages::Session};

both!(
    a_session_lasts_its_time_or_until_it_is_ended,
    a_profiles_review_is_of_its_own_head
);

async fn a_session_lasts_its_time_or_until_it_is_ended(url: DatabaseUrl) {
    let (store, replica) = (
        Store::open(&url).await.unwrap(),
        Store::open(&url).await.unwrap(),
    );
    let user = Session::User {
        github_host: "github.test".into(),
        id: 5_000_000_000,
        login: "alice".into(),
    };
    let token = Session::Token("an-id".into());
    for (digest, session, life_ms) in [
        (b"\0a", &user, 3_600_000),
        (b"\0b", &token, 3_600_000),
        (b"\0c", &user, -1),
    ] {
        store.put_session(digest, session, life_ms).await.unwrap();
    }
    assert_eq!(replica.session(b"\0a").await.unwrap(), Some(user));
    assert_eq!(replica.session(b"\0c").await.unwrap(), None);
    store.end_session(b"\0a").await.unwrap();
    assert_eq!(replica.session(b"\0a").await.unwrap(), None);
    assert_eq!(replica.session(b"\0b").await.unwrap(), Some(token));
}

async fn a_profiles_review_is_of_its_own_head(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let repo = |id| RepoId {
        host: "github.test".into(),
        id,
    };
    for (id, name) in [(1, "acme/old"), (2, "acme/shop")] {
        store
            .note_recording(&repo(id), name, 0, id.cast_signed())
            .await
            .unwrap();
    }
    assert_eq!(
        store.recent_repositories(1).await.unwrap(),
        [(repo(2), "acme/shop".into())]
    );

    store.wake(&repo(2), Task::Sweep, 0).await.unwrap();
    let lease = store
        .take_task("github.test", &[], 0, 1)
        .await
        .unwrap()
        .unwrap();
    let id = ProfileId::derive(&"vm-1".parse().unwrap(), [1; 16].into());
    for (pull_request, digit) in [(1, "a"), (2, "a"), (1, "b")] {
        let review = Review {
            pull_request,
            head_sha: digit.repeat(40),
            replaced: vec![ProfileRef {
                id: id.to_string(),
                ..ProfileRef::default()
            }],
            ..Review::default()
        };
        store.put_review(&lease, &review, 0).await.unwrap();
    }
    for (digit, asked, expected) in [("a", 1, Some(1)), ("a", 0, Some(2)), ("c", 1, None)] {
        let head = digit.repeat(40).parse().unwrap();
        let found = store.review_with(id, &head, asked).await.unwrap();
        assert_eq!(found.map(|review| review.pull_request), expected);
    }
}
