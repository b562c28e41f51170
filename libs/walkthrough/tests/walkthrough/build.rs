//! Diffs from git itself, a small pull request, and records from a few readable lines.

use std::{fs, process::Command};

use proptest::test_runner::{Config, RngSeed};
use runprint_diff::{Aliases, Head, HeadJob};
use runprint_model::v1::{
    Association, Capture, Lineage, NameSource, Package, Profile, RemoteName, Run, Scope,
};
use runprint_walkthrough::{
    CodeDiff, HeadChains, Revision, Source, Walkthrough, attachment,
    model::{File, Person},
    read,
};

pub const HEAD: &str = "9c1d4e7aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
pub const JOURNAL: &str = "fn append() {\n    write();\n    fsync();\n}\n";
pub const TESTS: &str = "use a;\n\n#[test]\nfn append_is_durable() {\n    append();\n}\n";

/// The entry that GitHub lists for this change.
pub fn changed(path: &str, before: &str, after: &str) -> File {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a"), before).unwrap();
    fs::write(folder.path().join("b"), after).unwrap();
    let output = Command::new("git")
        .args(["diff", "--no-index", "--no-color", "a", "b"])
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .current_dir(folder.path())
        .output();
    let text = String::from_utf8(output.unwrap().stdout).unwrap();
    let hunks = text
        .find("\n@@ ")
        .map_or("", |at| &text[at + 1..text.len() - 1]);
    let count = |sign| hunks.split('\n').filter(|it| it.starts_with(sign)).count();
    File {
        path: path.into(),
        status: if before.is_empty() {
            "added"
        } else {
            "modified"
        }
        .into(),
        blob_sha: attachment::describe("", format!("blob {after}").as_bytes())
            .unwrap()
            .digest,
        additions: count('+').try_into().unwrap(),
        deletions: count('-').try_into().unwrap(),
        patch: hunks.into(),
        ..File::default()
    }
}

/// Sixty numbered lines, with `new N` after each of those numbers.
pub fn server(additions: &[usize]) -> String {
    let line = |n| match n {
        _ if additions.contains(&n) => format!("line {n}\nnew {n}\n"),
        _ => format!("line {n}\n"),
    };
    (1..=60).map(line).collect()
}

pub fn files() -> Vec<File> {
    vec![
        File {
            path: "docs/logo.png".into(),
            status: "added".into(),
            blob_sha: "b10b".into(),
            ..File::default()
        },
        changed(
            "src/journal.rs",
            "fn append() {\n    write();\n}\n",
            JOURNAL,
        ),
        File {
            previous_path: "src/main.rs".into(),
            status: "renamed".into(),
            ..changed("src/server.rs", &server(&[]), &server(&[10, 30, 50]))
        },
        changed("tests/journal.rs", "", TESTS),
    ]
}

pub fn read_against(yaml: impl AsRef<[u8]>, files: &[File]) -> Result<Walkthrough, String> {
    let diff = CodeDiff::new(files);
    let mut revision = Revision::new(HEAD, &diff);
    for (path, text) in [("src/journal.rs", JOURNAL), ("tests/journal.rs", TESTS)] {
        revision
            .sources
            .insert(path.into(), Source::Text(text.into()));
    }
    revision
        .sources
        .insert("docs/logo.png".into(), Source::Opaque);
    for (path, content) in [("latency.png", PNG), ("run.exe", b"MZ\0\0")] {
        revision
            .uploads
            .insert(path.into(), attachment::describe(path, content));
    }
    revision.stored = vec![attachment::describe("old.png", PNG).unwrap()];
    match read(yaml.as_ref(), &revision) {
        Ok(walkthrough) => Ok(Walkthrough {
            title: "Make acks durable".into(),
            files: files.to_vec(),
            pull_request_author: Some(person(1)),
            applied_by: Some(person(2)),
            ..walkthrough
        }),
        Err(problems) => Err(problems.iter().map(|it| it.to_string() + "\n").collect()),
    }
}

pub fn person(id: u64) -> Person {
    let login = ["nobody", "author", "writer", "Rita", "sam"][usize::try_from(id).unwrap()].into();
    Person { id, login }
}

pub fn valid(yaml: &str, files: &[File]) -> Walkthrough {
    read_against(yaml, files).unwrap_or_else(|problems| panic!("{problems:.2000}\n{yaml:.2000}"))
}

/// A document with one block for each of these, which are more of its fields.
pub fn document(blocks: &[impl AsRef<str>]) -> String {
    let block = |(n, more): (usize, &_)| {
        let more: &str = AsRef::as_ref(more);
        format!("  - {{id: b{n}, claim: Claim {n}, attention: skim, risk: low, {more}}}\n")
    };
    let blocks: String = blocks.iter().enumerate().map(block).collect();
    format!("head: {HEAD}\nsummary: s\nconfidence: low\nblocks:\n{blocks}")
}

/// Each line is `program… > host`, and then perhaps `name@version` of an npm package.
pub fn profile(lines: &[&str]) -> Profile {
    let association = |line: &&str| {
        let (programs, rest) = line.split_once(" > ").unwrap();
        let (host, package) = rest.split_once(' ').unwrap_or((rest, ""));
        let ancestry = ["Runner.Worker"].into_iter().chain(programs.split(' '));
        Association {
            lineage: Some(Lineage {
                ancestry: ancestry.map(String::from).collect(),
                package: package.rsplit_once('@').map(|(name, version)| Package {
                    ecosystem: "npm".into(),
                    name: name.into(),
                    version: version.into(),
                }),
                ..Lineage::default()
            }),
            remote_address: "198.51.100.1".into(),
            remote_ports: vec![443],
            remote_names: vec![RemoteName {
                name: host.into(),
                source: NameSource::ProcessLookup.into(),
            }],
            scope: Scope::Workload.into(),
            ..Association::default()
        }
    };
    Profile {
        run: Some(Run {
            workflow: "CI".into(),
            job: "test".into(),
            ..Run::default()
        }),
        capture: Some(Capture {
            complete: true,
            ..Capture::default()
        }),
        associations: lines.iter().map(association).collect(),
        ..Profile::default()
    }
}

pub const MIRROR: &str = "bash curl > mirror.example.org";
pub const METRICS: &str = "bash node > metrics.example.org metrics-client@2.0.0";
pub const COLLECTOR: &str = "bash node dash node > collector.test @acme/left-pad@1.4.1";

/// Its base branch has the chain to the mirror.
pub fn head(now: &Profile) -> Head {
    let job = HeadJob {
        base: [profile(&[MIRROR])].into_iter().collect(),
        ..HeadJob::recorded([now.clone()])
    };
    Head {
        commit: HEAD.parse().unwrap(),
        jobs: vec![job],
        ..Head::default()
    }
}

/// Of a head that has the base branch's chain to the mirror, and these.
pub fn record(added: &[&str]) -> HeadChains {
    let now = profile(&[&[MIRROR], added].concat());
    HeadChains::of(&head(&now), &Aliases::default())
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(10),
        failure_persistence: None,
        ..Config::default()
    }
}
