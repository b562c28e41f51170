//! Ordinary CI: real tools at usual work on the real runner, again and again on one commit. None
//! of it may be a finding or a gap, and a host that is planted in it must be exactly one finding.

mod tools;

use std::fs;

use nix::sched::{CloneFlags, unshare};
use runprint_diff::{Aliases, Head, HeadJob};
use runprint_model::{actor::package_name, review::BASELINE_RUNS, v1::Profile};
use runprint_policy::{Evidence, Finding, Policy, Verdict};
use runprint_rig::{Rig, runner::Job};

pub use self::tools::{TOOLS, Tool};
use crate::{Bench, Describe};

const PLANTED: &str = "planted.test";
/// Each answers with one of several addresses, behind an alias that is another in each run.
const ROTATING: [&str; 8] = [
    "registry.test",
    "packages.test",
    "images.test",
    "download.test",
    "crates.test",
    "go.test",
    "mirror.test",
    "git.test",
];
/// One run in so many starts with empty caches, and the first does.
const COLD_EVERY: usize = 4;

#[derive(Debug, Default)]
pub struct Tally {
    pub runs: usize,
    pub cold_runs: usize,
    /// Of all runs but the first, each compared with those before it.
    pub findings: Vec<String>,
    pub gaps: Vec<String>,
    /// What holds the merge once the host is planted.
    pub planted: Vec<String>,
    pub is_planted_right: bool,
}

impl Tally {
    pub fn is_as_it_should_be(&self) -> bool {
        self.findings.is_empty() && self.gaps.is_empty() && self.is_planted_right
    }
}

/// Call it on a thread of its own, which it moves into the rig's namespaces.
pub fn try_out(tool: &Tool, runs: usize) -> Tally {
    unshare(CloneFlags::CLONE_NEWUTS).expect("make a namespace for the host's name");
    let bench = Bench::start(Rig::start(), &[]);
    bench.dns.host(PLANTED, "198.51.100.66");
    rotate(&bench, 0);
    let _docker = tool
        .needs_docker
        .then(|| bench.start_docker(&bench.scope.child("docker")));
    bench.publish_git("app", &[]);
    (tool.publish)(&bench);

    let (mut tally, mut earlier) = (Tally::default(), Vec::new());
    for run in 0..runs {
        let is_cold = run % COLD_EVERY == 0;
        let profile = run_once(&bench, tool, (tool.job)(false), run, is_cold);
        tally.gaps.extend(profile.gaps());
        if run > 0 {
            let verdict = judge(&profile, &earlier);
            tally.findings.extend(
                verdict
                    .findings
                    .iter()
                    .chain(&verdict.reported)
                    .map(describe),
            );
        }
        (tally.runs, tally.cold_runs) = (run + 1, tally.cold_runs + usize::from(is_cold));
        earlier.insert(0, profile);
        earlier.truncate(BASELINE_RUNS as usize);
    }
    let profile = run_once(&bench, tool, (tool.job)(true), runs, false);
    tally.gaps.extend(profile.gaps());
    let findings = judge(&profile, &earlier).findings;
    tally.planted = findings.iter().map(describe).collect();
    tally.is_planted_right = matches!(&findings[..], [only] if only.object() == PLANTED
        && only.package.as_ref().map(package_name).as_deref() == tool.package);
    tally
}

fn rotate(rig: &Rig, run: usize) {
    for (place, host) in ROTATING.iter().enumerate() {
        let edge = format!("edge-{run}-{place}.cdn.test");
        for turn in 0..3 {
            let last = 100 + place * 16 + (run * 3 + turn) % 16;
            rig.dns
                .host(&edge, &format!("198.51.100.{last}"))
                .rotate(&edge);
        }
        rig.dns.alias(host, &edge);
    }
}

fn run_once(bench: &Bench, tool: &Tool, mut job: Job, run: usize, is_cold: bool) -> Profile {
    rotate(bench, run);
    let name = format!("runner-{:x}", 0x5eed_usize * (run + 7));
    nix::unistd::sethostname(&name).expect("name the host");
    fs::write("/etc/hostname", &name).expect("name the host");
    fs::write(
        "/etc/hosts",
        format!("127.0.0.1 localhost\n::1 localhost\n198.51.100.1 {name}\n"),
    )
    .expect("name the host");
    job.identity.runner_name = name;
    if is_cold {
        let images = if tool.needs_docker {
            "docker system prune -af"
        } else {
            ""
        };
        let script = format!("rm -rf home; mkdir -m 777 home; {images}");
        let emptied = bench
            .shell_in(&bench.scope, &script)
            .output()
            .expect("run sh");
        assert!(emptied.status.success(), "{emptied:?}");
    }
    bench.real_job(&job)
}

/// As the check run would.
fn judge(profile: &Profile, earlier: &[Profile]) -> Verdict {
    let job = HeadJob {
        base: earlier.iter().cloned().collect(),
        ..HeadJob::recorded([profile.clone()])
    };
    let head = Head {
        jobs: vec![job],
        ..Head::default()
    };
    Verdict::new(Evidence::of(&head, &Aliases::default()), &Policy::default()).bundled()
}

fn describe(finding: &Finding) -> String {
    let package = finding.package.as_ref().map(package_name);
    let who = package.unwrap_or_else(|| finding.chain[1..].join(" > "));
    format!("{} {} by {who}", finding.kind.news(), finding.object())
}
