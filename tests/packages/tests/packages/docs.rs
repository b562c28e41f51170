//! Pages that repeat what the code says.

use std::process::Command;

use runprint_rig::tools;

use crate::support::{in_checkout, outcome, read};

#[test]
fn the_settings_reference_is_current() {
    let mut command = Command::new(in_checkout("packaging/settings-page.sh"));
    let (succeeded, page) = outcome(command.arg(tools::build_folder()));
    assert!(succeeded, "{page}");
    let committed = read(in_checkout("docs/settings.md"));
    let new = page.lines().find(|line| !committed.contains(line));
    assert!(
        page == committed,
        "docs/settings.md is out of date: run `make settings`. Its first lack: {new:?}"
    );
}

#[test]
fn runprint_says_where_the_agent_comes_from() {
    let (_, help) = outcome(Command::new(tools::built("runprint")).arg("--help"));
    assert!(help.contains("cargo install --locked --git URL runprint-agent"));
}
