//! `make incidents`: the table, on standard output.

use std::process::ExitCode;

use runprint_sensor_tests::incidents::{INCIDENTS, try_out};

fn main() -> ExitCode {
    let outcomes = try_out();
    println!("| # | The stand-in | The comment's first lines | Gate |\n|---|---|---|---|");
    for (incident, outcome) in INCIDENTS.iter().zip(&outcomes) {
        let (id, title, lines) = (incident.id, incident.title, outcome.lines.join("<br>"));
        let miss = if outcome.is_caught { "" } else { ", MISSED" };
        println!("| {id} | {title} | {lines} | {:?}{miss} |", outcome.gate);
    }
    u8::from(!outcomes.iter().all(|it| it.is_caught)).into()
}
