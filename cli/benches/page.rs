//! The time to fetch a public report with 10,000 associations: `make bench-pages`.
//!
//! Each has a host and a process of its own, the report is compared with a baseline as large,
//! and masks apply. The store is PostgreSQL, and the client is on loopback.

use std::{
    fs,
    process::{Command, ExitCode},
    time::Instant,
};

use nix::sys::signal::Signal;
use runprint_fake_github::{FakeGitHub, TOKEN};
use runprint_model::{
    ProfileId, Timestamp,
    v1::{
        Association, Capture, JobState, Lineage, NameSource, Profile, ProfileRef, RemoteName,
        Review, ReviewedJob, Run, Standing, Step,
    },
};
use runprint_rig::{
    net,
    postgres::Postgres,
    tools::{self, Daemon},
};
use runprint_store::{
    RepoId, Store,
    github::{CheckedClaim, Task},
    github_host,
};

const SITE: &str = "http://127.0.0.1:7412";
const ASSOCIATIONS: u32 = 10_000;
const CHANGED: u32 = 100;
const SAMPLES: usize = 20;
const TARGET_MS: f64 = 300.0;

fn at(second: u32) -> Timestamp {
    let seconds = 1_790_000_000 + i64::from(second);
    Timestamp { seconds, nanos: 0 }
}

fn association(number: u32) -> Association {
    let (step, tool) = (number % 20 + 1, format!("tool-{}", number % 50));
    let ancestry = [
        "systemd",
        "Runner.Listener",
        "Runner.Worker",
        "bash",
        "node",
        &tool,
    ];
    let domain = if number.is_multiple_of(10) {
        "corp.test"
    } else {
        "example.org"
    };
    Association {
        flow_id: number + 1,
        lineage: Some(Lineage {
            pid: 1000 + number,
            ancestry: ancestry.map(Into::into).into(),
            attributed: 3,
            recorded: true,
            step,
            package: None,
            script: None,
        }),
        remote_address: format!("2001:db8::{number:x}"),
        protocol: "TCP".into(),
        remote_ports: vec![443],
        remote_names: vec![RemoteName {
            name: format!("host-{number}.{domain}"),
            source: NameSource::ProcessLookup.into(),
        }],
        first_contact_at: Some(at(step * 60 + number % 59)),
        ..Association::default()
    }
}

fn profile(first: u32, run: Run) -> Profile {
    let step = |id| Step {
        id,
        name: format!("Step {id}"),
        started_at: Some(at(id * 60)),
        ended_at: Some(at(id * 60 + 59)),
        ..Step::default()
    };
    let job = u128::from(first).to_be_bytes().into();
    Profile {
        id: ProfileId::derive(&"vm-1".parse().unwrap(), job).to_string(),
        run: Some(run),
        started_at: Some(at(0)),
        ended_at: Some(at(1300 + first)),
        capture: Some(Capture {
            complete: true,
            ..Capture::default()
        }),
        steps: (1..=20).map(step).collect(),
        associations: (first..first + ASSOCIATIONS).map(association).collect(),
        ..Profile::default()
    }
}

/// Stores two heads' profiles as the commenter leaves them, and returns the second's route.
async fn fill(store: &Store, github: &FakeGitHub) -> String {
    let repository = github.repository("acme/shop");
    let pull = repository.open_pull_request("bump");
    let (host, id) = (github_host(&github.url()), repository.id());
    let repo = RepoId { host, id };
    store
        .note_recording(&repo, "acme/shop", 0, 0)
        .await
        .unwrap();
    store.wake(&repo, Task::Sweep, 0).await.unwrap();
    let lease = store
        .take_task(&repo.host, &[], 0, 1)
        .await
        .unwrap()
        .unwrap();
    let (mut reviewed, mut route) = (ReviewedJob::default(), String::new());
    for first in [0, CHANGED] {
        let commit_sha = pull.push();
        let run = pull.start_run("CI").job("build").identity();
        let profile = profile(first, run.clone());
        route = format!("/public/runs/{}?profile={}", run.run_id, profile.id);
        let revision = store.put_profile(&profile).await.unwrap();
        let job = store
            .job(profile.id.parse().unwrap())
            .await
            .unwrap()
            .unwrap();
        let mut finding = CheckedClaim::default();
        finding.confirmation.run = Some(run);
        finding.confirmation.set_standing(Standing::Confirmed);
        store
            .put_checked_claims(&lease, &[(&job, finding)], 0)
            .await
            .unwrap();
        let id = profile.id;
        reviewed.baseline = reviewed.profile.replace(ProfileRef {
            id,
            revision,
            commit_sha,
            unaccepted: Vec::new(),
        });
    }
    reviewed.set_state(JobState::Recorded);
    let review = Review {
        repository_id: id,
        pull_request: pull.number(),
        head_sha: pull.head(),
        jobs: vec![reviewed],
        ..Review::default()
    };
    store.put_review(&lease, &review, 0).await.unwrap();
    route
}

/// User and system time, which /proc counts in hundredths of a second.
fn cpu_ms(service: &Daemon) -> usize {
    let stat = fs::read_to_string(format!("/proc/{}/stat", service.pid())).unwrap();
    let times = stat
        .rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2);
    times
        .map(|ticks| ticks.parse::<usize>().unwrap() * 10)
        .sum()
}

/// Prints a row, and returns its median in milliseconds.
async fn measure(api: &Daemon, name: &str, url: &str, expected: &str) -> f64 {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let (mut times, mut size) = (Vec::new(), 0);
    let before = cpu_ms(api);
    for _ in 0..SAMPLES {
        let started = Instant::now();
        let body = client.get(url).send().await.unwrap().bytes().await.unwrap();
        times.push(started.elapsed().as_secs_f64() * 1000.0);
        let found = str::from_utf8(&body).unwrap().matches(expected).count();
        assert!(found >= ASSOCIATIONS as usize, "{name} has {found} rows");
        size = body.len() / 1000;
    }
    let each = (cpu_ms(api) - before) / SAMPLES;
    times.sort_by(f64::total_cmp);
    let (least, median, most) = (times[0], times[SAMPLES / 2], times[SAMPLES - 1]);
    println!("{name:<6} {size:>6} kB {least:>7.0} ms {median:>7.0} ms {most:>7.0} ms {each:>7} ms");
    median
}

async fn run(postgres: &Postgres) -> f64 {
    let github = FakeGitHub::new();
    let _server = github.listen("127.0.0.1:0");
    let store = Store::open(&postgres.url().parse().unwrap()).await.unwrap();
    let route = fill(&store, &github).await;
    let mut command = Command::new(tools::built("runprint"));
    command
        .env_clear()
        .args(["api", "--mask-host", "corp.test", "--github-token", TOKEN]);
    command.args([
        "--github-api-url",
        &github.api_url(),
        "--database",
        &postgres.url(),
    ]);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut api = Daemon::spawn(&mut command, log.path(), Signal::SIGKILL);
    api.wait_for_output(" ready");

    println!(
        "{ASSOCIATIONS} associations, {SAMPLES} requests each; the page's target is {TARGET_MS} ms"
    );
    println!(
        "{:<6} {:>9} {:>10} {:>10} {:>10} {:>10}",
        "", "size", "least", "median", "most", "api CPU"
    );
    let page = measure(&api, "page", &format!("{SITE}{route}"), "<li class=\"leaf").await;
    measure(&api, "JSON", &format!("{SITE}/api{route}"), "\"flow_id\"").await;
    page
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    net::isolate();
    let postgres = Postgres::start();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let median = runtime.block_on(run(&postgres));
    ExitCode::from(u8::from(median >= TARGET_MS))
}
