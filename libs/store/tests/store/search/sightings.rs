use runprint_model::{
    search::Criteria,
    v1::{self, *},
};
use runprint_store::{
    DatabaseUrl, Store,
    search::{Repositories, Scope},
};

use super::*;

both!(
    each_way_of_asking_finds_what_it_names_and_no_more,
    first_and_last_seen_are_of_the_period_and_the_scope,
    pages_hold_each_sighting_once,
    a_file_is_found_by_its_name_or_its_paths_end_and_older_jobs_are_a_blind_spot,
    any_text_of_a_job_can_be_stored_and_found,
);

fn varied() -> Profile {
    let mut from_package = lineage("npm dash node");
    from_package.package = Some(Package {
        ecosystem: "npm".into(),
        name: "@acme/Left_Pad".into(),
        version: "1.2.3".into(),
    });
    let mut profile = job(
        1,
        1,
        &["Evil.Test.", "notevil.test", "evil.test.example.org"],
    );
    profile.associations.extend([
        Association {
            lineage: Some(from_package.clone()),
            remote_address: "2001:db8::5".into(),
            remote_names: names(&["a.b.evil.test", "alias.test"]),
            ..Association::default()
        },
        Association {
            lineage: Some(lineage("wget")),
            remote_address: "198.51.100.200".into(),
            claimed_names: names(&["sni.evil.test"]),
            ..Association::default()
        },
        Association {
            lineage: Some(lineage("git")),
            remote_address: "192.0.2.1".into(),
            remote_names: vec![RemoteName {
                name: "203.0.113.9".into(),
                source: NameSource::TrustedProxy.into(),
            }],
            ..Association::default()
        },
    ]);
    profile.lookups = vec![Lookup {
        name: "secret.evil.test".into(),
        lineage: Some(lineage("dig")),
        addresses: vec!["198.51.100.99".into()],
        ..Lookup::default()
    }];
    profile.install_scripts = vec![InstallScript {
        lineage: Some(from_package),
        script: "postinstall".into(),
    }];
    profile.steps = vec![Step {
        programs: vec!["TruffleHog".into()],
        ..Step::default()
    }];
    profile
}

async fn found(store: &Store, [destination, program, package]: [&str; 3], kinds: &[i32]) -> String {
    let criteria = Criteria::try_from(&v1::Criteria {
        destination: destination.into(),
        program: program.into(),
        package: package.into(),
        kinds: kinds.to_vec(),
        ..v1::Criteria::default()
    });
    let (scope, criteria) = (Scope::default(), criteria.unwrap());
    let page = store.search(&scope, &criteria, None, 100).await.unwrap();
    let describe = |sighting: Sighting| {
        let it = sighting.activity.unwrap();
        format!("{:?} {} {}", it.kind(), it.program, it.destination)
    };
    let mut found: Vec<_> = page.items.into_iter().map(describe).collect();
    found.sort();
    let filter = Filter {
        matching: Some(criteria),
        ..Filter::default()
    };
    let jobs = listed(store, &scope, &filter).await;
    assert_eq!(jobs.len(), usize::from(!found.is_empty()));
    found.join(", ").trim().to_owned()
}

async fn each_way_of_asking_finds_what_it_names_and_no_more(url: DatabaseUrl) {
    let store = filled(&url, [varied()]).await;
    let of_package = "Contacted node a.b.evil.test, Contacted node alias.test, InstallScript node";
    let domain = "Claimed wget sni.evil.test, Contacted curl evil.test, \
                  Contacted node a.b.evil.test, LookedUp dig secret.evil.test";
    for (asked, expected) in [
        (["EVIL[.]test", "", ""], "Contacted curl evil.test"),
        (["*.evil.test", "", ""], domain),
        (["b.evil.test", "", ""], ""),
        (["alias.test", "", ""], "Contacted node alias.test"),
        (["198.51.100.200", "", ""], "Contacted wget 198.51.100.200"),
        (
            ["198.51.100.128/25", "", ""],
            "Contacted wget 198.51.100.200",
        ),
        (
            ["198.51.100.96/27", "", ""],
            "LookedUp dig secret.evil.test",
        ),
        (
            ["198.51.100.0/24", "wget", ""],
            "Contacted wget 198.51.100.200",
        ),
        (["198.51.100.8/29", "", ""], ""),
        (["2001:db8::/32", "", ""], "Contacted node a.b.evil.test"),
        (["203.0.113.9", "", ""], "Contacted git 203.0.113.9"),
        (["192.0.2.1", "", ""], "Contacted git 203.0.113.9"),
        (["", "/usr/bin/trufflehog", ""], "Executed TruffleHog"),
        (["", "truffle*", ""], "Executed TruffleHog"),
        (["", "truffle", ""], ""),
        (["", "dash", ""], "Executed dash"),
        (["", "git", ""], "Contacted git 203.0.113.9, Executed git"),
        (["", "", "@acme/left-pad"], of_package),
        (["", "", "npm:@acme/*@1.2.3"], of_package),
        (["", "", "@acme/left-pad@1.2"], ""),
        (["", "", "pypi:@acme/left-pad"], ""),
        (
            ["*.evil.test", "", "@acme/*"],
            "Contacted node a.b.evil.test",
        ),
    ] {
        assert_eq!(found(&store, asked, &[]).await, expected, "{asked:?}");
    }
    let looked_up = [ActivityKind::LookedUp.into()];
    assert_eq!(
        found(&store, ["*.evil.test", "", ""], &looked_up).await,
        "LookedUp dig secret.evil.test"
    );
}

async fn first_and_last_seen_are_of_the_period_and_the_scope(url: DatabaseUrl) {
    let elsewhere = with_run(job(200, 1, &["a.test"]), |run| {
        (run.repository, run.repository_id) = ("other/lib".into(), 10);
    });
    let jobs = (1..=102).rev().map(|n| job(n, n.into(), &["a.test"]));
    let store = filled(&url, jobs.chain([elsewhere])).await;
    let lease = lease(&store).await;
    for (job, standing) in [
        (1, Standing::Refuted),
        (5, Standing::Confirmed),
        (7, Standing::Confirmed),
        (102, Standing::Conflicting),
    ] {
        confirm(&store, &lease, job, standing).await;
    }
    let seen = async |scope: Scope| {
        let sightings = search(&store, &scope, "a.test").await.into_iter();
        let end = |it: Option<Occurrence>| it.map(|it| (number(&it.profile_id), it.identity()));
        let describe = |it: Sighting| {
            let (first, last) = (end(it.first_seen).unwrap(), end(it.last_seen).unwrap());
            let more = if it.count_is_capped { "+" } else { "" };
            format!(
                "{} {first:?} {last:?} {}{more}",
                it.repository, it.profile_count
            )
        };
        sightings.map(describe).collect::<Vec<_>>()
    };
    let app = "Acme/App (1, Refuted) (102, Conflicting) 100+";
    let lib = "other/lib (200, Unconfirmed) (200, Unconfirmed) 1";
    assert_eq!(seen(Scope::default()).await, [app, lib]);
    for (repositories, expected) in [
        (Repositories::Named(vec!["OTHER/lib".into()]), vec![lib]),
        (Repositories::Named(vec![]), vec![]),
        (Repositories::Ids(vec![repo()]), vec![app]),
        (Repositories::Ids(vec![]), vec![]),
    ] {
        let scope = Scope {
            repositories,
            ..Scope::default()
        };
        assert_eq!(seen(scope).await, expected);
    }
    let period = Scope {
        since_ms: Some(2 * DAY),
        until_ms: Some(102 * DAY),
        ..Scope::default()
    };
    let expected = "Acme/App (2, Unconfirmed) (101, Unconfirmed) 100";
    assert_eq!(seen(period).await, [expected]);
    let confirmed = Scope {
        confirmed_only: true,
        ..Scope::default()
    };
    let first = search(&store, &confirmed, "a.test").await.remove(0);
    let first = first.first_seen.unwrap();
    assert_eq!(
        (first.commit_sha, first.pull_request),
        ("05".repeat(20), 41)
    );
    let expected = "Acme/App (5, Confirmed) (7, Confirmed) 2";
    assert_eq!(seen(confirmed).await, [expected]);
}

async fn pages_hold_each_sighting_once(url: DatabaseUrl) {
    let of_job = |n: u8| {
        let hosts = ["a.x.test", "b.x.test", "x.test"];
        with_run(job(n, 1, &hosts), |run| run.job = format!("job-{n}"))
    };
    let store = filled(&url, (1..=4).map(of_job)).await;
    let (scope, criteria) = (Scope::default(), Criteria::destination(".x.test").unwrap());
    let (mut paged, mut after) = (Vec::new(), None);
    for size in [5, 5, 2] {
        let page = store.search(&scope, &criteria, after.as_ref(), size).await;
        let page = page.unwrap();
        paged.extend(page.items);
        after = page.next.map(|next| next.to_string().parse().unwrap());
    }
    assert_eq!((paged.len(), after), (12, None));
    assert_eq!(paged, search(&store, &scope, "*.x.test").await);
}

async fn any_text_of_a_job_can_be_stored_and_found(url: DatabaseUrl) {
    // It must not compress, or PostgreSQL would make it fit an index.
    let noise = (0..3000_u32).filter_map(|n| char::from_u32(0x1_0000 + n * 7919 % 50_000));
    let odd = format!("\0'%_\\\x1b{}", noise.collect::<String>());
    let mut profile = job(1, 1, &[&format!("{odd}.evil.test"), "a b.test"]);
    let lineage = profile.associations[0].lineage.as_mut().unwrap();
    lineage.ancestry.push(odd.clone());
    lineage.package = Some(Package {
        ecosystem: odd.clone(),
        name: odd.clone(),
        version: odd.clone(),
    });
    let profile = with_run(profile, |run| {
        (run.repository, run.workflow, run.job) = (odd.clone(), odd.clone(), odd.clone());
    });
    let store = filled(&url, [profile]).await;
    for destination in ["*.evil.test", "a\\x20b.test"] {
        assert_eq!(
            search(&store, &Scope::default(), destination).await.len(),
            1
        );
    }
    let filter = Filter {
        workflow: Some(odd),
        ..Filter::default()
    };
    assert_eq!(listed(&store, &Scope::default(), &filter).await, [1]);
}

async fn a_file_is_found_by_its_name_or_its_paths_end_and_older_jobs_are_a_blind_spot(
    url: DatabaseUrl,
) {
    let mut watched = job(2, 5, &[]);
    watched.capture.as_mut().unwrap().sensors = vec![Sensor::Files.into()];
    for (kind, name, path) in [
        (AccessKind::Credential, "aws", "/home/ci/.aws/credentials"),
        (AccessKind::Credential, "ssh", "/home/ci/.ssh/id_rsa"),
        (AccessKind::Change, "git-hook", ".git/hooks/pre-push"),
        (AccessKind::Change, "source", ""),
        (AccessKind::Memory, "Runner.Worker", ""),
    ] {
        let (name, path, lineage) = (name.into(), path.into(), Some(lineage("cat")));
        watched.accesses.push(Access {
            kind: kind.into(),
            name,
            path,
            lineage,
            ..Access::default()
        });
    }
    let store = filled(&url, [job(1, 1, &["a.test"]), watched]).await;
    for ([read, wrote, memory_of], expected) in [
        (["aws", "", ""], "aws"),
        (["*", "", ""], "aws ssh"),
        (["~/.aws/credentials", "", ""], "aws"),
        (["aws/credentials", "", ""], ""),
        (["", "workflow", ""], ""),
        // The source file's path was not kept, so it may be this one.
        (["", "hooks/pre-push", ""], "source git-hook"),
        (["", "", "runner.worker"], "Runner.Worker"),
    ] {
        let (read, wrote, memory_of) = (read.into(), wrote.into(), memory_of.into());
        let criteria = Criteria::try_from(&v1::Criteria {
            read,
            wrote,
            memory_of,
            ..v1::Criteria::default()
        })
        .unwrap();
        let page = store
            .search(&Scope::default(), &criteria, None, 100)
            .await
            .unwrap();
        let names: Vec<_> = page
            .items
            .into_iter()
            .map(|it| it.activity.unwrap().name)
            .collect();
        assert_eq!(names.join(" "), expected, "{criteria:?}");
        for (since_ms, is_blind) in [(None, true), (Some(2 * DAY), false)] {
            let scopes = [Scope {
                since_ms,
                ..Scope::default()
            }];
            let spots = store
                .coverage(&scopes, &criteria)
                .await
                .unwrap()
                .blind_spots;
            assert_eq!(
                spots
                    .iter()
                    .any(|it| it.kind() == blind_spot::Kind::NotWatched),
                is_blind
            );
        }
    }
}
