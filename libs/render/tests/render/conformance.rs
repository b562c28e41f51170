//! Garnet's example and real profiles, from the folder that `RUNPRINT_CONFORMANCE_DATA` names.

use std::{env, fs, path::PathBuf};

use runprint_diff::{Files, Overrides, Source};
use runprint_model::json;
use runprint_policy::{Detail, Outcome, suggest_policy};
use runprint_render::{Options, stated::Counts};

use crate::build::*;

fn data(path: &str) -> PathBuf {
    let folder = env::var("RUNPRINT_CONFORMANCE_DATA").expect("RUNPRINT_CONFORMANCE_DATA");
    PathBuf::from(folder).join(path)
}

/// Goes through our own JSON too, which must lose nothing of what was read.
fn read(path: PathBuf) -> Source {
    let name = path.display().to_string();
    let profile = json::read(&fs::read(path).unwrap()).unwrap().remove(0);
    let again = json::read(json::write(&profile).as_bytes()).unwrap();
    assert_eq!(again, std::slice::from_ref(&profile), "{name}");
    Source { name, profile }
}

fn rendered(head: Vec<Source>, previous: Vec<Source>, options: &Options) -> String {
    let files = Files::new(head, previous, Overrides::default()).unwrap();
    render(&files.head, options)
}

#[test]
#[ignore = "needs the samples that RUNPRINT_CONFORMANCE_DATA names"]
fn the_contracts_example_comes_out_byte_for_byte() {
    let example = data("contract-example");
    let [head, previous] =
        ["head.json", "previous.json"].map(|name| vec![read(example.join(name))]);
    let options = Options {
        brand: "Garnet".into(),
        layout: runprint_render::Layout::Contract,
        public_url: "https://app.garnet.ai".parse().ok(),
        ..Options::default()
    };
    let expected = fs::read_to_string(example.join("comment.md")).unwrap();
    assert_eq!(rendered(head, previous, &options), expected);
}

#[test]
#[ignore = "needs the samples that RUNPRINT_CONFORMANCE_DATA names"]
fn five_real_jobs_make_one_comment_in_either_layout() {
    let folder = data("garnet-profiles/five-jobs");
    let files = fs::read_dir(folder).unwrap();
    let sources: Vec<_> = files.map(|file| read(file.unwrap().path())).collect();
    let facts = parse(&rendered(sources.clone(), Vec::new(), &options()));
    let jobs = facts.jobs.iter();
    let jobs = jobs.map(|job| (&*job.job, job.tree.leaves.len(), job.substrate.leaves.len()));
    assert_eq!(
        jobs.collect::<Vec<_>>(),
        [
            ("docs-build", 1, 2),
            ("install-only", 1, 2),
            ("lint", 0, 3),
            ("typecheck", 0, 3),
            ("workload-egress", 5, 6),
        ]
    );
    assert_eq!(facts.jobs[4].steps, [("Run workload".to_owned(), 4)]);
    assert_eq!(facts.recorded_at.unwrap(), "2026-07-08 05:35:58 UTC");
    // A bare profile's `uuid` is its sensor's, not the id that a permalink takes.
    assert_eq!(facts.jobs[0].permalink, None);

    let lineage = parse(&rendered(sources, Vec::new(), &lineage_options()));
    assert_eq!(lineage.jobs[4].tree.leaves.len(), 11);
}

#[test]
#[ignore = "needs the samples that RUNPRINT_CONFORMANCE_DATA names"]
fn each_samples_comment_passes_the_policy_that_was_suggested_for_it() {
    let folders = ["early", "five-jobs"].map(|it| fs::read_dir(data("garnet-profiles").join(it)));
    let files: Vec<_> = folders.into_iter().flat_map(Result::unwrap).collect();
    assert_eq!(files.len(), 9);
    for file in files {
        let source = read(file.unwrap().path());
        let profiles = std::slice::from_ref(&source.profile);
        let rules = policy(&suggest_policy(
            profiles,
            Detail::Process,
            &options().aliases,
        ));
        let head = Files::new(vec![source], Vec::new(), Overrides::default())
            .unwrap()
            .head;
        for comment in [
            review(&head),
            render(&head, &options()),
            render(&head, &lineage_options()),
        ] {
            let verdict = judge_comment("file", comment.as_bytes(), &head.commit, None, &rules);
            assert_eq!(verdict.outcome, Outcome::Pass, "{verdict}\n{comment}");
        }
    }
}

#[test]
#[ignore = "needs the samples that RUNPRINT_CONFORMANCE_DATA names"]
fn early_profiles_are_read_despite_their_quirks() {
    let folder = data("garnet-profiles/early");
    for (name, chains, destinations, workload) in [
        ("normal-run.json", 1, 1, 1),
        ("npm-install-run.json", 2, 2, 1),
        // It names neither a step nor the Worker, so all but its five loopback chains are judged.
        ("sample-profile.json", 12, 9, 7),
        ("worth-a-look-run.json", 5, 4, 5),
    ] {
        let facts = parse(&rendered(
            vec![read(folder.join(name))],
            Vec::new(),
            &options(),
        ));
        assert_eq!(
            facts.totals,
            Some(Counts {
                chains,
                destinations
            }),
            "{name}"
        );
        assert_eq!(facts.jobs[0].tree.leaves.len(), workload, "{name}");
    }
}
