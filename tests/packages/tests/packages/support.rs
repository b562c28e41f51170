//! Scripts, and the commands that a guide gives.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use nix::sys::signal::Signal;
use runprint_rig::{
    Rig,
    tools::{self, Daemon},
};

pub const TOKEN: &str = "made-up-agent-token";

pub fn in_checkout(relative: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.unwrap().join(relative)
}

pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Whether it succeeded, and its standard output and then its standard error.
pub fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    let text = String::from_utf8_lossy(&text).into_owned();
    (output.status.success(), text)
}

pub trait Shell {
    fn command(&self, script: &str) -> Command;

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let (succeeded, output) = outcome(&mut self.command(script));
        assert!(succeeded, "this failed:\n{script}\n{output}");
        eprintln!("$ {}\n{output}", script.trim());
        output
    }

    #[track_caller]
    fn sh_fails(&self, script: &str) -> String {
        let (succeeded, output) = outcome(&mut self.command(script));
        assert!(!succeeded, "this succeeded:\n{script}\n{output}");
        eprintln!("$ {}\n{output}", script.trim());
        output
    }
}

impl Shell for Rig {
    fn command(&self, script: &str) -> Command {
        self.shell_in(&self.scope, script)
    }
}

#[track_caller]
pub fn assert_says(output: &str, expected: &str) {
    assert!(output.contains(expected), "no {expected:?} in:\n{output}");
}

/// `runprint serve`, for agents with the token in `$RIG/token`.
pub fn serve(rig: &Rig, flags: &str) -> Daemon {
    rig.write("token", format!("{TOKEN}\n"));
    let mut command = Command::new(tools::built("runprint"));
    rig.prepare(&mut command)
        .args(["serve", "--agent-token-file", "token"])
        .args(flags.split_whitespace());
    let mut services = Daemon::spawn(&mut command, &rig.path("serve.log"), Signal::SIGKILL);
    services.wait_for_output(" ready");
    services
}
