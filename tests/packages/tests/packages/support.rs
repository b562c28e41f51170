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

/// A folder that `make test-install` has filled: `PACKAGES` or `INSTALLED`.
pub fn prepared(name: &str) -> String {
    std::env::var(format!("RUNPRINT_TEST_{name}")).expect("run `make test-install`")
}

/// The shell blocks under a heading of a page in docs/.
pub fn guide<const N: usize>(page: &str, heading: &str) -> [String; N] {
    let text = read(in_checkout(&format!("docs/{page}.md")));
    let (_, section) = text.split_once(&format!("\n## {heading}\n")).unwrap();
    let blocks = section.split("\n## ").next().unwrap().split("```sh\n");
    let blocks = blocks.skip(1).filter_map(|block| block.split("```").next());
    let blocks: Vec<_> = blocks.map(str::to_owned).collect();
    blocks.try_into().unwrap()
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

    fn wait_until(&self, script: &str) {
        runprint_rig::eventually(script, || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            outcome(&mut self.command(script)).0.then_some(())
        });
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
