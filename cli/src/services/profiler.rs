//! The profiler's flags, for `runprint profiler` and `runprint serve`.

use std::time::Duration;

use anyhow::ensure;
use runprint_eventlog::EventLog;
use runprint_profiler::service::{self, Settings};
use runprint_store::Store;

use super::Supervisor;

/// So that a slip such as `90m` for `90d` deletes nothing.
const SHORTEST_RETENTION: Duration = Duration::from_hours(24);

#[derive(clap::Args)]
#[command(next_help_heading = "Profiler")]
pub struct ProfilerArgs {
    /// Close a job as incomplete after this long with no word from its agent, which reports at least every 10s
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = positive_duration)]
    silence_deadline: Duration,
    /// Save each running job at least this often. After a crash, that much of the log is read again
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = positive_duration)]
    checkpoint_interval: Duration,
    /// The memory for all running jobs together. Above it, the largest are moved to the database
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    open_jobs_mib: u32,
    /// How long profiles and reviews are kept once nothing uses them, or `forever`
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = retention)]
    retention: Retention,
    /// How long the embedded log keeps events that have been processed
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = positive_duration)]
    event_retention: Duration,
}

/// `None` is for ever.
#[derive(Clone, Copy)]
struct Retention(Option<Duration>);

impl ProfilerArgs {
    pub fn start(&self, services: &mut Supervisor, log: EventLog, store: Store) {
        let settings = Settings {
            silence_deadline: self.silence_deadline,
            checkpoint_interval: self.checkpoint_interval,
            memory_bytes: (self.open_jobs_mib as usize) << 20,
            retention: self.retention.0,
            event_retention: self.event_retention,
        };
        services.spawn("profiler", |shutdown| {
            service::run(log, store, settings, shutdown)
        });
    }
}

fn positive_duration(text: &str) -> anyhow::Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    ensure!(!duration.is_zero(), "it must be longer than zero");
    Ok(duration)
}

fn retention(text: &str) -> anyhow::Result<Retention> {
    if text == "forever" {
        return Ok(Retention(None));
    }
    let duration = humantime::parse_duration(text).ok();
    ensure!(
        duration >= Some(SHORTEST_RETENTION),
        "expected a day or more, such as 90d, or `forever`"
    );
    Ok(Retention(duration))
}
