//! The Query service and its clients, on a store that the test fills.

mod commands;
mod coverage;
mod gate;
mod local;
mod outside;
mod scope;
mod service;

use std::process::{Command, Output};

use runprint_model::{Timestamp, v1::*};
use runprint_store::{
    DatabaseUrl, RepoId, Store,
    github::{CheckedClaim, KnownPull, Task},
};

use super::harness::{Client, Host, client, id, operator};

const API: &str = "api --data-dir runprint-data";
/// 2026-08-01, at noon.
const FIRST_DAY: i64 = 1_785_585_600;

async fn open_store(host: &Host) -> Store {
    let folder = host.folder.path().join("runprint-data");
    std::fs::create_dir_all(&folder).unwrap();
    let url = DatabaseUrl::sqlite(&folder.join("store.db"));
    Store::open(&url).await.unwrap()
}

fn sha(number: u8) -> String {
    format!("{number:x}").repeat(40)
}

fn contact(chain: &str, host: &str, package: Option<&str>) -> Association {
    let names = ["Runner.Worker"].into_iter().chain(chain.split(' '));
    Association {
        lineage: Some(Lineage {
            ancestry: names.map(str::to_owned).collect(),
            step: 1,
            package: package.map(|name| Package {
                ecosystem: "npm".into(),
                name: name.into(),
                version: "1.0.0".into(),
            }),
            ..Lineage::default()
        }),
        remote_address: "198.51.100.7".into(),
        protocol: "TCP".into(),
        remote_ports: vec![443],
        remote_names: vec![RemoteName {
            name: host.into(),
            source: NameSource::ProcessLookup.into(),
        }],
        ..Association::default()
    }
}

/// The job `CI / test` of commit and run `number`, which ended on that day of August.
fn profile(number: u8, repository: &str, is_compromised: bool) -> Profile {
    let mut associations = vec![contact("bash npm", "registry.example.org", None)];
    let stolen = contact("bash npm dash node", "collect.evil.test", Some("left-pad"));
    associations.extend(is_compromised.then_some(stolen));
    Profile {
        id: id(number).to_string(),
        run: Some(Run {
            server_url: "https://github.test".into(),
            repository: repository.into(),
            repository_id: repository.len() as u64,
            run_id: number.into(),
            run_attempt: 1,
            workflow: "CI".into(),
            job: "test".into(),
            commit_sha: sha(number),
            git_ref: "refs/heads/main".into(),
            ..Run::default()
        }),
        ended_at: Some(Timestamp {
            seconds: FIRST_DAY + (i64::from(number) - 1) * 86_400,
            nanos: 0,
        }),
        capture: Some(Capture {
            complete: true,
            ..Capture::default()
        }),
        steps: vec![Step {
            id: 1,
            name: "Install".into(),
            ..Step::default()
        }],
        associations,
        ..Profile::default()
    }
}

/// Confirms both jobs, and makes `head` the head of pull request 7, beside an unrecorded job.
async fn review(store: &Store, base: u8, head: u8) {
    let run = store.job(id(head)).await.unwrap().unwrap().run;
    let repo = RepoId {
        host: "github.test".into(),
        id: run.repository_id,
    };
    store.wake(&repo, Task::Sweep, 0).await.unwrap();
    let lease = store.take_task(&repo.host, &[], 0, i64::MAX).await;
    let lease = lease.unwrap().unwrap();
    for (number, pull_request) in [(base, 0), (head, 7)] {
        let job = store.job(id(number)).await.unwrap().unwrap();
        let mut finding = CheckedClaim::default();
        finding.confirmation.set_standing(Standing::Confirmed);
        finding.confirmation.run = Some(Run {
            pull_request,
            ..job.run.clone()
        });
        let findings = [(&job, finding)];
        store
            .put_checked_claims(&lease, &findings, 0)
            .await
            .unwrap();
    }
    let reference = |number| ProfileRef {
        id: id(number).to_string(),
        revision: 1,
        commit_sha: sha(number),
        unaccepted: Vec::new(),
    };
    let job = |name: &str, state: JobState| ReviewedJob {
        state: state.into(),
        workflow: "CI".into(),
        name: name.into(),
        ..ReviewedJob::default()
    };
    let recorded = ReviewedJob {
        profile: Some(reference(head)),
        baseline: Some(reference(base)),
        ..job("test", JobState::Recorded)
    };
    let review = Review {
        repository: run.repository.clone(),
        pull_request: 7,
        head_sha: sha(head),
        state: ReviewState::Complete.into(),
        jobs: vec![recorded, job("docs", JobState::NoAgent)],
        base_records: vec![reference(base)],
        ..Review::default()
    };
    let pull = KnownPull {
        number: 7,
        head: sha(head).parse().unwrap(),
        is_open: true,
        updated_ms: 0,
        memory: Vec::new(),
    };
    let now = (FIRST_DAY + 86_400) * 1000;
    store.put_review(&lease, &review, now).await.unwrap();
    store.put_pull(&lease, &pull).await.unwrap();
    let noted = store.note_recording(&repo, &run.repository, 0, now);
    noted.await.unwrap();
}

/// acme/shop is clean in job 1 and compromised in 2 and 3, which is incomplete. So is
/// secret/vault, in 4 and 5. Each has a pull request.
async fn filled(host: &Host) -> Store {
    let store = open_store(host).await;
    for number in 1..=5 {
        let repository = if number < 4 {
            "acme/shop"
        } else {
            "secret/vault"
        };
        let mut profile = profile(number, repository, ![1, 4].contains(&number));
        profile.capture.as_mut().unwrap().complete = number != 3;
        store.put_profile(&profile).await.unwrap();
    }
    review(&store, 1, 2).await;
    review(&store, 4, 5).await;
    store
}

/// Standard output, of a command that must succeed.
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        outcome(&output).1
    );
    String::from_utf8(output.stdout).unwrap()
}

fn outcome(output: &Output) -> (i32, String) {
    let text = String::from_utf8([&output.stdout[..], &output.stderr].concat());
    (output.status.code().unwrap(), text.unwrap())
}

/// Of acme's repositories.
fn reader_token(host: &Host) -> String {
    let line = "token create acme --role reader --repository acme/*";
    printed(&mut host.command(line)).trim().to_owned()
}

fn searching(destination: &str) -> SearchRequest {
    SearchRequest {
        criteria: Some(Criteria {
            destination: destination.into(),
            ..Criteria::default()
        }),
        ..SearchRequest::default()
    }
}

fn commits(repository: &str, base: u8, head: u8) -> CompareCommitsRequest {
    CompareCommitsRequest {
        repository: repository.into(),
        base_sha: sha(base)[..7].into(),
        head_sha: sha(head),
        aliases: Vec::new(),
    }
}

fn pull_request(repository: &str) -> GetReviewRequest {
    GetReviewRequest {
        repository: repository.into(),
        pull_request: 7,
        ..GetReviewRequest::default()
    }
}

/// The code and the message.
fn refusal<T>(answer: Result<T, tonic::Status>) -> String {
    let status = answer.err().expect("a refusal");
    format!("{:?} {}", status.code(), status.message())
}
