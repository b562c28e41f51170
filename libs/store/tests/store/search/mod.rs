//! Listing, searching and watching.

mod coverage;
mod index;
mod list;
mod sightings;

use std::fmt::Write;

use runprint_model::{
    Timestamp,
    search::Criteria,
    v1::{Coverage, *},
};
use runprint_store::{
    DatabaseUrl, RepoId, Store,
    github::{CheckedClaim, Task, TaskLease},
    search::{Filter, Scope},
};
use sqlx::{AnyConnection, Connection};

use crate::jobs::{id, profile};

const DAY: i64 = 86_400_000;

fn repo() -> RepoId {
    let host = "github.test".to_owned();
    RepoId { host, id: 9 }
}

fn lineage(chain: &str) -> Lineage {
    let names = ["Runner.Worker"].into_iter().chain(chain.split(' '));
    Lineage {
        ancestry: names.map(str::to_owned).collect(),
        ..Lineage::default()
    }
}

fn names(names: &[&str]) -> Vec<RemoteName> {
    let name = |name: &&str| RemoteName {
        name: (*name).to_owned(),
        source: NameSource::ProcessLookup.into(),
    };
    names.iter().map(name).collect()
}

/// Job `number` of acme/app, whose curl reached these hosts. It ended on that day.
fn job(number: u8, day: i64, hosts: &[&str]) -> Profile {
    let reach = |host: &&str| Association {
        lineage: Some(lineage("bash curl")),
        remote_address: "198.51.100.7".into(),
        remote_names: names(&[host]),
        ..Association::default()
    };
    let mut profile = profile(number, true);
    profile.associations = hosts.iter().map(reach).collect();
    profile.ended_at = Some(Timestamp {
        seconds: day * DAY / 1000,
        nanos: 0,
    });
    profile.run = Some(Run {
        repository: "Acme/App".into(),
        workflow: "CI".into(),
        workflow_path: ".github/workflows/ci.yml".into(),
        job: "test".into(),
        run_id: number.into(),
        commit_sha: format!("{number:02x}").repeat(20),
        ..crate::jobs::run()
    });
    profile
}

fn with_run(mut profile: Profile, change: impl FnOnce(&mut Run)) -> Profile {
    change(profile.run.as_mut().unwrap());
    profile
}

async fn filled(url: &DatabaseUrl, profiles: impl IntoIterator<Item = Profile>) -> Store {
    let store = Store::open(url).await.unwrap();
    for profile in profiles {
        store.put_profile(&profile).await.unwrap();
    }
    store
}

async fn search(store: &Store, scope: &Scope, destination: &str) -> Vec<Sighting> {
    let criteria = Criteria::destination(destination).unwrap();
    let page = store.search(scope, &criteria, None, 100).await.unwrap();
    assert_eq!(page.next, None);
    page.items
}

async fn covered(store: &Store, scope: &Scope) -> Coverage {
    let criteria = Criteria::destination("a.test").unwrap();
    store
        .coverage(std::slice::from_ref(scope), &criteria)
        .await
        .unwrap()
}

fn number(profile: &str) -> u8 {
    (0..=255).find(|n| id(*n).to_string() == profile).unwrap()
}

async fn listed(store: &Store, scope: &Scope, filter: &Filter) -> Vec<u8> {
    let page = store.list_profiles(scope, filter, None, 100).await.unwrap();
    page.items.iter().map(|it| number(&it.id)).collect()
}

async fn lease(store: &Store) -> TaskLease {
    store.wake(&repo(), Task::Run(1), 0).await.unwrap();
    let taken = store.take_task("github.test", &[], 0, i64::MAX).await;
    taken.unwrap().unwrap()
}

async fn confirm(store: &Store, lease: &TaskLease, job: u8, standing: Standing) {
    let job = store.job(id(job)).await.unwrap().unwrap();
    let finding = CheckedClaim {
        confirmation: Confirmation {
            standing: standing.into(),
            run: (standing != Standing::Refuted).then(|| Run {
                pull_request: 41,
                ..job.run.clone()
            }),
            ..Confirmation::default()
        },
        ..CheckedClaim::default()
    };
    let findings = [(&job, finding)];
    store.put_checked_claims(lease, &findings, 0).await.unwrap();
}

/// Past the store, as another release or an operator would connect.
async fn connect(url: &DatabaseUrl) -> AnyConnection {
    let mut url = url.to_string();
    if let Some(path) = url.clone().strip_prefix("sqlite:") {
        "sqlite:".clone_into(&mut url);
        for byte in path.bytes() {
            write!(url, "%{byte:02X}").unwrap();
        }
    }
    AnyConnection::connect(&url).await.unwrap()
}
