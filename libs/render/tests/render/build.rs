//! Builds profiles and heads from a few readable lines.

use proptest::test_runner::{Config, RngSeed};
use runprint_diff::{Baseline, BaselineRun, Head, HeadJob};
use runprint_model::{CommitSha, Timestamp, job::JobName, v1::*};
use runprint_policy::{Evidence, Finding, Policy, Verdict};
use runprint_render::{
    Masks, Options, Public,
    stated::{self, StatedComment},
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
        script: None,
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

pub fn baseline(profile: &Profile) -> Baseline {
    let (commit, profile) = (sha('b'), profile.clone().into());
    let runs = vec![BaselineRun { commit, profile }];
    Baseline::of(runs)
}

pub fn first(profile: &Profile) -> HeadJob {
    HeadJob::recorded([profile.clone()])
}

/// `before` is both its previous record and its one run on the base branch.
pub fn compared(profile: &Profile, before: &Profile) -> HeadJob {
    HeadJob {
        previous: baseline(before),
        base: baseline(before),
        ..first(profile)
    }
}

pub fn absent(name: &str, state: JobState) -> HeadJob {
    HeadJob {
        name: JobName::from_labels("CI", name),
        state,
        run_id: 77,
        ..HeadJob::default()
    }
}

pub fn unrecorded(name: &str, expected: bool) -> HeadJob {
    absent(
        name,
        if expected {
            JobState::Missing
        } else {
            JobState::NoAgent
        },
    )
}

pub fn outstanding(name: &str) -> HeadJob {
    absent(name, JobState::Running)
}

pub fn head(jobs: impl IntoIterator<Item = HeadJob>) -> Head {
    Head {
        commit: head_sha(),
        repository_url: Some("https://github.example.org/acme/app".parse().unwrap()),
        base_branch: "main".into(),
        jobs: jobs.into_iter().collect(),
        ..Head::default()
    }
}

pub fn pending(jobs: impl IntoIterator<Item = HeadJob>) -> Head {
    Head {
        pending: true,
        ..head(jobs)
    }
}

/// As the commenter stores it: a complete review of these jobs, whose baselines are `base`.
pub fn reviewed(jobs: &[&Profile], replaced: &[&Profile], base: &[&Profile]) -> Head {
    let mut profiles = Vec::new();
    let mut refer = |side: &[&Profile], commit| -> Vec<_> {
        let reference = |profile: &&Profile| {
            let id = format!("id-{}", profiles.len());
            profiles.push(Profile {
                id: id.clone(),
                ..(*profile).clone()
            });
            ProfileRef {
                id,
                revision: 1,
                commit_sha: sha(commit).to_string(),
                unaccepted: Vec::new(),
            }
        };
        side.iter().map(reference).collect()
    };
    let (jobs, base_records) = (refer(jobs, 'a'), refer(base, 'b'));
    let jobs = jobs.into_iter().map(|profile| ReviewedJob {
        state: JobState::Recorded.into(),
        profile: Some(profile),
        baseline: base_records.first().cloned(),
        ..ReviewedJob::default()
    });
    let review = Review {
        head_sha: head_sha().to_string(),
        state: ReviewState::Complete.into(),
        jobs: jobs.collect(),
        replaced: refer(replaced, 'a'),
        base_records: base_records.clone(),
        ..Review::default()
    };
    Head::of_review(&review, profiles)
}

/// Of the contract's layout.
pub fn options() -> Options {
    Options {
        public_url: Some("https://runprint.example.org".parse().unwrap()),
        layout: runprint_render::Layout::Contract,
        explainer_open: false,
        ..Options::default()
    }
}

pub fn review(head: &Head) -> String {
    let layout = runprint_render::Layout::Review;
    render(
        head,
        &Options {
            layout,
            ..options()
        },
    )
}

pub fn lineage_options() -> Options {
    Options {
        layout: runprint_render::Layout::Lineage,
        ..options()
    }
}

/// In the lineage layout with no JSON marker, as Garnet writes it.
pub fn bare_lineage(head: &Head) -> String {
    let comment = render(head, &lineage_options());
    let lines = comment.split_inclusive('\n');
    lines
        .filter(|line| !line.starts_with("<!-- runprint:summary "))
        .collect()
}

pub fn explaining(options: Options) -> Options {
    Options {
        explainer_open: true,
        ..options
    }
}

pub fn render(head: &Head, options: &Options) -> String {
    runprint_render::render(&Public::new(head.clone(), Masks::NONE), options).into_inner()
}

pub fn comment(jobs: impl IntoIterator<Item = HeadJob>) -> String {
    render(&head(jobs), &options())
}

pub fn usual() -> Profile {
    job("test", &[REGISTRY, RESOLVER, CHECKOUT])
}

/// The usual job after a dependency bump.
pub fn bumped() -> Profile {
    job("test", &[REGISTRY, RESOLVER, CHECKOUT, POSTINSTALL])
}

pub fn parse(comment: &str) -> StatedComment {
    stated::parse(comment.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{comment}"))
}

pub fn policy(text: &str) -> Policy {
    Policy::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn judge_comment(
    name: &str,
    file: &[u8],
    head: &CommitSha,
    author: Option<&str>,
    policy: &Policy,
) -> Public<Verdict> {
    let evidence = stated::evidence(name, file, head, author);
    Public::new(Verdict::new(evidence, policy), Masks::NONE)
}

pub fn gate_comment(comment: &str, rules: &str) -> Public<Verdict> {
    judge_comment(
        "file",
        comment.as_bytes(),
        &head_sha(),
        None,
        &policy(rules),
    )
}

pub fn judge(head: &Head, rules: &str) -> Public<Verdict> {
    let evidence = Evidence::of(head, &options().aliases);
    Public::new(Verdict::new(evidence, &policy(rules)), Masks::NONE)
}

pub fn gate_profiles(now: &Profile, base: &[&Profile], rules: &str) -> Public<Verdict> {
    judge(&reviewed(&[now], &[], base), rules)
}

pub fn held(verdict: &Verdict) -> Vec<String> {
    verdict.findings.iter().map(Finding::object).collect()
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    }
}
