//! Tokens, their rotation, and the keyring that services check them with.

use std::{future, time::Duration};

use runprint_model::{
    secret::{Digest, new_secret},
    token::{NewToken, Role, TokenError, TokenScope},
};
use runprint_store::{DatabaseUrl, Store, tokens::Keyring};

both!(
    a_rotation_keeps_the_scope_and_a_secret_is_one_tokens_for_ever,
    the_keyring_follows_creation_and_revocation
);

fn new(name: &str, repositories: &[&str], rotate: bool) -> NewToken {
    NewToken {
        name: name.into(),
        role: Role::Agent,
        scope: TokenScope {
            repositories: repositories.iter().map(ToString::to_string).collect(),
            ..TokenScope::default()
        },
        rotate,
    }
}

fn digest() -> Digest {
    new_secret().parse().unwrap()
}

async fn a_rotation_keeps_the_scope_and_a_secret_is_one_tokens_for_ever(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let create = async |new, digest| store.create_token(new, digest).await.unwrap();
    let (old, next) = (digest(), digest());
    let racers = (0..4).map(|_| create(new("raced", &[], false), digest()));
    let raced = futures::future::join_all(racers).await;
    assert_eq!(raced.iter().flatten().count(), 1);

    let first = create(new("vms", &["Acme/*"], false), old).await.unwrap();
    let again = create(new("vms", &[], false), old).await.unwrap();
    assert_eq!(again, first);
    let refused = create(new("vms", &[], false), next).await;
    assert!(matches!(refused, Err(TokenError::NameTaken(_))));
    let reader = NewToken {
        role: Role::Reader,
        ..new("vms", &[], true)
    };
    let other_role = create(reader, next).await;
    assert!(matches!(other_role, Err(TokenError::OtherRole { .. })));
    let second = create(new("vms", &[], true), next).await.unwrap();
    assert_eq!(second.scope.repositories, ["acme/*"]);
    let shared = create(new("pods", &[], false), next).await;
    assert!(matches!(shared, Err(TokenError::SecretTaken(_))));
    let narrowed = create(new("vms", &["acme/shop"], true), next).await;
    let narrowed = narrowed.unwrap();
    assert_eq!(narrowed.id, second.id);
    assert!(store.tokens().await.unwrap().contains(&narrowed));

    let revoked = store.revoke_tokens(&first.id).await.unwrap();
    assert!(matches!(&revoked[..], [token] if token.revoked_ms.is_some()));
    assert_eq!(store.revoke_tokens(&first.id).await.unwrap(), revoked);
    let revived = create(new("vms", &[], true), old).await;
    assert!(matches!(revived, Err(TokenError::SecretRevoked)));
    assert_eq!(store.revoke_tokens("vms").await.unwrap().len(), 2);
    assert_eq!(store.revoke_tokens("nobody").await.unwrap(), []);
}

async fn the_keyring_follows_creation_and_revocation(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let keyring = Keyring::new(future::ready(store.clone()), Duration::from_hours(1));
    let secret = digest();
    assert_eq!(keyring.find(secret).await, Ok(None));
    let token = store.create_token(new("vms", &[], false), secret).await;
    let token = token.unwrap().unwrap();
    assert_eq!(keyring.find(secret).await, Ok(Some(token.clone().into())));
    assert!(keyring.find_id(&token.id).await.unwrap().is_some());

    store.revoke_tokens("vms").await.unwrap();
    let forgotten = async {
        while keyring.find(secret).await != Ok(None) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let in_time = tokio::time::timeout(Duration::from_mins(1), forgotten).await;
    in_time.expect("the grace is for outages alone");
    assert_eq!(keyring.find_id(&token.id).await, Ok(None));
}
