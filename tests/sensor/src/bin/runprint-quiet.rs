//! `make quiet`: progress on standard error, and the table on standard output.

use std::{process::ExitCode, sync::Mutex, thread};

use clap::{Parser, builder::PossibleValuesParser};
use runprint_sensor_tests::corpus::{TOOLS, Tally, try_out};

/// Much of a job is waiting, so two cores can carry more than two.
const AT_ONCE: usize = 3;

/// Runs real tools at usual work, and counts their findings and gaps.
#[derive(Parser)]
struct Args {
    /// By default, all
    #[arg(value_parser = PossibleValuesParser::new(TOOLS.iter().map(|tool| tool.name)))]
    tools: Vec<String>,
    /// Of each tool, before the host is planted
    #[arg(long, default_value_t = 20)]
    runs: usize,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let is_wanted = |name: &str| args.tools.is_empty() || args.tools.iter().any(|it| it == name);
    let waiting = Mutex::new(
        TOOLS
            .iter()
            .enumerate()
            .filter(|(_, tool)| is_wanted(tool.name)),
    );
    let work = || {
        let next = || waiting.lock().expect("the list").next();
        let tried = std::iter::from_fn(next).map(|(place, tool)| {
            // A job that fails panics its thread, and leaves an empty tally.
            let runs = args.runs;
            let tally = thread::spawn(move || try_out(tool, runs))
                .join()
                .unwrap_or_default();
            eprintln!("{}: {tally:?}", tool.name);
            (place, tally)
        });
        tried.collect::<Vec<_>>()
    };
    let mut tallies: Vec<(usize, Tally)> = thread::scope(|scope| {
        let workers = [(); AT_ONCE].map(|()| scope.spawn(work));
        workers
            .into_iter()
            .flat_map(|it| it.join().expect("a worker"))
            .collect()
    });
    tallies.sort_by_key(|(place, _)| *place);

    println!(
        "| Tool | Runs | Cold | Findings | Gaps | With a planted host |\n|---|---|---|---|---|---|"
    );
    for (
        place,
        Tally {
            runs,
            cold_runs,
            findings,
            gaps,
            planted,
            ..
        },
    ) in &tallies
    {
        let (name, findings, gaps) = (TOOLS[*place].name, findings.len(), gaps.len());
        println!(
            "| {name} | {runs} | {cold_runs} | {findings} | {gaps} | {} |",
            planted.join("; ")
        );
    }
    u8::from(!tallies.iter().all(|(_, tally)| tally.is_as_it_should_be())).into()
}
