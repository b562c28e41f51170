//! The closed machine on which jobs run and sensors watch.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    fs,
    ops::Deref,
};

use prost::Message;
use runprint_model::{
    batch,
    v1::{Batch, Envelope, Event, event::Kind},
};
use runprint_rig::{Rig, cgroup::Cgroup, runner::Job};
use runprint_sensor_tests::{Bench, Imitation};

use crate::{
    Plan, accounting,
    sensors::{Running, Sensor},
    stack::Stack,
    workloads::Workload,
};

/// The mounts are in the rig's own namespace. bpftrace finds its tracepoints in tracefs.
const SETUP: &str = "
    cc -static -O2 -Wall -Wextra -Werror load.c -o bin/load
    cc -O2 -Wall -Wextra -Werror fanotify.c -o bin/fanotify
    clang -target bpfel -O2 -g -Wall -Wextra -Werror -c empty_hooks.c
    mkdir pins; mount -t bpf bpf pins
    [ -e /sys/kernel/tracing/events ] || mount -t tracefs tracefs /sys/kernel/tracing || :";

pub struct Host {
    pub plan: Plan,
    pub measured: Vec<Sensor>,
    /// The only cgroup that sensors watch.
    pub jobs: Cgroup,
    pub sensors: Cgroup,
    /// What the agent did in every run so far.
    pub agent_runs: RefCell<Vec<AgentRun>>,
    recordings: RefCell<BTreeMap<&'static str, Vec<Batch>>>,
    stack: OnceCell<Stack>,
    bench: Bench,
}

impl Deref for Host {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.bench
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
}

#[derive(Clone, Copy)]
pub struct AgentRun {
    pub start_seconds: f64,
    pub megabytes: f64,
    pub events: u64,
    pub wire_bytes: usize,
    /// Declared as lost, or missing from what the workload is known to do.
    pub lost: u64,
}

impl Host {
    pub fn start(plan: Plan, measured: Vec<Sensor>) -> Self {
        let bench = Bench::without_agent(Rig::start(), &[]);
        bench.write("load.c", include_str!("../programs/load.c"));
        bench.write("empty_hooks.c", include_str!("../programs/empty_hooks.c"));
        bench.write("peer.bt", include_str!("../programs/peer.bt"));
        bench.write("per_call.bt", include_str!("../programs/per_call.bt"));
        bench.write("fanotify.c", include_str!("../programs/fanotify.c"));
        let host = Self {
            plan,
            measured,
            jobs: bench.scope.child("jobs"),
            sensors: bench.scope.child("sensors"),
            agent_runs: RefCell::default(),
            recordings: RefCell::default(),
            stack: OnceCell::new(),
            bench,
        };
        host.run_in(&host.scope, SETUP);
        host
    }

    pub fn run_in(&self, cgroup: &Cgroup, script: &str) {
        let output = self.shell_in(cgroup, script).output().expect("run sh");
        assert!(output.status.success(), "{script}: {output:?}");
    }

    pub fn begin_job(&self, script: &str) -> Imitation {
        Imitation::start(self, &self.jobs, &Job::new(), &[("Work", script)])
    }

    /// The job keeps its own wall time, which so leaves out its runner's start.
    pub fn run_job(&self, workload: &Workload, size: u32) -> Timing {
        let script = workload.script(self, size);
        let script = format!("date +%s%N >$RIG/times\n{script}\ndate +%s%N >>$RIG/times");
        let before = accounting::cpu_seconds(&self.jobs);
        self.begin_job(&script).succeed();
        let cpu_seconds = accounting::cpu_seconds(&self.jobs) - before;
        let times = fs::read_to_string(self.path("times")).expect("read the job's times");
        let times: Vec<u64> = times.lines().flat_map(str::parse).collect();
        Timing {
            wall_seconds: (times[1] - times[0]) as f64 / 1e9,
            cpu_seconds,
        }
    }

    /// Waits for the last batch of the job that has just run, and checks its record.
    pub fn audit(&self, agent: &Running, workload: &Workload, size: u32) -> AgentRun {
        let capture = self.next_profile().capture.expect("a capture state");
        let envelopes = self.take_envelopes();
        let open = |envelope: &Envelope| batch::open(envelope).expect("a batch");
        let batches: Vec<_> = envelopes.iter().map(open).collect();
        let events = || batches.iter().flat_map(|batch| &batch.events);
        let count = |counts: fn(&Kind) -> u64| -> u64 {
            events()
                .filter_map(|event: &Event| event.kind.as_ref())
                .map(counts)
                .sum()
        };
        let declared = count(|kind| match kind {
            Kind::Gap(gap) => gap.count,
            _ => 0,
        });
        let execs = count(|kind| matches!(kind, Kind::Exec(_)).into());
        let expected = workload.expects(size);
        let run = AgentRun {
            start_seconds: agent.start_seconds,
            megabytes: agent.megabytes(),
            events: events().count() as u64,
            wire_bytes: envelopes.iter().map(Message::encoded_len).sum(),
            lost: declared
                + expected.execs.saturating_sub(execs)
                + expected.destinations.saturating_sub(capture.recorded)
                + (expected.attempts.max(capture.attempted))
                    .abs_diff(capture.recorded + capture.folded),
        };
        self.agent_runs.borrow_mut().push(run);
        if workload.is_real() {
            self.recordings.borrow_mut().insert(workload.id, batches);
        }
        run
    }

    /// The workload's batches as the agent made them, from an earlier row or else a new run.
    pub fn recording(&self, workload: &Workload) -> Vec<Batch> {
        if !self.recordings.borrow().contains_key(workload.id) {
            workload.prepare(self);
            let agent = Sensor::Runprint.start(self);
            self.run_job(workload, 1);
            self.audit(&agent, workload, 1);
        }
        self.recordings.borrow()[workload.id].clone()
    }

    /// Started on first use, after which no sensor is measured.
    pub fn stack(&self) -> &Stack {
        self.stack.get_or_init(|| Stack::start(self))
    }
}
