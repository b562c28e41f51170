//! `runprint-agent doctor`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use runprint_agent::{
    ci::command::{Caller, record},
    kernel::{self, preflight},
    sensors::SensorArgs,
};
use serde::Serialize;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The cgroup v2 directory that the agent will watch [default: all of them]
    #[arg(long, value_name = "DIR")]
    scope: Option<PathBuf>,
    /// Where the agent will pin its probes
    #[arg(long, value_name = "DIR", default_value = kernel::DEFAULT_PIN_DIRECTORY)]
    pin_dir: PathBuf,
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sensor: SensorArgs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    /// The cause and the cure.
    problem: Option<String>,
}

fn check(
    name: &'static str,
    severity: Status,
    outcome: Result<(), impl Into<anyhow::Error>>,
) -> Check {
    let problem = outcome.err().map(|error| format!("{:#}", error.into()));
    Check {
        name,
        status: if problem.is_some() {
            severity
        } else {
            Status::Ok
        },
        problem,
    }
}

pub fn run(args: &Args) -> ExitCode {
    let mut checks = vec![
        check("privileges", Status::Failed, preflight::privileges()),
        check(
            "kernel version",
            Status::Failed,
            preflight::kernel_version(),
        ),
        check(
            "kernel BTF",
            Status::Failed,
            preflight::btf(&args.sensor.btf),
        ),
        check("kernel lockdown", Status::Failed, preflight::lockdown()),
        check(
            "cgroup v2",
            Status::Failed,
            preflight::scope(args.scope.as_deref()).map(drop),
        ),
        check(
            "restart without loss",
            Status::Warning,
            preflight::bpf_filesystem(&args.pin_dir),
        ),
    ];
    let has_failed = |checks: &[Check]| checks.iter().any(|check| check.status == Status::Failed);
    if !has_failed(&checks) {
        checks.push(check(
            "probes load and fire",
            Status::Failed,
            record_something(&args.sensor),
        ));
    }
    if args.json {
        println!("{:#}", serde_json::json!({ "checks": checks }));
    } else {
        for Check {
            name,
            status,
            problem,
        } in &checks
        {
            let status = format!("{status:?}").to_lowercase();
            let problem = problem
                .as_ref()
                .map(|problem| format!(": {problem}"))
                .unwrap_or_default();
            println!("{status:<8} {name}{problem}");
        }
    }
    if has_failed(&checks) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

/// A hook can attach and yet never run, so this records a real command.
fn record_something(sensor: &SensorArgs) -> anyhow::Result<()> {
    let command = ["/bin/sh", "-c", "/bin/sh -c :; :"].map(Into::into);
    let recording = record(&command, b"doctor".to_vec(), sensor, &Caller::default())
        .context("look for a seccomp profile or security module that denies bpf()")?;
    let saw_program = recording
        .profile
        .steps
        .iter()
        .any(|step| !step.programs.is_empty());
    let is_complete = recording
        .profile
        .capture
        .is_some_and(|capture| capture.complete);
    ensure!(
        saw_program && is_complete,
        "the probes missed a test command: report this with the kernel's release"
    );
    Ok(())
}
