//! `make cluster`: the chart and the real runner in a real single-node cluster.
//!
//! Arguments name the scenarios to run. With `--hold`, it waits at each failure.

mod checks;
mod cluster;
mod guide;
mod pull_request;
mod release;
mod runner;
mod scenarios {
    pub mod capabilities;
    pub mod jobs;
    pub mod production;
    pub mod transport;
    pub mod trial;
    pub mod upgrade;
}

use std::{env, process::ExitCode};

use crate::{
    cluster::{Cluster, say},
    scenarios::{capabilities, production, transport, trial},
};

type Scenario = fn(&Cluster);

const SCENARIOS: [(&str, Scenario); 4] = [
    ("trial", trial::run),
    ("transport", transport::run),
    ("capabilities", capabilities::run),
    ("production", production::run),
];

fn main() -> ExitCode {
    let (flags, wanted): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|word| word == "--hold");
    let names = SCENARIOS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no scenario {unknown}: choose from {names:?}");
        return ExitCode::from(2);
    }
    let cluster = Cluster::start(!flags.is_empty());
    for (name, scenario) in SCENARIOS {
        if !wanted.is_empty() && !wanted.iter().any(|word| word == name) {
            continue;
        }
        say(&format!("== {name}"));
        if !cluster.check(|| scenario(&cluster)) {
            cluster.clear();
        }
    }
    let failures = cluster.stop();
    if failures > 0 {
        say(&format!("{failures} checks FAILED"));
        return ExitCode::FAILURE;
    }
    say("every scenario passed");
    ExitCode::SUCCESS
}
