//! Starts and stops what is measured.

use std::{
    collections::BTreeSet,
    fs::File,
    os::unix::fs::MetadataExt,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use aya::{
    Btf, Ebpf,
    programs::{CgroupAttachMode, CgroupSkbAttachType, Program},
};
use aya_obj::btf::BtfKind;
use nix::sys::signal::Signal;
use runprint_rig::tools::Daemon;
use tempfile::TempDir;

use crate::{
    accounting::{self, Hooks, Runs},
    host::Host,
};

const STARTING: &str = "starting the sensor";
const START_DEADLINE: Duration = Duration::from_mins(5);
const AGENT: &str = "runprint-agent run --name bench --ingest http://127.0.0.1:7410 \
    --scope \"$BENCH_CGROUP\" --state-dir \"$BENCH_STATE\" --pin-dir \"$RIG/pins\"";

#[derive(Clone, PartialEq, Eq)]
pub enum Sensor {
    Runprint,
    EmptyHooks,
    Other {
        name: String,
        ready: String,
        command: String,
    },
}

impl Sensor {
    pub fn bpftrace() -> Self {
        // Its table of contacts has room for the largest row.
        let command = "env BPFTRACE_MAP_KEYS_MAX=65536 BPFTRACE_MAX_MAP_KEYS=65536 \
            bpftrace peer.bt $BENCH_CGROUP_ID";
        Self::watching("bpftrace", command)
    }

    /// Other ways to hear of system calls, each doing nothing with what it hears.
    pub fn other_hooks() -> [Self; 2] {
        [
            Self::watching(
                "per-call tracepoints",
                "bpftrace per_call.bt $BENCH_CGROUP_ID",
            ),
            // The rig's folder is a file system of its own.
            Self::watching("fanotify", "fanotify \"$RIG\""),
        ]
    }

    fn watching(name: &str, command: &str) -> Self {
        Self::Other {
            name: name.to_owned(),
            ready: "watching".to_owned(),
            command: command.to_owned(),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Runprint => "Runprint",
            Self::EmptyHooks => "empty hooks",
            Self::Other { name, .. } => name,
        }
    }

    pub fn start<'a>(&self, host: &'a Host) -> Running<'a> {
        // On a disk, where the rig's own folder is in memory.
        let state = tempfile::tempdir().expect("make a folder");
        let (mut daemon, mut object, mut start_seconds) = (None, None, 0.0);
        let mut launch = |command, ready| {
            let (started, seconds) = spawn(host, &state, command, ready);
            (daemon, start_seconds) = (Some(started), seconds);
            accounting::members(&host.sensors)
        };
        let holders = match self {
            Self::Runprint => launch(AGENT, "recording"),
            Self::Other { ready, command, .. } => launch(command, ready),
            Self::EmptyHooks => {
                object = Some(attach_empty_hooks(host).expect("attach the empty hooks"));
                vec![std::process::id()]
            }
        };
        let pids = accounting::members(&host.sensors);
        pids.into_iter().for_each(accounting::reset_peak);
        Running {
            host,
            programs: accounting::programs(&holders),
            start_seconds,
            daemon,
            _object: object,
            state,
        }
    }
}

/// The most memory that the agent has at one time while it starts. Its process's peak comes before
/// its maps exist, so the two are sampled together, which slows this start.
pub fn start_megabytes(host: &Host) -> f64 {
    let is_ready = AtomicBool::new(false);
    let sensors = &host.sensors;
    thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut most = 0.0_f64;
            while !is_ready.load(Ordering::Relaxed) {
                let pids = accounting::members(sensors);
                let own_peak = pids.iter().map(|pid| accounting::peak_resident_bytes(*pid));
                let own_peak = own_peak.sum::<u64>() as f64 / accounting::MEGABYTE;
                most = most.max(own_peak).max(accounting::megabytes(&pids));
            }
            most
        });
        let _agent = Sensor::Runprint.start(host);
        is_ready.store(true, Ordering::Relaxed);
        sampler.join().expect("sample")
    })
}

/// Also returns how long it took to be ready, which leaves out joining the cgroup.
fn spawn(host: &Host, state: &TempDir, command: &str, ready: &str) -> (Daemon, f64) {
    // Started in a shell's background, we inherit an ignored SIGINT, and so would the sensor.
    let script = format!("echo {STARTING}; exec env --default-signal=INT {command}");
    let mut shell = host.shell_in(&host.sensors, &script);
    let scope = host.jobs.path();
    shell
        .env("BENCH_STATE", state.path())
        .env("BENCH_CGROUP", scope);
    shell.env(
        "BENCH_CGROUP_ID",
        scope.metadata().expect("a cgroup").ino().to_string(),
    );
    let daemon = Daemon::spawn(&mut shell, &host.path("sensor.log"), Signal::SIGINT);
    let seen = |text| {
        let since = Instant::now();
        loop {
            let output = daemon.output();
            if output
                .replacen(STARTING, "", usize::from(text != STARTING))
                .contains(text)
            {
                return since.elapsed().as_secs_f64();
            }
            let is_alive = text == STARTING || !accounting::members(&host.sensors).is_empty();
            assert!(
                is_alive && since.elapsed() < START_DEADLINE,
                "`{command}` never printed {text:?}:\n{}",
                daemon.output()
            );
            thread::sleep(Duration::from_millis(1));
        }
    };
    seen(STARTING);
    let seconds = seen(ready);
    (daemon, seconds)
}

fn attach_empty_hooks(host: &Host) -> Result<Ebpf, Box<dyn std::error::Error>> {
    let (btf, scope) = (Btf::from_sys_fs()?, File::open(host.jobs.path())?);
    let mut object = Ebpf::load_file(host.path("empty_hooks.o"))?;
    let mode = CgroupAttachMode::Single;
    let is_recent =
        (btf.id_by_type_name_kind("btf_trace_sock_send_length", BtfKind::Typedef)).is_ok();
    let unused = ["sock_send_length", "net_dev_queue"][usize::from(is_recent)];
    for (name, program) in object.programs_mut().filter(|(name, _)| *name != unused) {
        match program {
            Program::BtfTracePoint(program) => {
                program.load(name, &btf)?;
                program.attach()?;
            }
            Program::CgroupSock(program) => {
                program.load()?;
                program.attach(&scope, mode)?;
            }
            Program::CgroupSockAddr(program) => {
                program.load()?;
                program.attach(&scope, mode)?;
            }
            Program::CgroupSkb(program) => {
                program.load()?;
                let direction = program.expected_attach_type();
                program.attach(
                    &scope,
                    direction.unwrap_or(CgroupSkbAttachType::Egress),
                    mode,
                )?;
            }
            _ => return Err(format!("{name} is of no known kind").into()),
        }
    }
    Ok(object)
}

/// A sensor that records. Dropping it stops it.
pub struct Running<'a> {
    host: &'a Host,
    programs: BTreeSet<u64>,
    pub start_seconds: f64,
    pub daemon: Option<Daemon>,
    _object: Option<Ebpf>,
    pub state: TempDir,
}

/// The CPU that a sensor used.
#[derive(Default)]
pub struct Cost {
    pub hooks: Hooks,
    pub process_seconds: f64,
}

impl Cost {
    pub fn bpf_seconds(&self) -> f64 {
        self.hooks.values().map(|runs| runs.seconds).sum()
    }

    pub fn seconds(&self) -> f64 {
        self.bpf_seconds() + self.process_seconds
    }
}

impl Running<'_> {
    /// BPF statistics are on while the work runs, which slows every hook a little.
    pub fn cost_of<T>(&self, work: impl FnOnce() -> T) -> (T, Cost) {
        let before = accounting::hooks(&self.programs);
        let used = accounting::cpu_seconds(&self.host.sensors);
        let statistics = accounting::count_bpf_time();
        let outcome = work();
        drop(statistics);
        let process_seconds = accounting::cpu_seconds(&self.host.sensors) - used;
        let mut hooks = accounting::hooks(&self.programs);
        for (name, runs) in &mut hooks {
            let Runs { count, seconds } = before.get(name).copied().unwrap_or_default();
            runs.count -= count;
            runs.seconds -= seconds;
        }
        hooks.retain(|_, runs| runs.count > 0);
        (
            outcome,
            Cost {
                hooks,
                process_seconds,
            },
        )
    }

    /// The peak since it became ready.
    pub fn megabytes(&self) -> f64 {
        accounting::peak_megabytes(&accounting::members(&self.host.sensors))
    }
}
