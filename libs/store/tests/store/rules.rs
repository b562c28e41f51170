//! The installation's aliases and masks.

use runprint_model::v1::Rules;
use runprint_store::{DatabaseUrl, Store};

both!(each_service_adds_and_withdraws_its_own_under_one_key);

async fn each_service_adds_and_withdraws_its_own_under_one_key(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    assert_eq!(store.rules().await.unwrap(), None);
    let masking = |masks: &[&str]| Rules {
        masks: masks.iter().map(ToString::to_string).collect(),
        ..Rules::default()
    };
    let (api, commenter) = (
        masking(&["a.test", "b.test"]),
        masking(&["b.test", "c.test"]),
    );
    let stored = tokio::join!(
        store.put_rules(&["api"], &api),
        store.put_rules(&["commenter"], &commenter)
    );
    stored.0.and(stored.1).unwrap();
    let (rules, key) = store.rules().await.unwrap().unwrap();
    assert_eq!(rules, masking(&["a.test", "b.test", "c.test"]));
    store.put_rules(&["api"], &Rules::default()).await.unwrap();
    assert_eq!(store.rules().await.unwrap(), Some((commenter, key)));
}
