//! Garnet's example and real profiles, from the folder that `RUNPRINT_CONFORMANCE_DATA` names.

use std::{env, fs, path::PathBuf};

use runprint_model::{json, v1::Profile};
use runprint_review::{Baseline, Head, Job, Options, render};

fn data() -> Option<PathBuf> {
    let folder = env::var_os("RUNPRINT_CONFORMANCE_DATA").filter(|folder| !folder.is_empty());
    if folder.is_none() {
        eprintln!("SKIPPED: RUNPRINT_CONFORMANCE_DATA is not set");
    }
    folder.map(PathBuf::from)
}

fn read(path: PathBuf) -> Profile {
    json::read(&fs::read(path).unwrap()).unwrap().remove(0)
}

#[test]
fn the_contracts_example_comes_out_byte_for_byte() {
    let Some(data) = data() else { return };
    let example = data.join("contract-example");
    let (head, previous) = (
        read(example.join("head.json")),
        read(example.join("previous.json")),
    );
    let commit = |profile: &Profile| profile.run.as_ref().unwrap().commit_sha.parse().unwrap();
    let head = Head {
        commit: commit(&head),
        repository_url: "https://github.com/garnet-labs/garnet-runtime-review-demo"
            .parse()
            .ok(),
        pending: false,
        explainer_open: true,
        jobs: vec![Job::Recorded {
            profile: &head,
            baseline: Some(Baseline {
                commit: commit(&previous),
                profile: &previous,
            }),
        }],
    };
    let options = Options {
        brand: "Garnet".into(),
        public_url: "https://app.garnet.ai".parse().ok(),
        ..Options::default()
    };
    let expected = fs::read_to_string(example.join("comment.md")).unwrap();
    assert_eq!(render(&head, &options), expected);
}
