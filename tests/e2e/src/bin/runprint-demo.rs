//! `make demo`: progress on standard error, and the comment on standard output.

use std::{process::ExitCode, time::Instant};

use clap::Parser;
use runprint_e2e::{Backends, World, story};
use runprint_fake_github::FakeGitHub;
use runprint_rig::{Rig, why_probes_cannot_load};

/// Runs a job on the main branch and then on a pull request, from the runner to the comment.
#[derive(Parser)]
struct Args {
    /// Use separate services on Apache Kafka and PostgreSQL
    #[arg(long)]
    kafka: bool,
}

fn main() -> ExitCode {
    let (args, started) = (Args::parse(), Instant::now());
    if let Some(problem) = why_probes_cannot_load() {
        eprintln!("This machine cannot run the demo:\n{problem}");
        return ExitCode::FAILURE;
    }
    let say = |text: &str| eprintln!("[{:5.1} s] {text}", started.elapsed().as_secs_f32());
    let (backends, services) = if args.kafka {
        (
            Backends::KafkaAndPostgres,
            "Kafka, PostgreSQL, ingest, profiler, commenter, api",
        )
    } else {
        (Backends::Embedded, "runprint serve")
    };
    say(&format!(
        "Starting {services}, the agent, a registry and a fake GitHub, with no route out"
    ));
    let world = World::start(Rig::start(), backends, FakeGitHub::new(), "");
    story::publish_packages(&world.rig);

    let (before, after) = (story::BEFORE, story::AFTER);
    say(&format!(
        "On main, package.json asks for chart-kit {before}"
    ));
    world.run_on_base(story::job(before));
    say(&format!(
        "A pull request's whole diff is {before} → {after}"
    ));
    let comment = world.run(story::job(after), |progress| say(&format!("  {progress}")));
    say("This is the comment that GitHub received:\n");
    println!("{}", comment.body);
    ExitCode::SUCCESS
}
