//! What was purged stays purged.

use runprint_model::v1::{GapKind, Lookup};
use runprint_store::{DatabaseUrl, SavedJob, Store};

use crate::{
    checkpoints::{at, open, sealed},
    jobs::{id, run},
};

both!(no_later_commit_brings_a_purged_job_back);

async fn no_later_commit_brings_a_purged_job_back(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let mut lease = store.claim_partition("log", 0).await.unwrap();
    let telling = |job| {
        let mut update = sealed(job);
        update.sealed.as_mut().unwrap().lookups.push(Lookup {
            name: "secret.test".into(),
            ..Lookup::default()
        });
        update
    };
    let first = vec![telling(1), open(2), open(3)];
    store
        .commit_partition(&mut lease, &at(1, first))
        .await
        .unwrap();

    let purge = async |job| {
        let job = store.job(id(job)).await.unwrap().unwrap();
        store.purge(&job).await.unwrap();
    };
    purge(1).await;
    purge(1).await;
    let second = at(2, vec![telling(2)]);
    let racing = store.commit_partition(&mut lease, &second);
    tokio::join!(racing, purge(2)).0.unwrap();
    let late = vec![telling(1), open(2), telling(3)];
    store
        .commit_partition(&mut lease, &at(3, late))
        .await
        .unwrap();

    for job in [1, 2] {
        let profile = store.profile(id(job)).await.unwrap().unwrap();
        assert_eq!((profile.lookups, profile.run), (vec![], Some(run())));
        let capture = profile.capture.unwrap();
        assert!(!capture.complete && capture.gaps[0].kind() == GapKind::Purged);
        assert_eq!(
            store.saved_job(&lease, id(job)).await.unwrap(),
            SavedJob::Unknown
        );
    }
    assert_eq!(store.job(id(1)).await.unwrap().unwrap().revision, 2);
    let spared = store.profile(id(3)).await.unwrap().unwrap();
    assert_eq!(spared.lookups.len(), 1);
}
