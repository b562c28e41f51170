//! The agent's footprint, and the size of what it sends.

use std::{fs, os::unix::fs::MetadataExt, thread, time::Duration};

use runprint_sensor_tests::eventually;

use super::outside::beside_a_job;
use crate::{
    host::{AgentRun, Host},
    report::{Report, Target, rank},
    sensors::{Sensor, start_megabytes},
    workloads::{BUILD, DISTINCT, NPM},
};

/// Long enough to hold one heartbeat.
const IDLE: Duration = Duration::from_secs(10);

pub fn measure(host: &Host, report: &mut Report) {
    report.row(
        "agent",
        "its footprint, over this row's runs and all before",
    );
    let starting: Vec<_> = (0..host.plan.rounds_or(5))
        .map(|_| start_megabytes(host))
        .collect();
    let idle = IDLE / host.plan.shrink;
    let agent = Sensor::Runprint.start(host);
    let idle_percent =
        || agent.cost_of(|| thread::sleep(idle)).1.seconds() / idle.as_secs_f64() * 100.0;
    let (alone, beside) = (idle_percent(), beside_a_job(host, idle_percent));
    let size = host.plan.size(DISTINCT.size);
    host.run_job(&DISTINCT, size);
    host.audit(&agent, &DISTINCT, size);

    let runs = host.agent_runs.borrow();
    let each = |value: fn(&AgentRun) -> f64| runs.iter().map(value).collect::<Vec<_>>();
    let most = rank(&each(|run| run.megabytes), 1.0);
    report.judge(
        "most memory under load, with maps",
        "MB",
        [most],
        Target::AtMost(25.0),
    );
    report.judge(
        "peak memory while starting, with maps",
        "MB",
        starting,
        Target::AtMost(35.0),
    );
    report.judge(
        "idle with no job",
        "% of core",
        [alone],
        Target::AtMost(0.1),
    );
    report.judge(
        "idle with a job open",
        "% of core",
        [beside],
        Target::AtMost(0.1),
    );
    report.judge(
        "from exec to recording",
        "ms",
        each(|run| run.start_seconds * 1e3),
        Target::AtMost(150.0),
    );
    let lost: u64 = runs.iter().map(|run| run.lost).sum();
    report.judge("events lost", "", [lost as f64], Target::AtMost(0.0));
}

pub fn measure_bytes(host: &Host, report: &mut Report) {
    report.row("wire", "bytes an event, with each batch's envelope");
    for workload in [BUILD, NPM] {
        workload.prepare(host);
        let agent = Sensor::Runprint.start(host);
        let log = || agent.daemon.as_ref().expect("the agent").output();
        host.set_ingest_down(true);
        host.run_job(&workload, 1);
        eventually("the job's end", || {
            log().contains("job ended").then_some(())
        });
        // Its last batch is spooled right after that line.
        thread::sleep(Duration::from_millis(200));
        let files = fs::read_dir(agent.state.path().join("spool")).expect("list the spool");
        let files: Vec<_> = files.flatten().flat_map(|file| file.metadata()).collect();
        host.set_ingest_down(false);
        let run = host.audit(&agent, &workload, 1);

        let (id, target) = (workload.id, Target::AtMost(30.0));
        let each = |bytes: u64| [bytes as f64 / run.events as f64];
        report.judge(
            &format!("{id}: on the wire"),
            "bytes",
            each(run.wire_bytes as u64),
            target,
        );
        let written = files.iter().map(fs::Metadata::len).sum();
        report.judge(
            &format!("{id}: in the spool"),
            "bytes",
            each(written),
            target,
        );
        let blocks = files.iter().map(|file| file.blocks() * 512).sum();
        report.add(
            &format!("{id}: in the spool, with whole disk blocks"),
            "bytes",
            each(blocks),
        );
    }
}
