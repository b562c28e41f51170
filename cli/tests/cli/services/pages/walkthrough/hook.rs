//! The pre-push hook, run by git itself.

use std::{env, fs, path::Path, process::Command};

use runprint_fake_github::FakeGitHub;

use super::story::{assert_has, refusal, stdout};
use crate::services::harness::Host;

#[test]
fn the_hook_reminds_an_agent_and_nobody_else_and_never_stops_a_push() {
    let (host, git) = (
        Host::new(),
        FakeGitHub::new().repository("acme/shop").with_history(),
    );
    let remote = host.folder.path().join("remote.git");
    git.git(&["init", "--bare", remote.to_str().unwrap()]);
    git.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    git.git(&["switch", "--create", "work"]);
    let install = || {
        host.command("pr hook install")
            .current_dir(git.path())
            .output()
            .unwrap()
    };
    stdout(install());
    stdout(install());
    assert_eq!(git.git(&["status", "--porcelain"]), "");

    let programs = Path::new(env!("CARGO_BIN_EXE_runprint")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    let reminds = |message: &str, refspec: &str, variables: &[(&str, &str)]| {
        git.git(&["commit", "--allow-empty", "--message", message]);
        let mut push = Command::new("git");
        push.args(["push", "origin", refspec])
            .current_dir(git.path());
        push.env_clear()
            .env("PATH", &path)
            .envs(variables.iter().copied());
        refusal(push.output().unwrap(), 0).contains("runprint pr explain apply N -f FILE")
    };
    let agent = [("AI_AGENT", "helpful")];
    assert!(!reminds("By a person", "work", &[]));
    assert!(reminds("By an agent", "work", &agent));
    assert!(reminds(
        "Credited\n\nCo-authored-by: helper[bot] <bot@example.org>",
        "work",
        &[]
    ));
    assert!(!reminds("By a person again", "work", &[]));
    assert!(!reminds("A tag", "HEAD:refs/tags/v1", &agent));
    assert!(!reminds("A deletion", ":work", &agent));
    assert!(!reminds(
        "With broken settings",
        "work",
        &[("RUNPRINT_CONFIG", "none.toml")]
    ));

    let hook = git.path().join(".git/hooks/pre-push");
    fs::write(&hook, "#!/bin/sh\nmine\n").unwrap();
    assert_has(&refusal(install(), 2), &["exists; add this line"]);
    assert_eq!(fs::read_to_string(hook).unwrap(), "#!/bin/sh\nmine\n");
}
