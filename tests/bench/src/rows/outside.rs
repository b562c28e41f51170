//! What the probes cost a process that is in their scope and belongs to no job.

use std::{fs, thread, time::Duration};

use runprint_sensor_tests::eventually;

use super::overhead::per_hook;
use crate::{
    host::Host,
    report::{Report, Target, median},
    sensors::Sensor,
    workloads::{BULK, FORK, SAME, SYSCALLS, UDP},
};

const UNTIL_REST: Duration = Duration::from_secs(62);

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

    let mut bare = Vec::new();
    let mut watched: Vec<_> = host.measured.iter().map(|_| Vec::new()).collect();
    for _ in 0..host.plan.rounds_or(5) {
        for (sensor, runs) in host.measured.iter().zip(&mut watched) {
            // Right before, since the machine's speed drifts.
            let usual = *bare.push_mut(call_nanoseconds());
            let running = sensor.start(host);
            let run = || (call_nanoseconds() - usual, running.cost_of(work).1);
            runs.push(match sensor {
                Sensor::Runprint => beside_a_job(host, run),
                _ => run(),
            });
        }
    }

    report.add("no sensor: a system call that does nothing", "ns", bare);
    for (sensor, runs) in host.measured.iter().zip(watched) {
        let name = sensor.name();
        let target = (*sensor == Sensor::Runprint).then_some(Target::AtMost(200.0));
        let added = runs.iter().map(|(added, _)| *added);
        report.judge(
            &format!("{name}: added to every system call"),
            "ns",
            added,
            target,
        );
        for (hook, (counts, times)) in per_hook(runs.iter().map(|(_, cost)| cost)) {
            // The others ran once or twice, from cold, to move a shell into the cgroup.
            if median(&counts) >= 10.0 && !matches!(sensor, Sensor::Other { .. }) {
                report.judge(&format!("{name}: {hook}"), "ns", times, target);
            }
        }
    }

    let agent = Sensor::Runprint.start(host);
    thread::sleep(UNTIL_REST);
    let (_, cost) = agent.cost_of(call_nanoseconds);
    let runs = cost.hooks.get("on_syscall").map_or(0, |runs| runs.count);
    let name = "with no job for a minute: system calls that ran a probe";
    report.judge(name, "", [runs as f64], Target::AtMost(0.0));
}
