//! `runprint profile purge` beside running services.

use runprint_model::v1::GapKind;

use super::{harness::*, tokens::gaps};

#[tokio::test]
async fn neither_the_rest_of_a_job_nor_a_repeat_undoes_a_purge() {
    let host = Host::new();
    let _serve = host.start("serve --agent-token-file token");
    let [first, last] = job(2);
    submit(&[first]).await;
    submit(&job(1)).await;
    assert_whole(1).await;

    let refused = host.run(&format!("profile purge {} {}", id(1), id(9)));
    let error = String::from_utf8(refused.stderr).unwrap();
    assert!(error.contains(&format!("there is no profile {}", id(9))));
    assert_eq!(refused.status.code(), Some(2));
    assert_whole(1).await;

    host.succeed(&format!("profile purge {} {}", id(1), id(2)));
    submit(&[&[last][..], &job(1), &job(3)].concat()).await;
    // The log has one partition, so the others have been read by then.
    assert_whole(3).await;
    for job in [1, 2] {
        let profile = sealed(job).await;
        assert_eq!(gaps(&profile), [(GapKind::Purged, "")]);
        assert_eq!((profile.associations, profile.steps), (vec![], vec![]));
    }
}
