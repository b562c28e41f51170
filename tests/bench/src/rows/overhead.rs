//! What each sensor adds to one workload.

use std::{collections::BTreeMap, thread, time::Duration};

use crate::{
    host::{AgentRun, Host, Timing},
    report::{Report, Target, median},
    sensors::{Cost, Sensor},
    workloads::Workload,
};

/// Another sensor gets this long to finish with a job's events.
const SETTLING: Duration = Duration::from_millis(100);

struct Watched {
    wall_seconds: f64,
    cost: Cost,
    megabytes: f64,
    start_seconds: f64,
    agent: Vec<AgentRun>,
}

fn watch(
    host: &Host,
    sensor: &Sensor,
    workload: &Workload,
    size: u32,
    times_apart: bool,
) -> Watched {
    let running = sensor.start(host);
    let mut agent = Vec::new();
    let mut run = || {
        let timing = host.run_job(workload, size);
        match sensor {
            Sensor::Runprint => agent.push(host.audit(&running, workload, size)),
            Sensor::Other { .. } => thread::sleep(SETTLING),
            Sensor::EmptyHooks => {}
        }
        timing
    };
    let (accounted, cost) = running.cost_of(&mut run);
    Watched {
        wall_seconds: if times_apart { run() } else { accounted }.wall_seconds,
        cost,
        megabytes: running.megabytes(),
        start_seconds: running.start_seconds,
        agent,
    }
}

pub fn measure(host: &Host, workload: &Workload, report: &mut Report) {
    let size = host.plan.size(workload.size);
    if workload.is_real() {
        report.row(workload.id, workload.title);
    } else {
        report.row(workload.id, &format!("{size} {}", workload.title));
    }
    workload.prepare(host);
    // To fill the page cache.
    host.run_job(workload, size.div_ceil(10));

    let is_dense = workload.is_dense();
    let sensors = &host.measured;
    let (mut bare, mut control) = (Vec::<Timing>::new(), Vec::new());
    let mut watched: Vec<Vec<Watched>> = sensors.iter().map(|_| Vec::new()).collect();
    let turns = sensors.len() + 2;
    for round in 0..host.plan.rounds_or(if is_dense { 5 } else { 3 }) {
        // Each round starts one further on, so that no variant always follows the same.
        for turn in (0..turns).map(|turn| (turn + round) % turns) {
            match sensors.get(turn) {
                Some(sensor) => watched[turn].push(watch(host, sensor, workload, size, is_dense)),
                None if turn == sensors.len() => bare.push(host.run_job(workload, size)),
                None => control.push(host.run_job(workload, size).wall_seconds),
            }
        }
    }

    let cpu: Vec<_> = bare.iter().map(|timing| timing.cpu_seconds).collect();
    let wall: Vec<_> = bare.iter().map(|timing| timing.wall_seconds).collect();
    let (job_cpu, job_wall) = (median(&cpu), median(&wall));
    let percent = |seconds: f64| seconds / job_cpu * 100.0;
    report.add("no sensor: CPU", "s", cpu);
    report.add("no sensor: wall time", "s", wall);
    report.add(
        "no sensor again: wall time",
        "times",
        control.iter().map(|wall| wall / job_wall),
    );
    for (sensor, runs) in sensors.iter().zip(&watched) {
        let (name, is_ours) = (sensor.name(), *sensor == Sensor::Runprint);
        let target = is_ours.then_some(Target::AtMost(workload.allowed_share * 100.0));
        let shares = runs.iter().map(|run| percent(run.cost.seconds()));
        report.judge(
            &format!("{name}: accounted CPU"),
            "% of job",
            shares,
            target,
        );
        if is_ours {
            let in_probes = runs.iter().map(|run| percent(run.cost.bpf_seconds()));
            report.add("Runprint: of that, in the probes", "% of job", in_probes);
        }
        let walls = runs.iter().map(|run| run.wall_seconds / job_wall);
        report.add(&format!("{name}: wall time"), "times", walls);
        if *sensor != Sensor::EmptyHooks {
            report.add(
                &format!("{name}: memory"),
                "MB",
                runs.iter().map(|run| run.megabytes),
            );
            report.add(
                &format!("{name}: start"),
                "ms",
                runs.iter().map(|run| run.start_seconds * 1e3),
            );
        }
        if is_ours {
            report_record("Runprint", runs, report);
        }
        if host.plan.hooks {
            for (hook, (counts, times)) in per_hook(runs.iter().map(|run| &run.cost)) {
                let count = median(&counts);
                report.add(&format!("{name}: {hook}, {count:.0} runs"), "ns", times);
            }
        }
    }

    if !workload.is_real() && !host.plan.no_tenfold {
        let usual: Vec<_> = watched[0].iter().map(|run| run.cost.seconds()).collect();
        let run = watch(host, &Sensor::Runprint, workload, size * 10, false);
        report.add(
            "tenfold: accounted CPU",
            "times",
            [run.cost.seconds() / median(&usual)],
        );
        report.add("tenfold: memory", "MB", [run.megabytes]);
        report_record("tenfold", &[run], report);
    }
}

fn report_record(name: &str, runs: &[Watched], report: &mut Report) {
    let records = || runs.iter().flat_map(|run| &run.agent);
    report.add(
        &format!("{name}: events sent"),
        "",
        records().map(|run| run.events as f64),
    );
    let lost: u64 = records().map(|run| run.lost).sum();
    report.judge(
        &format!("{name}: events lost"),
        "",
        [lost as f64],
        Target::AtMost(0.0),
    );
}

/// Each hook's number of runs and nanoseconds a run, in each of the costs.
pub fn per_hook<'a>(
    costs: impl Iterator<Item = &'a Cost>,
) -> BTreeMap<&'a str, (Vec<f64>, Vec<f64>)> {
    let mut hooks = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for (name, runs) in costs.flat_map(|cost| &cost.hooks) {
        let (counts, times) = hooks.entry(name.as_str()).or_default();
        counts.push(runs.count as f64);
        times.push(runs.seconds * 1e9 / runs.count as f64);
    }
    hooks
}
