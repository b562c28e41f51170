//! What the probes cost a process that is in their scope and belongs to no job.

use std::fs;

use runprint_sensor_tests::eventually;

use super::overhead::per_hook;
use crate::{
    host::Host,
    report::{Report, Target, median},
    sensors::Sensor,
    workloads::{BULK, FORK, SAME, SYSCALLS, UDP},
};

/// Keeps a job open and asleep while `work` runs.
pub fn beside_a_job<T>(host: &Host, work: impl FnOnce() -> T) -> T {
    let job = host.begin_job("mkfifo $RIG/go; read word <$RIG/go; rm $RIG/go");
    eventually("the job to be announced", || {
        let identified = host.profiles_so_far().iter().any(|job| job.run.is_some());
        (identified && host.path("go").exists()).then_some(())
    });
    let outcome = work();
    fs::write(host.path("go"), "go\n").expect("wake the job");
    job.succeed();
    host.next_profile();
    host.take_envelopes();
    outcome
}

pub fn measure(host: &Host, report: &mut Report) {
    report.row("outside", "processes outside any job, while a job is open");
    let works =
        [FORK, SAME, BULK, UDP].map(|work| work.script(host, host.plan.size(work.size / 10)));
    let work = || host.run_in(&host.jobs, &works.join("\n"));
    let calls = host.plan.size(SYSCALLS.size);
    let call_nanoseconds = || {
        let before = crate::accounting::cpu_seconds(&host.jobs);
        host.run_in(&host.jobs, &SYSCALLS.script(host, calls));
        (crate::accounting::cpu_seconds(&host.jobs) - before) * 1e9 / f64::from(calls)
    };

    let has_floor = host.measured.contains(&Sensor::EmptyHooks);
    let (mut bare, mut ours, mut empty) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..host.plan.rounds_or(5) {
        bare.push(call_nanoseconds());
        let agent = Sensor::Runprint.start(host);
        ours.push(beside_a_job(host, || {
            (agent.cost_of(work).1, call_nanoseconds())
        }));
        drop(agent);
        if has_floor {
            let hooks = Sensor::EmptyHooks.start(host);
            empty.push((hooks.cost_of(work).1, call_nanoseconds()));
        }
    }

    let usual = median(&bare);
    report.add("no sensor: a system call that does nothing", "ns", bare);
    for (name, runs, target) in [
        ("Runprint", ours, Some(Target::AtMost(200.0))),
        ("empty hooks", empty, None),
    ] {
        if runs.is_empty() {
            continue;
        }
        let added = runs.iter().map(|(_, call)| call - usual);
        report.judge(
            &format!("{name}: added to every system call"),
            "ns",
            added,
            target,
        );
        for (hook, (counts, times)) in per_hook(runs.iter().map(|(cost, _)| cost)) {
            // The others ran once or twice, from cold, to move a shell into the cgroup.
            if median(&counts) >= 10.0 {
                report.judge(&format!("{name}: {hook}"), "ns", times, target);
            }
        }
    }
}
