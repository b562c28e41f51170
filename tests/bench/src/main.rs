//! `make bench`. docs/performance.md has the method.
#![allow(
    clippy::cast_precision_loss,
    reason = "figures are floats, and have three digits"
)]

mod accounting;
mod host;
mod replay;
mod report;
mod rows;
mod sensors;
mod stack;
mod workloads;

use std::{fs, path::PathBuf, process::ExitCode};

use clap::{Parser, ValueEnum};

use crate::{host::Host, report::Report, rows::Row, sensors::Sensor};

/// The simulated agents share two cores with what they measure.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures the sensor and the pipeline beside their baselines. A missed target is no failure.
#[derive(Parser)]
struct Args {
    /// What to measure [default: everything]
    rows: Vec<Row>,
    #[command(flatten)]
    plan: Plan,
    /// Measure another sensor too. `sh` runs COMMAND with the cgroup to watch in `$BENCH_CGROUP`
    /// and its id in `$BENCH_CGROUP_ID`. It prints READY when it records, and stops on SIGINT
    #[arg(long, num_args = 3, value_names = ["NAME", "READY", "COMMAND"], allow_hyphen_values = true)]
    sensor: Vec<String>,
    /// Leave out bpftrace and the empty hooks
    #[arg(long)]
    no_peers: bool,
    /// Measure per-call tracepoints and fanotify too, which the agent does not use
    #[arg(long)]
    other_hooks: bool,
    /// Write every figure with its samples to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// The profiler row's child, whose peak memory is the fold's
    #[arg(long, hide = true)]
    fold_processes: Option<u32>,
}

#[derive(Clone, Copy, clap::Args, serde::Serialize)]
struct Plan {
    /// Rounds of each row [default: 3 for a long one, 5 for a short one]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// Divide every size by this, for a quick look
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    shrink: u32,
    /// Leave out the runs at ten times the size
    #[arg(long)]
    no_tenfold: bool,
    /// Show each hook's runs and time
    #[arg(long)]
    hooks: bool,
}

impl Plan {
    fn size(self, full: u32) -> u32 {
        full.div_ceil(self.shrink)
    }

    fn rounds_or(self, default: u16) -> usize {
        self.rounds.unwrap_or(default).into()
    }
}

fn main() -> ExitCode {
    let mut args = Args::parse();
    if let Some(count) = args.fold_processes {
        rows::profiler::fold_processes(count);
        return ExitCode::SUCCESS;
    }
    if args.rows.is_empty() {
        args.rows = Row::value_variants().to_vec();
    }
    args.rows.sort();
    args.rows.dedup();
    let needs_probes = args.rows.iter().any(|row| *row != Row::Render);
    if let Some(problem) = needs_probes
        .then(runprint_rig::why_probes_cannot_load)
        .flatten()
    {
        eprintln!("runprint-bench: this machine cannot run the probes:\n{problem}");
        return ExitCode::FAILURE;
    }
    // Now, so that a bad path does not cost the run.
    if let Some(path) = &args.json
        && let Err(error) = fs::write(path, "")
    {
        eprintln!("runprint-bench: cannot write {}: {error}", path.display());
        return ExitCode::FAILURE;
    }

    let mut sensors = vec![Sensor::Runprint];
    if !args.no_peers {
        sensors.extend([Sensor::EmptyHooks, Sensor::bpftrace()]);
    }
    if args.other_hooks {
        sensors.extend(Sensor::other_hooks());
    }
    let others = args.sensor.as_chunks().0.iter().cloned();
    sensors.extend(others.map(|[name, ready, command]| Sensor::Other {
        name,
        ready,
        command,
    }));

    let mut report = Report::begin(args.plan);
    let host = std::cell::LazyCell::new(|| Host::start(args.plan, sensors));
    for row in args.rows {
        row.measure(&host, args.plan, &mut report);
        if let Some(path) = &args.json {
            fs::write(path, report.json()).expect("write the figures");
        }
    }
    report.conclude();
    ExitCode::SUCCESS
}
