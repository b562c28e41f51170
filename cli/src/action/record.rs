//! `runprint action record`.

use std::path::PathBuf;

use runprint_agent::{
    ci::actions::Caller, kernel::preflight, one_job, sensors::SensorArgs, tracker::TrackerSettings,
};
use runprint_model::artifact::AGENT;

use crate::files;

/// Record the rest of a running job, as root. The action's pre step runs this
#[derive(clap::Args)]
pub struct Args {
    /// The job's Runner.Worker
    #[arg(long, value_name = "PID")]
    worker: u32,
    /// The repository that the action comes from. Only its steps can end the record
    #[arg(long, value_name = "OWNER/NAME")]
    action_repository: String,
    /// The runner's name at GitHub
    #[arg(long, value_name = "NAME")]
    runner_name: String,
    /// Where the post step ends the record, and gets it
    #[arg(long, value_name = "FILE")]
    socket: PathBuf,
    /// This host runs only this job, so its daemons' traffic is the job's
    #[arg(long)]
    dedicated_host: bool,
    /// The cgroup v2 directory to watch [default: all of them]
    #[arg(long, value_name = "DIR")]
    scope: Option<PathBuf>,
    #[command(flatten)]
    sensor: SensorArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    preflight::host(&args.sensor.btf)?;
    let settings = TrackerSettings {
        agent: AGENT.parse()?,
        sensors: args.sensor,
        scope: preflight::scope(args.scope.as_deref())?,
        pin_directory: None,
        is_dedicated_host: args.dedicated_host,
        pod_logs: None,
    };
    let caller = Caller {
        worker_pid: args.worker,
        action: args.action_repository,
        runner_name: args.runner_name,
    };
    one_job::record(settings, caller, &args.socket, || {
        drop(files::print("recording\n"));
    })
    .await
}
