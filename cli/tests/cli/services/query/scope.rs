//! No method shows a reader more than its token covers.

use tonic::Code;

use super::*;

fn of(repository: &str) -> ProfileFilter {
    ProfileFilter {
        repository: repository.into(),
        ..ProfileFilter::default()
    }
}

fn listing(filter: ProfileFilter) -> ListProfilesRequest {
    ListProfilesRequest {
        filter: Some(filter),
        ..ListProfilesRequest::default()
    }
}

fn watching(filter: ProfileFilter) -> WatchProfilesRequest {
    WatchProfilesRequest {
        filter: Some(filter),
        ..WatchProfilesRequest::default()
    }
}

fn profiles(base: u8, head: u8) -> CompareProfilesRequest {
    CompareProfilesRequest {
        base_id: id(base).to_string(),
        head_id: id(head).to_string(),
        aliases: Vec::new(),
    }
}

/// Each method that takes a repository's name.
async fn refusals_by_name(reader: &mut Client, name: &str) -> [String; 5] {
    let search = SearchRequest {
        repository: name.into(),
        ..searching("*.test")
    };
    [
        refusal(reader.list_profiles(listing(of(name))).await),
        refusal(reader.search(search).await),
        refusal(reader.compare_commits(commits(name, 4, 5)).await),
        refusal(reader.get_review(pull_request(name)).await),
        refusal(reader.watch_profiles(watching(of(name))).await),
    ]
}

#[tokio::test]
async fn beyond_loopback_every_method_needs_a_readers_token() {
    let host = Host::new();
    filled(&host).await;
    let agent = printed(&mut host.command("token create vms --role agent"));
    let _api = host.start(&format!(
        "{API} --api-listen 0.0.0.0:7411 --allow-plaintext"
    ));
    for (token, code) in [
        (None, "Unauthenticated"),
        (Some("no-such-token-of-ours"), "Unauthenticated"),
        (Some(agent.trim()), "PermissionDenied"),
    ] {
        let mut stranger = client(token);
        let get = GetProfileRequest {
            id: id(1).to_string(),
        };
        let mut refusals = refusals_by_name(&mut stranger, "acme/shop").await.to_vec();
        refusals.push(refusal(stranger.get_profile(get).await));
        refusals.push(refusal(stranger.compare_profiles(profiles(1, 2)).await));
        assert!(
            refusals.iter().all(|it| it.starts_with(code)),
            "{refusals:?}"
        );
    }
}

#[tokio::test]
async fn a_refusal_does_not_tell_what_exists() {
    let host = Host::new();
    filled(&host).await;
    let mut reader = client(Some(&reader_token(&host)));
    let _api = host.start(API);
    for name in ["secret/vault", "SECRET/nothing"] {
        let denied = format!("PermissionDenied the token does not cover {name}");
        assert_eq!(
            refusals_by_name(&mut reader, name).await,
            [(); 5].map(|()| denied.clone())
        );
    }
    for hidden_or_absent in [4, 99] {
        let id = id(hidden_or_absent).to_string();
        let expected = format!("NotFound there is no profile {id}");
        assert_eq!(
            refusal(reader.get_profile(GetProfileRequest { id }).await),
            expected
        );
        for pair in [profiles(1, hidden_or_absent), profiles(hidden_or_absent, 1)] {
            assert_eq!(refusal(reader.compare_profiles(pair).await), expected);
        }
    }
    let borrowed = reader.compare_commits(commits("acme/shop", 1, 5)).await;
    assert!(refusal(borrowed).starts_with("NotFound"));
}

#[tokio::test]
async fn a_review_from_before_a_transfer_stays_with_the_former_owner() {
    let host = Host::new();
    let store = filled(&host).await;
    let vault = store.latest_repository_named("secret/vault").await.unwrap();
    let moved = store.note_recording(vault.as_ref().unwrap(), "acme/vault", 0, 0);
    moved.await.unwrap();
    let mut reader = client(Some(&reader_token(&host)));
    let _api = host.start(API);
    assert!(
        operator()
            .get_review(pull_request("acme/vault"))
            .await
            .is_ok()
    );
    let refused = refusal(reader.get_review(pull_request("acme/vault")).await);
    assert_eq!(refused, "NotFound there is no review of acme/vault#7");
}

#[tokio::test]
async fn a_review_does_not_show_a_baseline_from_before_a_transfer() {
    let host = Host::new();
    let store = open_store(&host).await;
    for (number, repository) in [(1, "vend/shop"), (2, "acme/shop")] {
        store
            .put_profile(&profile(number, repository, false))
            .await
            .unwrap();
    }
    review(&store, 1, 2).await;
    let token = reader_token(&host);
    let _api = host.start(API);
    let own = runprint_rig::tools::local_token(7411);
    for (token, sees_it) in [(own.as_deref(), true), (Some(&*token), false)] {
        let mut asked = pull_request("acme/shop");
        let found = client(token).get_review(asked.clone()).await.unwrap();
        let job = found.into_inner().jobs.remove(0);
        assert_eq!((job.base.is_some(), job.conclusive), (sees_it, sees_it));
        asked.set_view(ReviewView::Profiles);
        let found = client(token).get_review(asked).await.unwrap().into_inner();
        assert_eq!(found.profiles.len(), 1 + usize::from(sees_it));
    }
}

#[tokio::test]
async fn lists_counts_and_borrowed_page_tokens_stay_in_scope() {
    let host = Host::new();
    let store = filled(&host).await;
    store.put_profile(&profile(6, "", true)).await.unwrap();
    let _api = host.start(API);
    let (mut reader, mut everybody) = (client(Some(&reader_token(&host))), operator());

    let mut asked = ListProfilesRequest {
        page_size: 1,
        ..ListProfilesRequest::default()
    };
    let first = everybody.list_profiles(asked.clone()).await.unwrap();
    (asked.page_size, asked.page_token) = (0, first.into_inner().next_page_token);
    let rest = reader.list_profiles(asked).await.unwrap().into_inner();
    let ids: Vec<_> = rest.profiles.into_iter().map(|it| it.id).collect();
    assert_eq!(ids, [3, 2, 1].map(|number| id(number).to_string()));
    let by_run = ProfileFilter {
        run_id: 5,
        ..ProfileFilter::default()
    };
    let found = reader.list_profiles(listing(by_run)).await.unwrap();
    assert_eq!(found.into_inner(), ListProfilesResponse::default());

    let mut asked = SearchRequest {
        page_size: 1,
        ..searching("collect.evil.test")
    };
    let all = everybody.search(asked.clone()).await.unwrap().into_inner();
    let counts = |it: Coverage| (it.searched_jobs, it.incomplete_jobs, it.unrecorded_jobs);
    assert_eq!(counts(all.coverage.unwrap()), (6, 1, 2));
    asked.page_token = all.next_page_token;
    let own = reader.search(asked).await.unwrap().into_inner();
    assert_eq!(
        (&*own.sightings[0].repository, &*own.next_page_token),
        ("acme/shop", "")
    );
    let coverage = own.coverage.unwrap();
    assert_eq!(counts(coverage.clone()), (3, 1, 1));
    assert_eq!(coverage.newest_job_at, profile(3, "", false).ended_at);
}

#[tokio::test]
async fn a_watch_shows_only_the_readers_repositories_and_ends_with_its_token() {
    let host = Host::new();
    let store = open_store(&host).await;
    let mut reader = client(Some(&reader_token(&host)));
    let _api = host.start(API);
    let watch = reader.watch_profiles(WatchProfilesRequest::default()).await;
    let mut watch = watch.unwrap().into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().profile, None);
    for (number, repository) in [(1, "secret/vault"), (2, ""), (3, "acme/brand-new")] {
        store
            .put_profile(&profile(number, repository, false))
            .await
            .unwrap();
    }
    let landed = watch.message().await.unwrap().unwrap();
    assert_eq!(landed.profile.unwrap().id, id(3).to_string());
    printed(&mut host.command("token revoke acme"));
    assert_eq!(
        watch.message().await.unwrap_err().code(),
        Code::Unauthenticated
    );
}
