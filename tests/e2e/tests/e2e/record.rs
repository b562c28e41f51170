//! `sudo runprint record`, through the real sudo.

use std::{
    fs,
    io::Write,
    os::unix::fs::{MetadataExt, PermissionsExt},
    process::{Command, Output, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use runprint_e2e::story;
use runprint_model::json;
use runprint_rig::{JOB_USER, Rig, rig, tools};

/// Runs a script as an ordinary user who may use sudo, in this rig's own /etc.
fn as_user(rig: &Rig, script: &str) -> Command {
    fs::write(
        "/etc/sudoers",
        format!("Defaults secure_path=/usr/bin:/bin\n#{JOB_USER} ALL=(ALL) NOPASSWD: ALL\n"),
    )
    .unwrap();
    fs::set_permissions("/etc/sudoers", fs::Permissions::from_mode(0o440)).unwrap();
    let mut command = rig.shell_in(
        &rig.scope,
        &format!(
            "exec setpriv --reuid={JOB_USER} --regid={JOB_USER} --clear-groups sh -c \"$SCRIPT\""
        ),
    );
    command
        .env("SCRIPT", script)
        .env("RUNPRINT", tools::built("runprint"));
    command
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

fn run(rig: &Rig, script: &str) -> Output {
    as_user(rig, script).output().unwrap()
}

#[test]
fn an_install_is_shown_as_a_tree_and_saved() {
    let rig = rig!();
    story::publish_packages(&rig);
    let prepare = format!(
        "echo {{}} >package.json; npm install --package-lock-only --save-exact chart-kit@{} >/dev/null",
        story::AFTER
    );
    rig.write("out.json", "an older and much longer file".repeat(999));
    std::os::unix::fs::chown(rig.path("out.json"), Some(JOB_USER), None).unwrap();
    let output = run(
        &rig,
        &format!("{prepare}; sudo $RUNPRINT record --out out.json -- npm ci"),
    );
    let tree = text(&output.stdout);
    println!("{tree}");
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    for expected in ["added 2 packages", "runprint\n", "collector", "tiny-color"] {
        assert!(tree.contains(expected), "{expected} is not in:\n{tree}");
    }
    assert_eq!(
        fs::metadata(rig.path("node_modules")).unwrap().uid(),
        JOB_USER
    );

    let profile = json::read(&fs::read(rig.path("out.json")).unwrap())
        .unwrap()
        .remove(0);
    let hidden = profile
        .associations
        .iter()
        .find(|found| found.remote_address == "198.51.100.66")
        .unwrap();
    assert_eq!(
        hidden.lineage.as_ref().unwrap().ancestry,
        ["runprint", "node", "dash", "node"]
    );
    assert_eq!(
        (
            profile.steps[0].name.as_str(),
            hidden.remote_names[0].name.as_str()
        ),
        ("npm", story::HIDDEN_HOST)
    );
    assert!(profile.capture.unwrap().complete);
    let rendered = run(
        &rig,
        &format!("$RUNPRINT render --commit {} out.json", "a".repeat(40)),
    );
    assert!(
        text(&rendered.stdout).contains("→ collector[.]test"),
        "{rendered:?}"
    );
}

#[test]
fn the_command_is_the_callers_in_every_way() {
    let rig = rig!();
    let command = r#"sh -c 'cat; echo "$(id -u) $(id -G) $OWN $PATH ${SUDO_UID-}"; echo to stderr >&2; exit 7'"#;
    let script = format!(
        "export OWN=setting PATH=/own:/usr/bin:/bin; sudo $RUNPRINT record --quiet --step Mine --out new.json -- {command}"
    );
    let mut child = as_user(&rig, &script)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"from stdin\n")
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        text(&output.stdout),
        format!("from stdin\n{JOB_USER} {JOB_USER} setting /own:/usr/bin:/bin \n")
    );
    assert!(text(&output.stderr).ends_with("to stderr\n"), "{output:?}");
    assert_eq!(output.status.code(), Some(7));
    assert_eq!(fs::metadata(rig.path("new.json")).unwrap().uid(), JOB_USER);
    assert_eq!(
        json::read(&fs::read(rig.path("new.json")).unwrap()).unwrap()[0].steps[0].name,
        "Mine"
    );
}

#[test]
fn signals_reach_the_command_and_survivors_are_left_running() {
    let rig = rig!();
    for (trap, code) in [("trap \"exit 9\" TERM", 9), (":", 143)] {
        let command =
            format!("sh -c 'sleep 60 >/dev/null 2>&1 & echo $! >survivor; {trap}; : >ready; wait'");
        let mut record = rig.shell_in(&rig.scope, &format!("exec runprint record -- {command}"));
        let record = record.stdout(Stdio::piped()).spawn().unwrap();
        rig.wait_for("ready");
        fs::remove_file(rig.path("ready")).unwrap();
        kill(Pid::from_raw(record.id().cast_signed()), Signal::SIGTERM).unwrap();
        let output = record.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(code));
        let survivor = fs::read_to_string(rig.path("survivor")).unwrap();
        assert!(
            text(&output.stdout).contains(&format!("pid {}", survivor.trim())),
            "{output:?}"
        );
        assert!(
            fs::read_to_string(rig.scope.path().join("cgroup.procs"))
                .unwrap()
                .contains(&survivor)
        );
    }
    assert!(
        fs::read_dir(rig.scope.path())
            .unwrap()
            .all(|entry| !entry.unwrap().path().is_dir()),
        "no cgroup is left"
    );
}

#[test]
fn a_fault_gets_one_line_and_runs_nothing() {
    let rig = rig!();
    let hidden_cgroups =
        "sudo unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup; exec \"$@\"' sh";
    for (script, code, expected) in [
        (
            "$RUNPRINT record -- touch ran".to_owned(),
            125,
            "needs root: run this with sudo",
        ),
        (
            "sudo $RUNPRINT record --btf /missing -- touch ran".into(),
            125,
            "no kernel BTF at /missing: use a kernel",
        ),
        (
            format!("{hidden_cgroups} $RUNPRINT record -- touch ran"),
            125,
            "cgroup v2 is not mounted: boot with",
        ),
        (
            "sudo $RUNPRINT record --out /etc/hosts -- touch ran".into(),
            125,
            "cannot write /etc/hosts: Permission denied",
        ),
        (
            "PATH=/usr/bin; sudo $RUNPRINT record -- no-such-program".into(),
            127,
            "cannot run \"no-such-program\"",
        ),
        (
            "sudo $RUNPRINT record -- /etc/hosts".into(),
            126,
            "cannot run \"/etc/hosts\"",
        ),
    ] {
        let output = run(&rig, &script);
        let lines: Vec<_> = text(&output.stderr)
            .lines()
            .filter(|line| !line.starts_with("sudo: "))
            .collect();
        assert!(
            lines.len() == 1 && lines[0].contains(expected),
            "{script}: {lines:?}"
        );
        assert_eq!(output.status.code(), Some(code), "{script}");
    }
    assert!(!rig.path("ran").exists());
}

#[test]
fn the_profile_names_the_job_of_its_flags_or_else_of_githubs_variables() {
    let rig = rig!();
    let (merge, head, given) = ("e".repeat(40), "a".repeat(40), "b".repeat(40));
    rig.write(
        "event.json",
        format!(r#"{{"pull_request": {{"number": 7, "head": {{"sha": "{head}"}}}}}}"#),
    );
    let job =
        format!("GITHUB_REPOSITORY=acme/app GITHUB_SHA={merge} GITHUB_JOB=test GITHUB_RUN_ID=5");
    let pull = format!("{job} GITHUB_EVENT_PATH=event.json");
    let flags = format!("--repo acme/shop --commit {given} --job lint");
    for (variables, flags, expected) in [
        ("", "", None),
        (&job, "", Some(format!("acme/app {merge} test 0 5"))),
        (&pull, "", Some(format!("acme/app {head} test 7 5"))),
        (&pull, &flags, Some(format!("acme/shop {given} lint 7 5"))),
        ("", &flags, Some(format!("acme/shop {given} lint 0 0"))),
    ] {
        let output = run(
            &rig,
            &format!("{variables} sudo $RUNPRINT record {flags} --out out.json -- true"),
        );
        assert!(output.status.success(), "{output:?}");
        let profile = json::read(&fs::read(rig.path("out.json")).unwrap())
            .unwrap()
            .remove(0);
        let named = profile.run.map(|it| {
            format!(
                "{} {} {} {} {}",
                it.repository, it.commit_sha, it.job, it.pull_request, it.run_id
            )
        });
        assert_eq!(named, expected);
    }
}
