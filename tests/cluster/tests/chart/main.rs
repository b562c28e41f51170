//! The chart, with no cluster. `make cluster` installs it.

mod monitoring;
mod objects;
mod wrong_values;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

const TRIAL: &str = "--set image.repository=registry.example.org/runprint";
const PRODUCTION: &str = "--values examples/production-values.yaml";
const AGENT: &str = "--set mode=agent,image.repository=registry.example.org/runprint \
    --set agent.ingestUrl=https://ingest.example.org,agentToken.existingSecret=token";
/// Spares the seconds that it takes to make a certificate.
const OWN_CERTIFICATE: &str = "--set tls.existingSecret=own";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Runs a tool in the chart's folder, and gives its output or its errors.
fn run(tool: &str, arguments: &str) -> Result<String, String> {
    let output = Command::new(tool)
        .args(arguments.split_whitespace())
        .current_dir(repository().join("charts/runprint"))
        .output()
        .unwrap_or_else(|error| panic!("cannot run {tool}, which `make test` installs: {error}"));
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() {
        Ok(text)
    } else {
        Err(text)
    }
}

fn try_render(flags: &str) -> Result<String, String> {
    run(
        "helm",
        &format!("template runprint . --namespace ci {flags}"),
    )
}

#[track_caller]
fn render(flags: &str) -> String {
    try_render(flags).unwrap_or_else(|errors| panic!("{flags}:\n{errors}"))
}

#[test]
fn it_passes_lint_in_every_mode() {
    for mode in [TRIAL, PRODUCTION, AGENT] {
        let report = run("helm", &format!("lint --strict . {mode} {OWN_CERTIFICATE}")).unwrap();
        // Lint only mentions a template's `fail`.
        assert!(!report.contains("Set "), "{report}");
    }
}

#[test]
fn it_has_the_programs_version() {
    let chart = run("helm", "show chart .").unwrap();
    for key in ["version", "appVersion"] {
        let line = format!("{key}: {}", env!("CARGO_PKG_VERSION"));
        assert!(chart.lines().any(|found| found == line), "{chart}");
    }
}
