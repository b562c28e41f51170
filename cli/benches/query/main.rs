//! Times the Query service over gRPC on a PostgreSQL full of profiles: `make bench-query`.
//!
//! `RUNPRINT_TEST_PROFILES` sets how many. `RUNPRINT_TEST_DATABASE` names a scratch database
//! to use in place of a server of its own; it is filled only if it is empty.

mod fill;
mod fleet;

use std::{
    env, fs,
    process::Command,
    time::{Duration, Instant},
};

use fill::{psql, rare_host};
use fleet::{COMMON_ACTION, COMMON_HOST, COMMON_PACKAGE, DAY, QUIET_PACKAGE};
use nix::sys::signal::Signal;
use runprint_model::v1::{
    Criteria, GetProfileRequest, ListProfilesRequest, ProfileFilter, SearchRequest,
    query_service_client::QueryServiceClient,
};
use runprint_net::client::Bearer;
use runprint_rig::{
    ServerSetup, net,
    postgres::Postgres,
    tools::{Daemon, free_ports},
};
use runprint_store::Store;
use tonic::{service::interceptor::InterceptedService, transport::Channel};

type Client = QueryServiceClient<InterceptedService<Channel, Bearer>>;

const GET_TARGET_MS: u32 = 10;
const SEARCH_TARGET_MS: u32 = 100;
const WARM_UP: u32 = 10;

fn main() {
    // `cargo test --all-targets` runs it too, without this flag.
    if !env::args().any(|flag| flag == "--bench") {
        return;
    }
    let profiles = env::var("RUNPRINT_TEST_PROFILES")
        .ok()
        .filter(|text| !text.is_empty());
    let profiles = profiles.map_or(1_000_000, |text| {
        text.parse().expect("PROFILES is a number")
    });
    assert!(profiles >= 10_000, "PROFILES must be at least 10000");
    let (url, _server) = if let Ok(url) = env::var("RUNPRINT_TEST_DATABASE") {
        (url, None)
    } else {
        let server = start_postgres();
        (server.url(), Some(server))
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build().unwrap();
    runtime.block_on(run(&url, profiles));
}

fn start_postgres() -> Postgres {
    net::isolate();
    let mut server = Postgres::start_with(ServerSetup {
        as_in_production: true,
        ..ServerSetup::default()
    });
    let settings = "ALTER SYSTEM SET shared_buffers = '2GB'; ALTER SYSTEM SET max_wal_size = '8GB'";
    psql(&server.url(), settings);
    server.kill();
    server.restart();
    server
}

fn runprint(url: &str, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_runprint"));
    command
        .env_clear()
        .args(line.split(' '))
        .args(["--database", url]);
    command
}

fn load_average() -> String {
    let text = fs::read_to_string("/proc/loadavg").unwrap();
    text.split(' ').next().unwrap().to_owned()
}

fn print_row(name: &str, mut times: Vec<Duration>, target_ms: Option<u32>) {
    times.sort();
    let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3;
    let verdict = match target_ms {
        Some(target) if at(99) < target.into() => format!("under {target} ms"),
        Some(target) => format!("MISSES {target} ms"),
        None => String::new(),
    };
    let load = load_average();
    println!(
        "{name:44} {:8.1} {:8.1} {load:>6}  {verdict}",
        at(50),
        at(99)
    );
}

async fn measure(name: &str, samples: u32, target_ms: Option<u32>, mut call: impl AsyncFnMut(u32)) {
    let mut times = Vec::new();
    for number in 0..WARM_UP + samples {
        let started = Instant::now();
        call(number).await;
        times.push(started.elapsed());
    }
    print_row(name, times.split_off(WARM_UP as usize), target_ms);
}

async fn run(url: &str, profiles: u32) {
    let store = Store::open(&url.parse().unwrap()).await.unwrap();
    let mut sealing = Vec::new();
    if psql(url, "SELECT count(*) FROM (SELECT FROM jobs LIMIT 1) j") == "0" {
        let started = Instant::now();
        sealing = fill::fill(url, &store, profiles).await;
        eprintln!("filled in {} s", started.elapsed().as_secs());
    }
    let facts =
        "SELECT format('%s profiles in %s repositories; about %s sightings of %s trails; %s',
        (SELECT count(*) FROM listings), (SELECT count(DISTINCT repository_id) FROM job_counts),
        (SELECT reltuples::bigint FROM pg_class WHERE relname = 'sightings'),
        (SELECT count(*) FROM trails), pg_size_pretty(pg_database_size(current_database())))";
    let facts = psql(url, facts);
    let stored = facts.split(' ').next().unwrap().parse().unwrap();
    let build = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    let samples = (profiles / 2500).clamp(100, 400);
    println!(
        "{facts}\nA {build} build; one client; {samples} calls a search, 5 times that to get, a quarter to list."
    );
    println!("{:44} {:>8} {:>8} {:>6}", "", "p50 ms", "p99 ms", "load");
    if !sealing.is_empty() {
        print_row("seal a profile, with its commit", sealing, None);
    }

    let line = "token create bench --role reader --repository team-3/*,team-1/* --rotate";
    let token = String::from_utf8(runprint(url, line).output().unwrap().stdout).unwrap();
    let ([port], folder) = (free_ports(), tempfile::tempdir().unwrap());
    let mut api = runprint(
        url,
        &format!("api --web-listen 127.0.0.1:0 --api-listen 127.0.0.1:{port}"),
    );
    let mut api = Daemon::spawn(&mut api, &folder.path().join("log"), Signal::SIGKILL);
    api.wait_for_output(" ready");
    let channel = Channel::from_shared(format!("http://127.0.0.1:{port}")).unwrap();
    let channel = channel.connect().await.unwrap();
    let operator = runprint_rig::tools::local_token(port);
    let client =
        |token| QueryServiceClient::with_interceptor(channel.clone(), Bearer::new(token).unwrap());

    let ids = format!(
        "SELECT id FROM profiles ORDER BY random() LIMIT {}",
        WARM_UP + 5 * samples
    );
    let ids = psql(url, &ids);
    let (ids, mut anybody): (Vec<_>, _) = (ids.lines().collect(), client(operator.as_deref()));
    measure(
        "get a profile",
        5 * samples,
        Some(GET_TARGET_MS),
        async |number| {
            let id = ids[number as usize].to_owned();
            let found = anybody.get_profile(GetProfileRequest { id }).await.unwrap();
            assert_eq!(found.into_inner().profile.unwrap().id, ids[number as usize]);
        },
    )
    .await;
    searches(
        &mut anybody,
        &mut client(Some(token.trim())),
        samples,
        stored,
    )
    .await;
    advisories(&mut anybody, samples).await;
    lists(&mut anybody, samples).await;
}

fn destination(destination: String) -> Criteria {
    Criteria {
        destination,
        ..Criteria::default()
    }
}

async fn searches(anybody: &mut Client, scoped: &mut Client, samples: u32, stored: u64) {
    type Case = (&'static str, fn(u32) -> String, usize);
    // Each with how many sightings its first page must have.
    let cases: [Case; 8] = [
        ("an absent host", |n| format!("absent-{n}.test"), 0),
        ("a rare host", rare_host, 1),
        (
            "the host that every job reaches",
            |_| COMMON_HOST.into(),
            50,
        ),
        ("a rare suffix", |n| rare_host(n).replace("collect", "*"), 1),
        (
            "a suffix that every job reaches",
            |_| "*.example.org".into(),
            50,
        ),
        ("an absent CIDR", |n| format!("10.{}.0.0/16", n % 256), 0),
        ("a rare CIDR", |_| "203.0.113.0/24".into(), 50),
        (
            "a CIDR that every job reaches",
            |_| "198.18.0.0/15".into(),
            50,
        ),
    ];
    for (name, text, expected) in cases {
        measure(
            &format!("search {name}"),
            samples,
            Some(SEARCH_TARGET_MS),
            async |number| {
                let asked = SearchRequest {
                    criteria: Some(destination(text(number))),
                    ..SearchRequest::default()
                };
                let found = anybody.search(asked).await.unwrap().into_inner();
                assert_eq!(found.sightings.len(), expected, "{name}");
                assert_eq!(found.coverage.unwrap().searched_jobs, stored);
            },
        )
        .await;
    }

    let common = SearchRequest {
        criteria: Some(destination(COMMON_HOST.into())),
        ..SearchRequest::default()
    };
    let within = |days: i64| SearchRequest {
        since: Some(fleet::time(fleet::now() - days * DAY)),
        ..common.clone()
    };
    let of_package = SearchRequest {
        criteria: Some(Criteria {
            package: COMMON_PACKAGE.into(),
            ..Criteria::default()
        }),
        ..SearchRequest::default()
    };
    for (name, is_scoped, asked) in [
        ("search the common host, last 30 days", false, within(30)),
        ("search the common host, last day", false, within(1)),
        (
            "search the common host, with a scoped token",
            true,
            common.clone(),
        ),
        ("search the package that every job runs", false, of_package),
    ] {
        let client = if is_scoped {
            &mut *scoped
        } else {
            &mut *anybody
        };
        measure(name, samples, Some(SEARCH_TARGET_MS), async |_| {
            let found = client.search(asked.clone()).await.unwrap().into_inner();
            assert!(!found.sightings.is_empty(), "{name}");
        })
        .await;
    }
}

async fn advisories(client: &mut Client, samples: u32) {
    let action = |is_rare| Criteria {
        action: format!("{COMMON_ACTION}@{}", fleet::commit(is_rare)),
        ..Criteria::default()
    };
    let package = |versions| Criteria {
        package: format!("{QUIET_PACKAGE}@{versions}"),
        ..Criteria::default()
    };
    let hosts = Criteria {
        destinations: (0..100).map(rare_host).collect(),
        ..Criteria::default()
    };
    let this_week = Criteria {
        first_seen_since: Some(fleet::time(fleet::now() - 7 * DAY)),
        ..Criteria::default()
    };
    for (name, criteria, repository) in [
        ("an action at a rare commit", action(true), ""),
        ("an action at every job's commit", action(false), ""),
        ("a package at a rare version", package("1.1.0"), ""),
        ("a range that every job installs", package("<2"), ""),
        ("that range in team-1/*", package("<2"), "team-1/*"),
        ("a list of 100 hosts", hosts, ""),
        ("what was first seen this week", this_week, ""),
    ] {
        let asked = SearchRequest {
            criteria: Some(criteria),
            repository: repository.to_owned(),
            ..SearchRequest::default()
        };
        measure(
            &format!("search {name}"),
            samples,
            Some(SEARCH_TARGET_MS),
            async |_| {
                let found = client.search(asked.clone()).await.unwrap().into_inner();
                assert!(!found.sightings.is_empty(), "{name}");
            },
        )
        .await;
    }
}

async fn lists(client: &mut Client, samples: u32) {
    let reaching = |host: &str| ProfileFilter {
        criteria: Some(destination(host.to_owned())),
        ..ProfileFilter::default()
    };
    let having_rare_version = ProfileFilter {
        criteria: Some(Criteria {
            package: format!("{QUIET_PACKAGE}@1.1.0"),
            ..Criteria::default()
        }),
        ..ProfileFilter::default()
    };
    let of_repository = ProfileFilter {
        repository: fleet::repository(1),
        ..ProfileFilter::default()
    };
    for (name, filter, expected) in [
        ("list a repository's jobs", of_repository, 50),
        (
            "list the jobs that had a rare version",
            having_rare_version,
            50,
        ),
        (
            "list the jobs that reach a rare host",
            reaching(&rare_host(3)),
            1,
        ),
        (
            "list the jobs that reach the common host",
            reaching(COMMON_HOST),
            50,
        ),
    ] {
        measure(name, samples / 4, None, async |_| {
            let asked = ListProfilesRequest {
                filter: Some(filter.clone()),
                ..ListProfilesRequest::default()
            };
            let found = client.list_profiles(asked).await.unwrap().into_inner();
            assert_eq!(found.profiles.len(), expected, "{name}");
        })
        .await;
    }
}
