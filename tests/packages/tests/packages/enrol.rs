//! `enrol` and `unenrol` with the real runner. Each names its runner and its settings' folder,
//! so that nothing of this machine's own is found.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use runprint_rig::{
    JOB_USER, Rig, rig,
    runner::{InstalledRunner, Job, Report},
};

use crate::support::{Shell, TOKEN, assert_says, read, serve};

const HOOK: &str = "ACTIONS_RUNNER_HOOK_JOB_COMPLETED";
const INGEST: &str = "http://127.0.0.1:7410";
/// Says how it was started: its shell's options, its parent, and its variables' names.
const TELL_ALL: &str = r#"echo "theirs: $0 $# $- $SHELLOPTS $(cat /proc/$PPID/comm) ${ACTIONS_RUNNER_HOOK_JOB_COMPLETED} $PWD" \
    $(compgen -e -X _) | sed "s|$HOME||g" >>"$GITHUB_STEP_SUMMARY""#;

fn agent(verb: &str, root: &Path, flags: &str) -> String {
    let root = root.display();
    format!("runprint-agent {verb} --settings-dir settings --runner '{root}' {flags}")
}

fn enrol_offline(root: &Path) -> String {
    let flags = format!("--offline --ingest {INGEST} --token-file -");
    format!("echo {TOKEN} | {}", agent("enrol", root, &flags))
}

fn run(rig: &Rig, runner: InstalledRunner, job: &Job) -> Report {
    rig.start_installed_runner(runner, job, &rig.scope).finish()
}

fn theirs(report: &Report) -> Vec<&str> {
    let lines = report.step_summary.lines();
    lines.filter(|line| line.starts_with("theirs")).collect()
}

fn owner_and_mode(path: impl AsRef<Path>) -> (u32, u32) {
    let metadata = path.as_ref().metadata().unwrap();
    (metadata.uid(), metadata.mode() & 0o7777)
}

#[test]
fn a_hook_in_env_runs_as_it_did_and_the_summary_is_added() {
    let rig = rig!();
    let _services = serve(&rig, "");
    rig.dns.host("a.test", "198.51.100.10");
    let job = Job::new().run("Fetch", "curl -s https://a.test/");
    let hook = rig.write("theirs.sh", TELL_ALL);
    let env = format!("\u{feff}{HOOK}={}\r\nLANG=C.UTF-8\r\n", hook.display());
    let [plain, enrolled] = [(); 2].map(|()| rig.install_runner(&job));
    let file = enrolled.root.join(".env");
    fs::write(plain.root.join(".env"), &env).unwrap();
    fs::write(&file, &env).unwrap();
    rig.sh(&format!(
        "chown {JOB_USER} {0}; chmod 640 {0}",
        file.display()
    ));
    let plain = rig.start_installed_runner(plain, &job, &rig.scope);

    let root = enrolled.root.clone();
    let flags = format!("--ingest {INGEST} --token-file token");
    let output = rig.sh(&agent("enrol", &root, &flags));
    assert_says(&output, "accepts the token");
    assert_says(&output, "added the hook, which also runs /tmp/");
    let once = read(&file);
    assert_says(&rig.sh(&agent("enrol", &root, "")), "Kept the settings");
    assert_eq!(read(&file), once);
    assert_eq!(owner_and_mode(&file), (JOB_USER, 0o640));
    assert_eq!(owner_and_mode(rig.path("settings/agent-token")), (0, 0o600));

    let settings = rig.path("settings/agent.toml").display().to_string();
    let _agent = rig.start_agent(INGEST, &["--config", &settings]);
    let (plain, enrolled) = (plain.succeed(), run(&rig, enrolled, &job));
    assert_eq!(enrolled.conclusion, "succeeded");
    assert_says(&enrolled.step_summary, "a.test");
    assert_eq!(theirs(&plain).len(), 1);
    assert_eq!(theirs(&enrolled), theirs(&plain));

    rig.sh(&agent("unenrol", &root, ""));
    assert_eq!(read(&file), env);
}

#[test]
fn a_hook_that_the_runner_inherits_still_runs_and_still_fails_the_job() {
    let rig = Rig::start();
    let mut job = Job::new();
    job.hooks[1] = Some("echo theirs >>\"$GITHUB_STEP_SUMMARY\"; exit 3".into());
    let runner = rig.install_runner(&job);
    rig.sh(&enrol_offline(&runner.root));
    let report = run(&rig, runner, &job);
    assert_says(&report.step_summary, "no Execution Summary");
    assert_eq!(theirs(&report), ["theirs"]);
    assert_says(&report.log, "exit code 3");
    assert_eq!(report.conclusion, "failed");
}

#[test]
fn undoing_it_under_a_running_job_fails_nothing() {
    let rig = Rig::start();
    let wait = "touch $RIG/started; until [ -e $RIG/undone ]; do sleep 0.05; done";
    let job = Job::new().run("Wait", wait);
    let runner = rig.install_runner(&job);
    let root = runner.root.clone();
    let script = "require('fs').appendFileSync(process.env.GITHUB_STEP_SUMMARY, 'theirs')";
    let env = format!("{HOOK}={}\n", rig.write("theirs.js", script).display());
    fs::write(root.join(".env"), &env).unwrap();
    rig.sh(&enrol_offline(&root));

    let running = rig.start_installed_runner(runner, &job, &rig.scope);
    rig.wait_for("started");
    assert_says(&rig.sh(&agent("unenrol", &root, "")), "stays");
    assert_eq!(read(root.join(".env")), env);
    rig.write("undone", "");
    assert_eq!(running.succeed().step_summary.trim(), "theirs");

    runprint_rig::eventually("the script to go once the runner has", || {
        rig.sh(&agent("unenrol", &root, ""));
        (!rig.path("settings/runprint-hook.sh").exists()).then_some(())
    });
}

#[test]
fn a_runner_whose_folder_is_moved_fails_no_job_even_after_unenrolling() {
    let rig = Rig::start();
    let job = Job::new();
    let runner = rig.install_runner(&job);
    let hook = rig.write("theirs.sh", "echo theirs >>\"$GITHUB_STEP_SUMMARY\"");
    fs::write(
        runner.root.join(".env"),
        format!("{HOOK}={}\n", hook.display()),
    )
    .unwrap();
    // The folder is a mount, so it is moved by showing it in another place for a while.
    rig.sh(&format!(
        "mkdir first; mount --bind {} first",
        runner.root.display()
    ));
    rig.sh(&enrol_offline(&rig.path("first")));
    rig.sh("umount first; rmdir first");
    let other = rig.install_runner(&job).root;
    assert_says(
        &rig.sh(&agent("unenrol", &other, "")),
        "in case that runner was moved",
    );
    let report = run(&rig, runner, &job);
    assert_eq!(
        (&*report.conclusion, theirs(&report)),
        ("succeeded", vec!["theirs"])
    );
}

#[test]
fn what_is_wrong_is_said_and_nothing_is_changed() {
    let rig = rig!();
    let _services = serve(&rig, "");
    let root = rig.install_runner(&Job::new()).root;
    rig.write("wrong", "not-the-made-up-token");
    rig.write("prose", "my token is secret");
    rig.write("empty", "\n");
    for (ingest, token, expected) in [
        (INGEST, "wrong", "refuses the token"),
        (
            INGEST,
            "prose",
            "cannot use --token-file: a token is one line",
        ),
        (INGEST, "empty", "--token-file empty is empty"),
        (INGEST, "absent", "cannot read --token-file absent"),
        ("http://127.0.0.1:7411", "token", "is not ingest"),
        ("http://127.0.0.1:7419", "token", "Connection refused"),
        ("http://198.51.100.9:7410", "token", "--allow-plaintext"),
        ("ingest.test:7410", "token", "must start with https://"),
    ] {
        let flags = format!("--ingest {ingest} --token-file {token}");
        assert_says(&rig.sh_fails(&agent("enrol", &root, &flags)), expected);
    }
    assert_says(&rig.sh_fails(&agent("enrol", &root, "")), "set --ingest");
    assert_says(
        &rig.sh_fails(&enrol_offline(&root.join("bin"))),
        "no runner's folder",
    );
    assert_eq!(rig.sh("ls -A settings"), "");
    assert!(!root.join(".env").exists());

    rig.sh("chmod 700 settings");
    assert_says(
        &rig.sh_fails(&enrol_offline(&root)),
        "could not reach the hook",
    );
    assert!(!root.join(".env").exists());

    rig.sh("chmod 777 settings");
    assert_says(&rig.sh_fails(&enrol_offline(&root)), "a job could change");
}

#[test]
fn a_link_in_the_runners_folder_leads_root_nowhere() {
    let rig = Rig::start();
    let root = rig.install_runner(&Job::new()).root;
    let outside = rig.write("outside", "A=1\n");
    let link = |name: &str| std::os::unix::fs::symlink(&outside, root.join(name)).unwrap();
    link(".env");
    assert_says(&rig.sh_fails(&enrol_offline(&root)), ".env is a link");
    fs::remove_file(root.join(".env")).unwrap();
    rig.sh(&enrol_offline(&root));
    assert_eq!(read(&outside), "A=1\n");
    assert_eq!(owner_and_mode(&outside).0, 0);
    assert_eq!(owner_and_mode(root.join(".env")), (JOB_USER, 0o644));
}

#[test]
fn an_operators_own_settings_are_kept() {
    let rig = Rig::start();
    let root = rig.install_runner(&Job::new()).root;
    let own = "\u{feff}# Ours.\r\nring_kib = 8192\r\n\r\n[run]\r\ningest = 'https://old.test' # moved\r\n";
    let file = rig.write("settings/agent.toml", own);
    rig.sh(&format!("chmod 755 settings; {}", enrol_offline(&root)));
    let token = rig.path("settings/agent-token");
    assert_eq!(
        read(&file),
        format!(
            "# Ours.\nring_kib = 8192\ntoken-file = \"{}\"\n\n[run]\ningest = \"{INGEST}/\" # moved\n",
            token.display()
        )
    );

    rig.write("settings/agent.toml", "ring-size = 1");
    let output = rig.sh_fails(&enrol_offline(&root));
    assert_says(
        &output,
        "settings/agent.toml: line 1: unknown setting `ring-size`",
    );
}
