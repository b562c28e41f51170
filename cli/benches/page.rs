//! The time to fetch and to open a public report with 10,000 associations: `make bench-pages`.
//!
//! Each has a host and a process of its own, the report is compared with a baseline as large,
//! and masks apply. The store is PostgreSQL, and the client is on loopback.

use std::{
    fs,
    io::read_to_string,
    process::{Command, ExitCode},
    time::Instant,
};

use flate2::read::GzDecoder;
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
    browser::Browser,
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
const TARGET_KB: usize = 300;
const TARGET_MS: f64 = 1000.0;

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

fn print_row(name: &str, mut times: Vec<f64>, more: &str) -> f64 {
    times.sort_by(f64::total_cmp);
    let (least, median, most) = (times[0], times[times.len() / 2], times[times.len() - 1]);
    println!("{name:<32} {median:>5.0} ms [{least:.0} to {most:.0}] {more}");
    median
}

/// Prints a row, and returns the kilobytes on the wire.
async fn fetch(api: &Daemon, name: &str, url: &str, expected: &str) -> usize {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let (mut times, mut sizes) = (Vec::new(), (0, 0));
    let before = cpu_ms(api);
    for _ in 0..SAMPLES {
        let (started, request) = (
            Instant::now(),
            client.get(url).header("accept-encoding", "gzip"),
        );
        let packed = request.send().await.unwrap().bytes().await.unwrap();
        times.push(started.elapsed().as_secs_f64() * 1000.0);
        let body = read_to_string(GzDecoder::new(&packed[..])).unwrap();
        let found = body.matches(expected).count();
        assert!(found >= ASSOCIATIONS as usize, "{name} has {found} rows");
        sizes = (packed.len() / 1000, body.len() / 1000);
    }
    let ((wire, plain), cpu) = (sizes, (cpu_ms(api) - before) / SAMPLES);
    let more = format!("{wire} kB on the wire, {plain} kB expanded, {cpu} ms of the api's CPU");
    print_row(name, times, &more);
    wire
}

/// Prints rows, and returns the milliseconds from the request until the page has loaded and been
/// drawn. Its filter works from then on.
fn open(url: &str) -> f64 {
    const DRAWN: &str = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))";
    const PAINTED: &str = "performance.getEntriesByName('first-contentful-paint')[0].startTime";
    let (browser, mut times) = (Browser::start(), [const { Vec::new() }; 3]);
    let tab = browser.tab();
    let number = |expression| tab.eval(expression).as_f64().unwrap();
    let source = format!("window.drawn = new Promise(done => onload = () => done({DRAWN}))");
    tab.call(
        "Page.addScriptToEvaluateOnNewDocument",
        &serde_json::json!({ "source": source }),
    );
    for _ in 0..SAMPLES / 2 {
        tab.goto("about:blank");
        tab.goto(url);
        times[1].push(number("window.drawn"));
        times[0].push(number(PAINTED));
        tab.press("/");
        let typed = number("performance.now()");
        tab.type_text("host-4321.");
        times[2].push(number(DRAWN) - typed);
        assert!(tab.text("#shown").starts_with("1 of "));
    }
    let [painted, loaded, filtered] = times;
    print_row("Chromium: first drawn", painted, "");
    let loaded = print_row("Chromium: whole and usable", loaded, "");
    print_row("Chromium: the first filter", filtered, "");
    loaded
}

/// Whether the targets are met.
async fn run(postgres: &Postgres) -> bool {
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
        "{ASSOCIATIONS} associations; the page's targets are {TARGET_KB} kB and {TARGET_MS} ms"
    );
    let page = format!("{SITE}{route}");
    let size = fetch(&api, "The page", &page, "<li class=\"leaf").await;
    fetch(
        &api,
        "Its JSON",
        &format!("{SITE}/api{route}"),
        "\"flow_id\"",
    )
    .await;
    open(&page) < TARGET_MS && size < TARGET_KB
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    net::isolate();
    let postgres = Postgres::start();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    ExitCode::from(u8::from(!runtime.block_on(run(&postgres))))
}
