//! Ten times as much along any one dimension costs a reader about ten times as much, not a hundred.
//! The measure is processor time, which other work on the machine hardly changes.

use std::{fmt::Write, time::Duration};

use nix::time::{ClockId, clock_gettime};
use runprint_diff::{Aliases, Head, HeadJob};
use runprint_model::{json, search::traces, v1::*};
use runprint_policy::{Detail, Evidence, Outcome, Policy, Verdict, suggest_policy};
use runprint_render::{Layout, Masks, Options, Public, Rules, execution_summary, render, terminal};
use runprint_walkthrough::{Account, CodeDiff, HeadChains, Revision, explain, model::File, write};

/// Sorting and caches cost something on top of the ten.
const MOST_GROWTH: f64 = 30.0;
const FLOOR: f64 = 0.001;
/// A comment that is too long is written so many times, in the search for what fits.
const DRAFTS: f64 = 14.0;
const HEAD: &str = "9c1d4e7aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

/// Each with its size, and what adds one more to a profile.
type Dimension = (&'static str, u32, fn(&mut Profile, u32));

fn name(text: String, source: NameSource) -> RemoteName {
    RemoteName {
        name: text,
        source: source.into(),
    }
}

fn lineage(program: &str) -> Lineage {
    Lineage {
        ancestry: ["Runner.Worker", "bash", program].map(Into::into).into(),
        attributed: 2,
        step: 1,
        ..Lineage::default()
    }
}

fn contact(program: &str, host: String) -> Association {
    Association {
        lineage: Some(lineage(program)),
        remote_address: "198.51.100.7".into(),
        protocol: "TCP".into(),
        remote_ports: vec![443],
        remote_names: vec![name(host, NameSource::ProcessLookup)],
        scope: Scope::Workload.into(),
        first_contact_at: Some(runprint_model::Timestamp::default()),
        ..Association::default()
    }
}

fn of_package(n: u32) -> Lineage {
    let package = Package {
        ecosystem: "npm".into(),
        name: format!("p{n}"),
        version: "1.0.0".into(),
    };
    Lineage {
        package: Some(package),
        ..lineage("node")
    }
}

pub const DIMENSIONS: [Dimension; 13] = [
    ("hosts", 300, |it, n| {
        it.associations.push(contact("curl", format!("h{n}.test")));
    }),
    ("programs", 300, |it, n| {
        it.associations
            .push(contact(&format!("p{n}"), "a.test".into()));
    }),
    ("claimed names", 300, |it, n| {
        it.associations[0]
            .claimed_names
            .push(name(format!("c{n}.test"), NameSource::ProxyRequest));
    }),
    ("backed names", 300, |it, n| {
        it.associations[0]
            .remote_names
            .push(name(format!("b{n}.test"), NameSource::JobLookup));
    }),
    ("ports", 300, |it, n| {
        it.associations[0].remote_ports.push(1000 + n);
    }),
    ("ports and claims", 300, |it, n| {
        it.associations[0].remote_ports.push(1000 + n);
        it.associations[0]
            .claimed_names
            .push(name(format!("c{n}.test"), NameSource::TlsSni));
    }),
    ("addresses", 300, |it, n| {
        let remote_address = format!("2001:db8::{n:x}");
        it.associations.push(Association {
            remote_address,
            ..contact("curl", "a.test".into())
        });
    }),
    ("packages", 300, |it, n| {
        it.associations.push(Association {
            lineage: Some(of_package(n)),
            ..contact("", "a.test".into())
        });
    }),
    ("steps", 300, |it, n| {
        it.steps.push(Step {
            id: n + 2,
            name: format!("Step {n}"),
            ..Step::default()
        });
        let lineage = Some(Lineage {
            step: n + 2,
            ..lineage("curl")
        });
        it.associations.push(Association {
            lineage,
            ..contact("", "a.test".into())
        });
    }),
    ("lookups", 300, |it, n| {
        let (name, lineage) = (format!("q{n}.test"), Some(lineage("dig")));
        it.lookups.push(Lookup {
            name,
            lineage,
            ..Lookup::default()
        });
    }),
    ("scripts", 300, |it, n| {
        it.install_scripts.push(InstallScript {
            lineage: Some(of_package(n)),
            script: "install".into(),
        });
    }),
    ("survivors", 300, |it, n| {
        it.survivors.push(lineage(&format!("s{n}")));
    }),
    ("depth", 12, |it, n| {
        it.associations.resize(300, it.associations[0].clone());
        for (fork, found) in it.associations.iter_mut().enumerate() {
            found
                .lineage
                .as_mut()
                .unwrap()
                .ancestry
                .push(format!("d{n}-{fork}"));
        }
    }),
];

pub fn profile(grow: fn(&mut Profile, u32), size: u32) -> Profile {
    let mut profile = Profile {
        run: Some(Run {
            workflow: "CI".into(),
            job: "test".into(),
            commit_sha: HEAD.into(),
            ..Run::default()
        }),
        started_at: Some(runprint_model::Timestamp::default()),
        capture: Some(Capture {
            complete: true,
            ..Capture::default()
        }),
        steps: vec![Step {
            id: 1,
            name: "Build".into(),
            ..Step::default()
        }],
        associations: vec![contact("curl", "a.test".into())],
        ..Profile::default()
    };
    (0..size).for_each(|n| grow(&mut profile, n));
    profile
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let clock = || Duration::from(clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap());
    let (started, outcome) = (clock(), work());
    (clock().saturating_sub(started).as_secs_f64(), outcome)
}

/// Collects what grows too fast, so that one run names it all.
#[derive(Default)]
pub struct Growth(Vec<String>);

impl Growth {
    /// `seconds` takes the small input's index, 0, or the large one's. Below `floor`, a clock says little.
    pub fn note(&mut self, what: &str, floor: f64, mut seconds: impl FnMut(usize) -> f64) {
        let (mut small, mut large) = (seconds(0), seconds(1));
        if large > small.max(floor) * MOST_GROWTH {
            (small, large) = (small.min(seconds(0)), large.min(seconds(1)));
        }
        if large > small.max(floor) * MOST_GROWTH {
            self.0
                .push(format!("{what}: {small:.3} s, then {large:.3} s"));
        }
    }

    fn of<T, U>(&mut self, what: &str, inputs: &[T; 2], work: impl Fn(&T) -> U) {
        self.note(what, FLOOR, |index| timed(|| work(&inputs[index])).0);
    }

    pub fn assert_linear(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

fn head(jobs: impl IntoIterator<Item = HeadJob>) -> Head {
    Head {
        commit: HEAD.parse().unwrap(),
        jobs: jobs.into_iter().collect(),
        ..Head::default()
    }
}

fn verdict(head: &Head, policy: &Policy) -> Verdict {
    Verdict::new(Evidence::of(head, &Aliases::default()), policy)
}

#[test]
fn with_a_profile() {
    let (mut growth, aliases) = (Growth::default(), Aliases::default());
    let masks = runprint_model::v1::Rules {
        masks: vec!["test".into()],
        aliases: Vec::new(),
    };
    let rules = Rules::new(masks, b"key").unwrap();
    for (dimension, size, grow) in DIMENSIONS {
        let profiles = [size, size * 10].map(|size| profile(grow, size));
        let heads = profiles.each_ref().map(|own| {
            let base: runprint_diff::Baseline = [profile(grow, 0)].into_iter().collect();
            head([HeadJob {
                previous: base.clone(),
                base,
                ..HeadJob::recorded([own.clone()])
            }])
        });
        let what = |reader| format!("{reader} by {dimension}");
        growth.of(&what("JSON"), &profiles, |it| {
            json::read(json::write(it).as_bytes()).unwrap()
        });
        growth.of(&what("the index"), &profiles, traces);
        growth.of(&what("the summary"), &profiles, execution_summary);
        growth.of(&what("the terminal"), &profiles, |it| {
            terminal::described_profile(it, &ProfileSummary::default())
        });
        growth.of(&what("the masks"), &profiles, |it| {
            Public::new(it.clone(), rules.masks_if(true))
        });
        for layout in [Layout::Contract, Layout::Lineage] {
            let options = Options {
                layout,
                ..Options::default()
            };
            growth.note(&what("the comment"), FLOOR, |index| {
                let head = Public::new(heads[index].clone(), Masks::NONE);
                let (seconds, body) = timed(|| render(&head, &options));
                seconds
                    / if body.contains("<sub>rendered ") {
                        DRAFTS
                    } else {
                        1.0
                    }
            });
        }
        growth.of(&what("the comparison"), &heads, |it| {
            terminal::comparisons(&[it.jobs[0].comparison(&aliases, |_| ProfileSummary::default())])
        });
        growth.of(&what("the gate"), &heads, |it| {
            let own = [(*it.jobs[0].latest[0]).clone()];
            let policy = suggest_policy(&own, Detail::Package, &aliases);
            Public::new(
                verdict(it, &Policy::parse(policy.as_bytes()).unwrap()),
                Masks::NONE,
            )
            .markdown()
        });
    }
    growth.assert_linear();
}

#[test]
fn with_a_policy() {
    let mut growth = Growth::default();
    let fleet = |jobs: u32, has_own_hosts: bool| {
        let job = |number| {
            let mut job = profile(DIMENSIONS[0].2, 20);
            job.run.as_mut().unwrap().job = format!("job-{number}");
            let own = (0..40)
                .map(|n| contact("node", format!("service-{n}.of-job-{number}.example.org")));
            job.associations.extend(own.filter(|_| has_own_hosts));
            job
        };
        (0..jobs).map(job).collect::<Vec<_>>()
    };
    for has_own_hosts in [false, true] {
        let fleets = [100, 1000].map(|jobs| fleet(jobs, has_own_hosts));
        growth.of("a suggested policy by jobs", &fleets, |profiles| {
            let policy = suggest_policy(profiles, Detail::Process, &Aliases::default());
            let head = head(profiles.iter().map(|it| HeadJob::recorded([it.clone()])));
            assert_eq!(
                verdict(&head, &Policy::parse(policy.as_bytes()).unwrap()).outcome,
                Outcome::Pass
            );
        });
    }
    let patterned = [300, 3000].map(|size| {
        let rule = |n| format!("[[allow]]\ndestination = '.h{n}.test'\nprocess = 'c*'\n");
        let policy: Vec<_> = (0..size).map(rule).collect();
        (
            head([HeadJob::recorded([profile(DIMENSIONS[0].2, size)])]),
            policy.concat(),
        )
    });
    growth.of(
        "the gate by findings and patterns",
        &patterned,
        |(head, policy)| {
            assert_eq!(
                verdict(head, &Policy::parse(policy.as_bytes()).unwrap())
                    .findings
                    .len(),
                1
            );
        },
    );
    growth.assert_linear();
}

/// Each with its size, and the fields of block `n`.
type Blocks = (&'static str, u32, fn(u32) -> String);

pub const BLOCKS: [Blocks; 4] = [
    ("blocks with one claim", 300, |_| {
        "claim: The same".to_owned()
    }),
    ("critical blocks", 300, |n| {
        format!("id: b{n}, claim: Claim {n}")
    }),
    ("files", 300, |n| {
        format!("claim: Claim {n}, covers: f{n}/mod.rs")
    }),
    ("proofs and chains", 100, |n| {
        format!("claim: Claim {n}, proofs: [runtime: h{n}.test]")
    }),
];

pub fn document(size: u32, block: fn(u32) -> String) -> String {
    let mut yaml = "summary: s\nconfidence: low\nblocks:\n".to_owned();
    for n in 0..size {
        writeln!(yaml, "- {{attention: skim, risk: low, {}}}", block(n)).unwrap();
    }
    if block(0).starts_with("id") {
        let ids: Vec<_> = (0..size).map(|n| format!("b{n}")).collect();
        writeln!(yaml, "critical_path: [{}]", ids.join(", ")).unwrap();
    }
    yaml
}

#[test]
fn with_a_walkthrough() {
    let (mut growth, aliases) = (Growth::default(), Aliases::default());
    for (dimension, size, block) in BLOCKS {
        let inputs = [size, size * 10].map(|size| {
            let file = |n| File {
                path: format!("f{n}/mod.rs"),
                patch: format!("@@ -1 +1 @@\n-a\n+b{n}"),
                ..File::default()
            };
            let head = head([HeadJob::recorded([profile(DIMENSIONS[0].2, size)])]);
            (
                format!("head: {HEAD}\n{}", document(size, block)),
                (0..size).map(file).collect::<Vec<_>>(),
                head,
            )
        });
        let read = |(yaml, files, _): &(String, Vec<File>, Head)| {
            let diff = CodeDiff::new(files);
            let read = runprint_walkthrough::read(yaml.as_bytes(), &Revision::new(HEAD, &diff));
            Walkthrough {
                files: files.clone(),
                ..read.unwrap()
            }
        };
        let what = |reader| format!("{reader} by {dimension}");
        growth.of(&what("reading"), &inputs, read);
        let stored = inputs
            .each_ref()
            .map(|it| (read(it), HeadChains::of(&it.2, &aliases), &it.2));
        growth.of(&what("the gate"), &stored, |(walkthrough, _, head)| {
            explain(
                &mut Evidence::of(head, &aliases),
                "",
                Some(walkthrough),
                &[],
            );
        });
        growth.of(&what("showing"), &stored, |(walkthrough, record, _)| {
            let (account, status) = (Account::new(walkthrough, record), write::Status::default());
            [
                write::text(&account, &status),
                write::json(&account, &status),
                write::brief(&account),
            ]
        });
        growth.of(
            &what("placing threads"),
            &stored,
            |(walkthrough, record, _)| {
                let account = Account::new(walkthrough, record);
                let (successor, sections) = (account.successors(), account.sections.iter());
                assert!(
                    sections
                        .map(|it| account.anchor(Some(it)))
                        .all(|it| successor(&it).is_some())
                );
            },
        );
        growth.of(
            &what("the scaffold"),
            &stored,
            |(walkthrough, record, _)| {
                let subject = write::Subject {
                    repository: "acme/shop",
                    number: 1,
                    title: "",
                    head: HEAD,
                    files: &walkthrough.files,
                    unlisted_files: 0,
                    record,
                };
                [None, Some(walkthrough)].map(|previous| write::scaffold(&subject, previous))
            },
        );
    }
    growth.assert_linear();
}
