//! That the benchmark runs and counts. No test asserts a speed.

use std::{fs, process::Command};

use serde_json::Value;

fn bench(arguments: &[&str]) -> std::process::Output {
    let mut command = Command::new(runprint_rig::tools::built("runprint-bench"));
    command.args(arguments).output().unwrap()
}

#[test]
fn a_small_run_accounts_for_each_sensor_and_loses_no_event() {
    if !runprint_rig::can_load_probes() {
        return;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let words = "distinct render --shrink 100 --rounds 2 --no-peers --json";
    let mut arguments: Vec<_> = words.split(' ').collect();
    let other = "sh -c 'test -d $BENCH_CGROUP && echo up && exec sleep 600'";
    arguments.extend([
        file.path().to_str().unwrap(),
        "--sensor",
        "sleeper",
        "up",
        other,
    ]);
    let output = bench(&arguments);
    assert!(output.status.success(), "{output:?}");

    let report: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let figure = |name: &str| {
        let mut figures = report["figures"].as_array().unwrap().iter();
        figures.find(|figure| figure["name"] == name).expect(name)
    };
    let median = |name| figure(name)["median"].as_f64().unwrap();
    assert!(median("Runprint: events sent") > 500.0);
    assert!(median("tenfold: events sent") > 5000.0);
    assert_eq!(figure("Runprint: events lost")["met"], true);
    assert!(median("Runprint: of that, in the probes") > 0.0);
    assert!(median("Runprint: accounted CPU") > median("Runprint: of that, in the probes"));
    // Its ring alone is 4 MiB.
    assert!(median("Runprint: memory") > median("sleeper: memory") + 4.0);

    let control = figure("no sensor again: wall time");
    let [least, most] = ["least", "most"].map(|end| control[end].as_f64().unwrap());
    assert_eq!(control["samples"].as_array().unwrap().len(), 2);
    assert!((median("no sensor again: wall time") - least.midpoint(most)).abs() < 1e-9);
    assert_eq!(figure("no change")["target"]["at_most"], 10.0);
}

#[test]
fn an_unwritable_file_is_refused_before_anything_runs() {
    let output = bench(&["render", "--json", "/no/such/folder/figures.json"]);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write /no/such"));
}
