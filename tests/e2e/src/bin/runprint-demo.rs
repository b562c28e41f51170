//! `make demo`: progress on standard error, and the comment's findings on standard output.

use std::{
    io::{IsTerminal, stdout},
    net::TcpListener,
    process::ExitCode,
    time::Instant,
};

use clap::Parser;
use runprint_e2e::{
    Backends,
    demo::{Demo, findings},
};
use runprint_rig::why_probes_cannot_load;
use tokio::signal::unix::{SignalKind, signal};

const PORT: u16 = 7400;

/// Runs jobs on the main branch and on a pull request, from the runner to the comment.
#[derive(Parser)]
struct Args {
    /// Use separate services on Apache Kafka and PostgreSQL
    #[arg(long)]
    kafka: bool,
    /// End in a root shell in the demo's closed network, where `runprint` commands work
    #[arg(long)]
    shell: bool,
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
            "Kafka, PostgreSQL, the four services",
        )
    } else {
        (Backends::Embedded, "runprint serve")
    };
    say(&format!(
        "Starting {services}, the agent, a package registry and a fake GitHub, with no route out"
    ));
    let listener =
        TcpListener::bind(("127.0.0.1", PORT)).or_else(|_| TcpListener::bind("127.0.0.1:0"));
    let demo = Demo::run(listener.expect("listen on loopback"), backends, say);
    say("The pull request's comment says:\n");
    println!("{}", findings(&demo.comment));

    let is_watched = stdout().is_terminal();
    // From here on these signals end it in good order, with its cgroup and folders removed.
    let _context = demo.runtime().enter();
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let [mut interrupt, mut terminate, mut hangup] =
        kinds.map(|kind| signal(kind).expect("handle a signal"));
    if is_watched {
        demo.open();
        eprintln!(
            "Open {} for the comment, and the pages behind it.",
            demo.address
        );
    }
    if args.shell {
        eprintln!("This is a root shell in the demo's clone of acme/shop. `exit` ends the demo.");
        let mut shell = demo.command("bash");
        shell
            .arg("--norc")
            .env("PS1", "demo# ")
            .envs(std::env::var("TERM").map(|it| ("TERM", it)));
        return ExitCode::from(u8::from(!shell.status().expect("run bash").success()));
    }
    if is_watched {
        eprintln!("Press Ctrl-C to end the demo.");
        demo.runtime().block_on(async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv() => {}
            }
        });
    }
    ExitCode::SUCCESS
}
