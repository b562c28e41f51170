//! The profiles of a made-up fleet. No address here is ever connected to.

use std::time::SystemTime;

use runprint_model::{
    ProfileId, Timestamp,
    v1::{
        Association, Capture, InstallScript, Lineage, Lookup, NameSource, Package, Profile,
        Recorder, RemoteName, Run, Scope, Sensor, Step, UsedAction,
    },
};

/// Every job reaches it.
pub const COMMON_HOST: &str = "registry.example.org";
pub const COMMON_PACKAGE: &str = "bundler-native";
/// Every job installs it, and it has no script. One repository in 50 has its second version.
pub const QUIET_PACKAGE: &str = "library-0";
pub const COMMON_ACTION: &str = "tools/action-0";
const PACKAGES: u32 = 300;
pub const JOBS_PER_REPOSITORY: u32 = 10;
/// The runs of one job reach its hosts at this many sets of addresses.
pub const VARIANTS: u32 = 2;
pub const DAY: i64 = 86_400;

const PROGRAMS: &str = "bash dash node npm git git-remote-https tar gzip sed grep cat mkdir rm \
    uname env make cc1 gcc ld python3 curl find xargs cp";

pub fn now() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    elapsed.as_secs().cast_signed()
}

pub fn time(seconds: i64) -> Timestamp {
    Timestamp { seconds, nanos: 0 }
}

pub fn repository(number: u32) -> String {
    format!("team-{}/service-{number}", number % 10)
}

fn lineage(chain: &str, step: u32, package: Option<&str>) -> Lineage {
    let names = ["systemd", "Runner.Listener", "Runner.Worker"].into_iter();
    Lineage {
        pid: 4000 + step,
        ancestry: names.chain(chain.split(' ')).map(str::to_owned).collect(),
        attributed: 2,
        recorded: true,
        step,
        package: package.map(|name| Package {
            ecosystem: "npm".into(),
            name: name.into(),
            version: "2.4.1".into(),
        }),
        script: None,
    }
}

fn run(kind: u32, serial: u32) -> Run {
    let (number, job) = (kind / JOBS_PER_REPOSITORY, kind % JOBS_PER_REPOSITORY);
    let commit = format!("{serial:08x}").repeat(5);
    Run {
        server_url: "https://github.test".into(),
        repository_id: (1000 + number).into(),
        repository: repository(number),
        run_id: (1 + serial).into(),
        run_attempt: 1,
        github_job_id: (1 + serial).into(),
        workflow: format!("Workflow {}", job / 4),
        workflow_path: format!(".github/workflows/workflow-{}.yml", job / 4),
        job: format!("job-{job}"),
        job_name: format!("Job {job}"),
        event: "pull_request".into(),
        git_ref: "refs/pull/41/merge".into(),
        checkout_sha: commit.clone(),
        commit_sha: commit,
        pull_request: 41,
        head_ref: "bump-dependencies".into(),
        base_ref: "main".into(),
        runner_name: "runner-17".into(),
        matrix: Vec::new(),
    }
}

pub fn commit(is_rare: bool) -> String {
    if is_rare { "b" } else { "a" }.repeat(40)
}

fn actions(is_rare: bool) -> Vec<UsedAction> {
    let action = |number| UsedAction {
        package: Some(Package {
            ecosystem: "action".into(),
            name: format!("tools/action-{number}"),
            version: "v4".into(),
        }),
        commit_sha: commit(is_rare && number == 0),
    };
    (0..4).map(action).collect()
}

fn packages(repository: u32) -> Vec<Package> {
    let package = |number: u32| Package {
        ecosystem: "npm".into(),
        name: format!("library-{}", number * (1 + repository % 7)),
        version: format!("1.{}.0", u8::from((repository + number).is_multiple_of(50))),
    };
    (0..PACKAGES).map(package).collect()
}

/// A run of the job `kind`, in which an install script may also reach a `rare` host.
pub fn profile(kind: u32, serial: u32, ended: i64, rare: Option<&str>) -> Profile {
    let own = format!("cache.service-{}.corp.test", kind / JOBS_PER_REPOSITORY);
    let vendor = format!("api.vendor-{}.test", kind % 997);
    let script = "bash npm dash node";
    let mut contacts = vec![
        (COMMON_HOST, "bash npm", None),
        (COMMON_HOST, script, Some(COMMON_PACKAGE)),
        ("git.example.org", "node git git-remote-https", None),
        ("results.example.org", "node", None),
        (&own, "bash make curl", None),
        (&vendor, "bash python3", None),
    ];
    contacts.extend(rare.map(|host| (host, script, Some("left-pad"))));
    let associations = (1..)
        .zip(contacts)
        .map(|(n, (host, chain, package))| Association {
            flow_id: n,
            lineage: Some(lineage(chain, n, package)),
            remote_address: match n {
                ..=4 => format!("198.18.{n}.{}", serial % 200),
                5 | 6 => format!("198.19.{}.{}", kind % 251, serial % 200),
                _ => format!("203.0.113.{}", serial % 250),
            },
            protocol: "TCP".into(),
            remote_ports: vec![443],
            remote_names: vec![RemoteName {
                name: host.into(),
                source: NameSource::ProcessLookup.into(),
            }],
            scope: Scope::Workload.into(),
            first_contact_at: Some(time(ended - 100)),
            ..Association::default()
        });
    let step = |id: u32| Step {
        id,
        number: id,
        name: format!("Step {id} of the build"),
        started_at: Some(time(ended - 200)),
        ended_at: Some(time(ended)),
        programs: (PROGRAMS.split(' ').skip(id as usize * 2).take(10))
            .map(str::to_owned)
            .collect(),
        ..Step::default()
    };
    let agent = "runner-17".parse().unwrap();
    Profile {
        id: ProfileId::derive(&agent, u128::from(serial).to_be_bytes().into()).to_string(),
        run: Some(run(kind, serial)),
        recorder: Some(Recorder {
            agent: "runner-17".into(),
            ..Recorder::default()
        }),
        started_at: Some(time(ended - 200)),
        ended_at: Some(time(ended)),
        capture: Some(Capture {
            complete: serial % 50 != 49,
            sensors: [
                Sensor::Processes,
                Sensor::Connections,
                Sensor::Lookups,
                Sensor::Inventory,
            ]
            .map(Into::into)
            .into(),
            ..Capture::default()
        }),
        steps: (1..=8).map(step).collect(),
        associations: associations.collect(),
        actions: actions(rare.is_some()),
        packages: packages(kind / JOBS_PER_REPOSITORY),
        lookups: vec![Lookup {
            name: "telemetry.example.org".into(),
            lineage: Some(lineage("bash npm", 1, None)),
            ..Lookup::default()
        }],
        install_scripts: vec![InstallScript {
            lineage: Some(lineage("bash npm dash", 2, Some(COMMON_PACKAGE))),
            script: "postinstall".into(),
        }],
        ..Profile::default()
    }
}
