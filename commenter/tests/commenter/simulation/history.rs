//! One history, which keeps its own account of what the comment must say.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use runprint_fake_github::{Fault, Job, Limit, PullRequest, Run};
use runprint_model::v1::ReviewState;

use crate::world::{
    Setup, Shown, World, announce, assert_line, body, contract, cut_short, own_comment, profile,
    shown, shown_in,
};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Recorded,
    /// Its profile comes after the wait for it has ended.
    Late,
    Partial,
    Lost,
    NoAgent,
    Skipped,
    Cancelled,
}

#[derive(PartialEq)]
enum Stage {
    Queued,
    Running,
    Done,
}

/// The latest attempt of a job.
struct Leg {
    job: Job,
    name: String,
    fate: Fate,
    stage: Stage,
}

struct Workflow {
    run: Run,
    head: String,
    legs: Vec<Leg>,
    stages_left: u32,
    reruns_left: u32,
    is_completed: bool,
}

/// An agent's report on its way. With no fate, it is the start notice.
struct Report {
    job: Job,
    fate: Option<Fate>,
    arrives: Timestamp,
}

pub struct History {
    world: World,
    rng: StdRng,
    pull: PullRequest,
    workflows: Vec<Workflow>,
    reports: Vec<Report>,
    delivered: BTreeSet<u64>,
    /// The body that was last checked, or that a person wrote.
    checked: String,
    is_closed: bool,
}

fn host(job: &Job) -> String {
    format!("job{}.test", job.id())
}

impl History {
    pub async fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let setup = Setup {
            webhooks: rng.random_bool(0.75),
            plain_token: rng.random_bool(0.25),
            schemas: false,
            settings: if seed.is_multiple_of(2) {
                contract
            } else {
                |_| {}
            },
            ..Setup::default()
        };
        let world = World::with(setup).await;
        world.build(&world.repo.start_run("Warm-up"), &[]).await;
        let github = &world.github;
        github.scramble_webhooks(seed);
        github.lag_comment_lists(Duration::from_secs(rng.random_range(0..8)));
        if rng.random_bool(0.2) {
            github.limit_page_size(3);
        }
        if rng.random() {
            github.hide_copied_jobs();
        }
        let pull = if rng.random_bool(0.2) {
            world.repo.open_fork_pull_request("stranger", "main")
        } else {
            world.repo.open_pull_request("bump")
        };
        Self {
            world,
            rng,
            pull,
            workflows: Vec::new(),
            reports: Vec::new(),
            delivered: BTreeSet::new(),
            checked: String::new(),
            is_closed: false,
        }
    }

    pub async fn play(&mut self) {
        let mut pushes_left = self.rng.random_range(0..3);
        self.start_workflows();
        loop {
            let all = 0..self.workflows.len();
            let open: Vec<_> = all.filter(|n| self.workflows[*n].has_work()).collect();
            if pushes_left > 0 && (open.is_empty() || self.rng.random_bool(0.08)) {
                pushes_left -= 1;
                self.pull.push();
                self.start_workflows();
            } else if let Some(index) = open.choose(&mut self.rng) {
                self.advance(*index).await;
            } else {
                break;
            }
            if self.rng.random_bool(0.15) {
                self.disturb(pushes_left == 0);
            }
            if let Some(Some(seconds)) =
                [None, None, Some(0), Some(1), Some(9)].choose(&mut self.rng)
            {
                self.pass(*seconds).await;
            }
        }
        while let Some(next) = self.reports.iter().map(|report| report.arrives).min() {
            let wait = next.as_second() - self.world.clock.now().as_second() + 1;
            self.pass(wait.max(0).unsigned_abs()).await;
        }
        self.pass(600).await;
    }

    fn start_workflows(&mut self) {
        let count = *[0, 1, 1, 1, 2, 2].choose(&mut self.rng).unwrap();
        for name in &["CI", "Docs"][..count] {
            self.workflows.push(Workflow {
                run: self.pull.start_run(name),
                head: self.pull.head(),
                legs: Vec::new(),
                stages_left: self.rng.random_range(1..=2),
                reruns_left: *[0, 0, 0, 1, 2].choose(&mut self.rng).unwrap(),
                is_completed: false,
            });
        }
    }

    /// The next thing that happens in this workflow's run.
    async fn advance(&mut self, index: usize) {
        use Fate::{Cancelled, Late, Lost, NoAgent, Partial, Recorded, Skipped};
        let (workflow, rng) = (&mut self.workflows[index], &mut self.rng);
        let legs = workflow
            .legs
            .iter_mut()
            .filter(|leg| leg.stage != Stage::Done);
        let mut legs: Vec<_> = legs.collect();
        if !legs.is_empty() {
            let leg = legs.swap_remove(rng.random_range(0..legs.len()));
            leg.advance();
            let job = leg.job.clone();
            match (&leg.stage, leg.fate) {
                (_, NoAgent) => {}
                (Stage::Running, _) => self.send(&job, None),
                (_, fate @ (Recorded | Late | Partial)) => self.send(&job, Some(fate)),
                _ => {}
            }
        } else if workflow.stages_left > 0 {
            workflow.stages_left -= 1;
            for shard in ["a", "b", "c"].into_iter().take(rng.random_range(1..=3)) {
                let odd = [Late, Partial, Lost, NoAgent, Skipped, Cancelled].choose(rng);
                let fate = *odd.filter(|_| rng.random_bool(0.4)).unwrap_or(&Recorded);
                let (key, label) = match fate {
                    NoAgent => (format!("mac{}", workflow.stages_left), "macos"),
                    _ => (format!("stage{}", workflow.stages_left), "self-hosted"),
                };
                let job = workflow.run.matrix_job(&key, &[("shard", shard)]);
                workflow.legs.push(Leg {
                    job: job.runs_on(&[label]),
                    name: format!("{key} ({shard})"),
                    fate,
                    stage: Stage::Queued,
                });
            }
        } else if !workflow.is_completed {
            workflow.run.complete();
            workflow.is_completed = true;
        } else {
            // Nobody re-runs a job in the second in which it ended.
            self.pass(2).await;
            let (workflow, rng) = (&mut self.workflows[index], &mut self.rng);
            let leg = rng.random_range(0..workflow.legs.len());
            let leg = &mut workflow.legs[leg];
            (leg.job, leg.stage) = (workflow.run.rerun_job(&leg.job), Stage::Queued);
            if leg.fate != NoAgent {
                leg.fate = *[Recorded, Recorded, Late, Lost].choose(rng).unwrap();
            }
            workflow.reruns_left -= 1;
            workflow.is_completed = false;
        }
    }

    fn send(&mut self, job: &Job, fate: Option<Fate>) {
        let copies: &[u32] = if fate.is_none() {
            &[0, 1, 1, 2]
        } else {
            &[1, 1, 2]
        };
        for _ in 0..*copies.choose(&mut self.rng).unwrap() {
            let late = if fate == Some(Fate::Late) { 300 } else { 0 };
            let delay = late + [0, 0, 2, 20].choose(&mut self.rng).unwrap();
            self.reports.push(Report {
                job: job.clone(),
                fate,
                arrives: self.world.clock.now() + Duration::from_secs(delay),
            });
        }
    }

    fn disturb(&mut self, may_close: bool) {
        let (github, marker) = (&self.world.github, runprint_render::MARKER);
        let comment = own_comment(&self.pull).filter(|_| !self.is_closed);
        let limits = [
            Limit::Primary,
            Limit::Secondary,
            Limit::SecondaryUnannounced,
        ];
        let limit = *limits.choose(&mut self.rng).unwrap();
        match (self.rng.random_range(0..9), comment) {
            (0, _) => (0..4).for_each(|_| github.fail_next("", Fault::BadGateway)),
            (1, _) => github.fail_next("issues/create-comment", Fault::LostReply),
            (2, _) => github.fail_next("issues/update-comment", Fault::LostReply),
            (3, _) => github.fail_next("", Fault::Limited(limit, Duration::from_secs(20))),
            (4, _) => github.expire_tokens(),
            (5, Some(comment)) => self.pull.delete_comment(comment.id),
            (6, Some(comment)) => {
                self.checked = format!("{marker}\nAll is well.");
                self.pull.edit_comment(comment.id, &self.checked);
            }
            (7, Some(_)) if may_close => {
                self.pull.close();
                self.is_closed = true;
            }
            _ => drop(self.pull.comment_as("stranger", marker)),
        }
    }

    /// Delivers what has arrived, lets time pass, and checks what was written meanwhile.
    async fn pass(&mut self, seconds: u64) {
        let now = self.world.clock.now();
        let arrived = self.reports.extract_if(.., |report| report.arrives <= now);
        for Report { job, fate, .. } in arrived.collect::<Vec<_>>() {
            let whole = profile(&job, &[&host(&job)]);
            match fate {
                None => announce(&self.world.store, &job).await,
                Some(Fate::Partial) => self.world.put(&cut_short(whole)).await,
                Some(_) => self.world.put(&whole).await,
            }
            self.delivered.extend(fate.map(|_| job.id()));
        }
        self.world.pass(seconds).await;
        let Some(comment) = own_comment(&self.pull) else {
            return;
        };
        let history = comment.history.iter().rev();
        for body in history.take_while(|body| **body != self.checked) {
            let is_over = self.current().all(|workflow| workflow.is_completed);
            match shown_in(body, &self.pull.head()) {
                Shown::Pending => {}
                Shown::Incomplete => assert!(is_over, "final too early:\n{body}"),
                Shown::Recorded => assert!(is_over && self.is_whole(), "too early:\n{body}"),
                Shown::Stale | Shown::NoComment => panic!("about another head:\n{body}"),
            }
        }
        self.checked = comment.body;
    }

    fn current(&self) -> impl Iterator<Item = &Workflow> {
        let head = self.pull.head();
        self.workflows.iter().filter(move |it| it.head == head)
    }

    fn legs(&self) -> impl Iterator<Item = &Leg> {
        let legs = self.current().flat_map(|workflow| &workflow.legs);
        legs.filter(|leg| !matches!(leg.fate, Fate::Skipped | Fate::Cancelled))
    }

    fn is_whole(&self) -> bool {
        let is_in = |leg: &Leg| leg.fate != Fate::Partial && self.delivered.contains(&leg.job.id());
        self.legs().any(|leg| leg.fate != Fate::NoAgent)
            && self
                .legs()
                .all(|leg| leg.fate == Fate::NoAgent || is_in(leg))
    }

    pub async fn check_ending(&self) -> Shown {
        let (expected, state) = if self.is_whole() {
            (Shown::Recorded, ReviewState::Complete)
        } else {
            (Shown::Incomplete, ReviewState::Incomplete)
        };
        let body = body(&self.pull);
        assert_eq!(shown(&self.pull), expected, "{body}");
        let review = self.world.review(&self.pull, &self.pull.head()).await;
        assert_eq!(review.state(), state);

        let lines = body.lines().filter(|line| !line.starts_with('-'));
        let hosts = lines.filter_map(|line| line.split_once("→ job"));
        let hosts = hosts.map(|(_, rest)| format!("job{}", rest.replace("[.]", ".")));
        let recorded = self
            .legs()
            .filter(|leg| self.delivered.contains(&leg.job.id()));
        let recorded: BTreeSet<_> = recorded.map(|leg| host(&leg.job)).collect();
        let mut hosts: BTreeSet<_> = hosts.collect();
        // The review layout shows earlier attempts too.
        if body.contains("<!-- runprint:summary ") {
            let replaced = review.replaced.iter().map(|it| it.id.parse().unwrap());
            for id in replaced {
                let profile = self
                    .world
                    .store
                    .reviewed_profile(id)
                    .await
                    .unwrap()
                    .unwrap();
                hosts.remove(&profile.associations[0].remote_names[0].name);
            }
        }
        assert_eq!(hosts, recorded, "{body}");
        for leg in self.legs() {
            let words = match leg.fate {
                Fate::Partial => "capture incomplete",
                Fate::Lost => "though one was expected",
                Fate::NoAgent => "ran with no record.",
                _ if review.replaced.is_empty() => "Install reached 1",
                _ => "Install reached ",
            };
            assert_line(&self.pull, &[&leg.name, words]);
        }
        let mut strangers = self.pull.comments();
        strangers.retain(|comment| comment.author == "stranger");
        assert!(strangers.iter().all(|comment| comment.history.len() == 1));
        expected
    }
}

impl Workflow {
    fn has_work(&self) -> bool {
        !self.is_completed || self.reruns_left > 0
    }
}

impl Leg {
    fn advance(&mut self) {
        let was_queued = self.stage == Stage::Queued;
        self.stage = Stage::Done;
        match self.fate {
            Fate::Skipped => self.job.skip(),
            Fate::Cancelled => self.job.cancel(),
            _ if was_queued => {
                self.job = self.job.clone().start(&format!("vm-{}", self.job.id()));
                self.stage = Stage::Running;
            }
            _ => self.job.complete(&["Install"]),
        }
    }
}
