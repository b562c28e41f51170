//! Builds profiles and heads from a few readable lines.

use proptest::test_runner::{Config, RngSeed};
use runprint_model::{CommitSha, Timestamp, v1::*};
use runprint_review::{
    Baseline, Head, Job, JobName, Options,
    facts::{self, Facts},
    gate::{self, Policy, Verdict},
    render,
};

pub fn sha(digit: char) -> CommitSha {
    digit.to_string().repeat(40).parse().unwrap()
}

pub fn head_sha() -> CommitSha {
    sha('a')
}

/// A complete record of the job `name` in the workflow `CI`.
///
/// Each line is `[Step:] process… > host`, below `Runner.Worker` unless it starts with `/`.
/// The host may be an address. After it may stand `@address`, `:port`, `!claimed.name`,
/// `+package`, `substrate`, and `lookup` for a name that was never contacted.
pub fn job(name: &str, lines: &[impl AsRef<str>]) -> Profile {
    let mut profile = Profile {
        id: format!("id-{}", name.len()),
        run: Some(Run {
            run_id: 77,
            run_attempt: 1,
            workflow: "CI".into(),
            workflow_path: ".github/workflows/ci.yml".into(),
            job: name.into(),
            ..Run::default()
        }),
        ended_at: Some(Timestamp {
            seconds: 1_785_543_384,
            nanos: 0,
        }),
        capture: Some(Capture {
            complete: true,
            ..Capture::default()
        }),
        ..Profile::default()
    };
    for line in lines {
        add(&mut profile, line.as_ref());
    }
    profile
}

fn add(profile: &mut Profile, line: &str) {
    let (who, what) = line.split_once(" > ").unwrap();
    let (step, path) = who.split_once(": ").unwrap_or(("", who));
    let (ancestry, attributed) = match path.strip_prefix('/') {
        Some(path) => (path.to_owned(), 0),
        None => (format!("Runner.Worker {path}"), path.split(' ').count()),
    };
    let mut lineage = Lineage {
        pid: 100 + u32::try_from(ancestry.len()).unwrap(),
        ancestry: ancestry.split(' ').map(String::from).collect(),
        attributed: attributed.try_into().unwrap(),
        recorded: true,
        step: step_id(profile, step),
        package: None,
    };
    let mut association = Association {
        remote_address: "198.51.100.1".into(),
        protocol: "TCP".into(),
        remote_ports: vec![443],
        scope: Scope::Workload.into(),
        ..Association::default()
    };
    let mut words = what.split(' ');
    let host = words.next().unwrap();
    if host.parse::<std::net::IpAddr>().is_ok() {
        association.remote_address = host.into();
    } else {
        association.remote_names = vec![name(host, NameSource::ProcessLookup)];
    }
    for word in words {
        match word.split_at(1) {
            ("@", address) => association.remote_address = address.into(),
            (":", port) => association.remote_ports = vec![port.parse().unwrap()],
            ("!", claim) => association.claimed_names = vec![name(claim, NameSource::TlsSni)],
            ("+", package) => {
                lineage.package = Some(Package {
                    ecosystem: "npm".into(),
                    name: package.into(),
                    version: "1.0.0".into(),
                });
            }
            _ if word == "substrate" => association.scope = Scope::Substrate.into(),
            _ => assert_eq!(word, "lookup"),
        }
    }
    if what.ends_with(" lookup") {
        profile.lookups.push(Lookup {
            name: host.into(),
            lineage: Some(lineage),
            scope: association.scope,
            ..Lookup::default()
        });
    } else {
        association.lineage = Some(lineage);
        profile.associations.push(association);
    }
}

pub fn name(name: &str, source: NameSource) -> RemoteName {
    RemoteName {
        name: name.into(),
        source: source.into(),
    }
}

fn step_id(profile: &mut Profile, name: &str) -> u32 {
    if let Some(step) = profile.steps.iter().find(|step| step.name == name) {
        return step.id;
    }
    let id = u32::try_from(profile.steps.len()).unwrap() + 1;
    profile.steps.push(Step {
        id,
        name: name.into(),
        ..Step::default()
    });
    id
}

pub const NO_LINES: &[&str] = &[];
pub const REGISTRY: &str = "Install: bash node > registry.example.org";
pub const RESOLVER: &str = "Install: bash node > 127.0.0.53 :53 substrate";
pub const CHECKOUT: &str = "Check out: node git > git.example.org";
pub const POSTINSTALL: &str = "Install: bash node dash node > collect.evil.test +left-pad";

pub fn leg(mut profile: Profile, values: &[&str]) -> Profile {
    let matrix = values.iter().enumerate().map(|(index, value)| MatrixValue {
        key: format!("k{index}"),
        value: (*value).into(),
    });
    profile.run.as_mut().unwrap().matrix = matrix.collect();
    profile
}

pub fn with_gap(mut profile: Profile, kind: GapKind, count: u64, detail: &str) -> Profile {
    let capture = profile.capture.as_mut().unwrap();
    capture.complete = false;
    capture.gaps.push(Gap {
        kind: kind.into(),
        count,
        detail: detail.into(),
    });
    profile
}

pub fn baseline(profile: &Profile) -> Baseline<'_> {
    let commit = sha('b');
    Baseline { commit, profile }
}

pub fn first(profile: &Profile) -> Job<'_> {
    let baseline = None;
    Job::Recorded { profile, baseline }
}

pub fn compared<'a>(profile: &'a Profile, before: &'a Profile) -> Job<'a> {
    let baseline = Some(baseline(before));
    Job::Recorded { profile, baseline }
}

pub fn job_name(name: &str) -> JobName {
    JobName::of(&job(name, NO_LINES))
}

pub fn unrecorded(name: &str, expected: bool) -> Job<'static> {
    let name = job_name(name);
    Job::NotRecorded { name, expected }
}

pub fn head<'a>(jobs: impl IntoIterator<Item = Job<'a>>) -> Head<'a> {
    Head {
        commit: head_sha(),
        repository_url: Some("https://github.example.org/acme/app".parse().unwrap()),
        pending: false,
        explainer_open: false,
        jobs: jobs.into_iter().collect(),
    }
}

pub fn pending<'a>(jobs: impl IntoIterator<Item = Job<'a>>) -> Head<'a> {
    Head {
        pending: true,
        ..head(jobs)
    }
}

pub fn options() -> Options {
    Options {
        public_url: Some("https://runprint.example.org".parse().unwrap()),
        ..Options::default()
    }
}

pub fn lineage_options() -> Options {
    Options {
        layout: runprint_review::Layout::Lineage,
        ..options()
    }
}

pub fn comment<'a>(jobs: impl IntoIterator<Item = Job<'a>>) -> String {
    render(&head(jobs), &options())
}

pub fn usual() -> Profile {
    job("test", &[REGISTRY, RESOLVER, CHECKOUT])
}

/// The usual job after a dependency bump.
pub fn bumped() -> Profile {
    job("test", &[REGISTRY, RESOLVER, CHECKOUT, POSTINSTALL])
}

pub fn parse(comment: &str) -> Facts {
    facts::parse(comment.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{comment}"))
}

pub fn policy(text: &str) -> Policy {
    Policy::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn gate_comment(comment: &str, rules: &str) -> Verdict {
    gate::judge_comment(
        "file",
        comment.as_bytes(),
        &head_sha(),
        None,
        &policy(rules),
    )
}

pub fn gate_profiles(now: &Profile, base: &[&Profile], rules: &str) -> Verdict {
    let aliases = options().aliases;
    gate::judge_profiles(&head([first(now)]), &[], base, &policy(rules), &aliases)
}

pub fn held(verdict: &Verdict) -> Vec<&str> {
    verdict
        .findings
        .iter()
        .map(|f| f.destination.as_str())
        .collect()
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    }
}
