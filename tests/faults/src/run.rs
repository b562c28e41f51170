//! One run, from an empty machine to a verdict.

use std::{
    fs, mem,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use runprint_fake_github::{FakeGitHub, PullRequest};
use runprint_rig::Rig;

use crate::{
    chaos::{self, Progress},
    jobs::{Driver, Workload},
    outcome::Outcome,
    verdict::violations,
    world::{Backends, Builder, World},
};

const REPOSITORIES: usize = 3;
/// How long nothing may come right. Far past a dead commenter's lease, the silence deadline and the agents' longest backoff.
const SETTLING: Duration = Duration::from_mins(4);
/// The promises have to hold, and then to hold still.
const HOLDING: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy)]
pub struct Faults {
    pub seed: u64,
    /// How often each kind of part suffers each kind of fault.
    pub rounds: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Scenario {
    pub backends: Backends,
    pub workload: Workload,
}

/// Judges an outcome.
type Judge<'a> = &'a (dyn Fn(&Outcome) -> Vec<String> + Sync);

impl Scenario {
    pub fn undisturbed(self) -> Outcome {
        let none = Faults { seed: 0, rounds: 0 };
        self.run_apart(none, &|outcome| violations(outcome, outcome))
    }

    /// Panics unless every promise holds. `undisturbed` is first called once the jobs are over.
    pub fn disturbed<'a>(self, faults: Faults, undisturbed: impl Fn() -> &'a Outcome + Sync) {
        self.run_apart(faults, &|outcome| violations(outcome, undisturbed()));
    }

    /// On a thread of its own, since a rig takes its thread into its namespaces.
    fn run_apart(self, faults: Faults, judge: Judge) -> Outcome {
        let logs = tempfile::tempdir().expect("make a folder");
        let run = || self.run(faults, logs.path(), judge);
        let outcome = thread::scope(|scope| scope.spawn(run).join());
        outcome.unwrap_or_else(|_| {
            let logs = logs.keep();
            print_errors(&logs);
            panic!("{self:?} failed with {faults:?}; logs: {}", logs.display())
        })
    }

    fn run(self, faults: Faults, logs: &Path, judge: Judge) -> Outcome {
        let (rig, workload) = (Rig::start(), self.workload);
        let github = FakeGitHub::new().terse();
        let _server = github.listen("127.0.0.1:0");
        let builder = Builder {
            rig: &rig,
            github: &github,
            logs,
            fills_brokers_disks: faults.rounds > 1,
            world: World::new(&rig),
        };
        let mut world = builder.start(self.backends, workload.agents);
        let mut parts = mem::take(&mut world.parts);
        let schedule = chaos::schedule(&parts, faults.seed, faults.rounds, workload.jobs());
        let label = match faults.rounds {
            0 => format!("{:?}, undisturbed", self.backends),
            _ => format!("{:?}, seed {}", self.backends, faults.seed),
        };
        let progress = &Progress::new(label, &schedule);
        let pulls = open_pull_requests(&github, workload.pulls);

        thread::scope(|scope| {
            let _watch = progress.watch();
            for (part, faults) in parts.iter_mut().zip(&schedule) {
                scope.spawn(move || {
                    let _watch = progress.watch();
                    progress.keep(part.as_mut(), faults);
                });
            }
            let driver = Driver {
                workload,
                rig: &rig,
                hosts: &world.hosts,
                database: &world.database,
                register: &world.register,
                progress,
            };
            driver.run(&pulls);
            progress.wait_until_mended();
            progress.say("the jobs are over, and every part is mended");
            let gather = || {
                rig.runtime
                    .block_on(Outcome::gather(&world, workload, &pulls))
            };
            let outcome = settle(progress, || {
                let outcome = gather().map_err(|error| vec![error.to_string()])?;
                match judge(&outcome) {
                    wrong if wrong.is_empty() => Ok(outcome),
                    wrong => Err(wrong),
                }
            });
            assert_eq!(github.violations(), [""; 0]);
            progress.say(&format!("every promise holds: {}", outcome.summary()));
            progress.end();
            outcome
        })
    }
}

fn open_pull_requests(github: &FakeGitHub, count: usize) -> Vec<PullRequest> {
    let repositories: [_; REPOSITORIES] =
        std::array::from_fn(|number| github.repository(&format!("acme/app-{number}")));
    let open =
        |pull: usize| repositories[pull % REPOSITORIES].open_pull_request(&format!("bump-{pull}"));
    (0..count).map(open).collect()
}

fn settle(progress: &Progress, check: impl Fn() -> Result<Outcome, Vec<String>>) -> Outcome {
    let (started, mut held_since, mut reports) = (Instant::now(), None, 1);
    let (mut fewest_wrong, mut improved_at) = (usize::MAX, started);
    loop {
        let checked_at = Instant::now();
        match check() {
            Ok(outcome) if held_since.get_or_insert_with(Instant::now).elapsed() >= HOLDING => {
                return outcome;
            }
            Ok(_) => {}
            Err(wrong) => {
                held_since = None;
                if wrong.len() < fewest_wrong {
                    (fewest_wrong, improved_at) = (wrong.len(), Instant::now());
                }
                let has_time = improved_at.elapsed() < SETTLING && !progress.is_over();
                if started.elapsed() > Duration::from_secs(45) * reports {
                    reports += 1;
                    progress.say(&format!("waiting on {}, such as {}", wrong.len(), wrong[0]));
                }
                assert!(has_time, "broken promises:\n{}", wrong.join("\n"));
            }
        }
        // So that looking does not take the machine from what it waits for.
        thread::sleep(checked_at.elapsed().max(Duration::from_millis(1500)));
    }
}

/// The last that each process complained of, for a machine whose files cannot be looked at.
fn print_errors(logs: &Path) {
    for file in fs::read_dir(logs).into_iter().flatten().flatten() {
        let text = fs::read_to_string(file.path()).unwrap_or_default();
        let complaints: Vec<_> = text.lines().filter(|it| !it.contains(" INFO ")).collect();
        for line in &complaints[complaints.len().saturating_sub(3)..] {
            eprintln!("{}: {line}", file.file_name().display());
        }
    }
}
