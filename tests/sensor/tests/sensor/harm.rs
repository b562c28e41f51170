//! The observer never harms the job, keeps no secret, and says plainly when it cannot run.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use runprint_model::batch;
use runprint_rig::{JOB_USER, rig, runner::Job};
use runprint_sensor_tests::{Bench, Describe, PAUSE, bench};

#[test]
fn a_job_sees_the_same_machine_with_and_without_the_agent() {
    let mut bench = Bench::without_agent(rig!(), &[]);
    let look = |bench: &Bench| {
        let script = "{ curl -s https://a.test/; cat /etc/resolv.conf /etc/hosts; ip -o address; ip route show table all
            iptables-save | grep -v '^#' || true; env | grep -v '^GITHUB_OUTPUT=\\|^GITHUB_WORKSPACE=\\|PWD='; } >$RIG/seen";
        bench.begin(&[("look", script)]).succeed();
        fs::read_to_string(bench.path("seen")).unwrap()
    };
    let unobserved = look(&bench);
    bench.start_agent();
    assert_eq!(look(&bench), unobserved);
    assert_eq!(
        bench.next_profile().destinations(),
        ["TCP a.test=198.51.100.10:443"]
    );
}

#[test]
fn the_hook_writes_the_jobs_own_summary_through_the_real_runner() {
    let bench = bench!();
    let other = bench.begin(&[("other", &format!("workload tcp b.test 80; {PAUSE}"))]);
    bench.wait_for_pause();
    let mut job = Job::new().run("Fetch", "workload tcp a.test 8443");
    job.hooks[1] = Some("runprint-agent hook".into());
    let summary = bench.run(&job).step_summary;
    println!("{summary}");
    for expected in ["a.test", "198.51.100.10", "8443", "TCP", "Fetch"] {
        assert!(
            summary.contains(expected),
            "{expected} is not in:\n{summary}"
        );
    }
    assert!(
        !summary.contains("b.test") && !summary.to_lowercase().contains("incomplete"),
        "{summary}"
    );
    bench.resume();
    other.succeed();
}

#[test]
fn the_hook_exits_zero_in_time_whatever_the_agent_does() {
    let mut bench = bench!();
    let hook = |bench: &Bench, flags: &str| {
        let started = Instant::now();
        bench
            .begin(&[(
                "hook",
                &format!(
                    "GITHUB_STEP_SUMMARY=$RIG/summary runprint-agent hook {flags} 2>/dev/null"
                ),
            )])
            .succeed();
        assert!(started.elapsed() < Duration::from_secs(5));
        let summary = fs::read_to_string(bench.path("summary")).unwrap_or_default();
        bench.write("summary", "");
        summary
    };
    bench.set_ingest_down(true);
    // The operator's masks are not known yet, but the hook's own will do.
    assert!(hook(&bench, "").contains("no Execution Summary"));
    assert!(hook(&bench, "--mask-host corp.test").starts_with("## Execution Summary"));
    assert_eq!(hook(&bench, "--deadline soon"), "");
    bench.signal_agent(Signal::SIGSTOP);
    assert!(hook(&bench, "--deadline 1s").contains("no Execution Summary"));
    bench.stop_agent(Signal::SIGKILL);
    assert!(hook(&bench, "").contains("no Execution Summary"));
}

fn files_below(folder: &Path) -> Vec<Vec<u8>> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_below(&path)
            } else {
                vec![fs::read(path).unwrap()]
            }
        })
        .collect()
}

#[test]
fn no_secret_reaches_a_batch_the_agents_files_or_its_log() {
    const SECRET: &str = "s3cr3t-made-up";
    let mut bench = bench!("--trusted-proxy", "198.51.100.31:3128");
    let script = format!(
        "curl -s -u me:{SECRET} -H 'X-Token: {SECRET}' -d {SECRET} http://me:{SECRET}@a.test/{SECRET}?{SECRET}
        curl -s -x http://me:{SECRET}@198.51.100.31:3128 https://a.test/ http://me:{SECRET}@b.test/{SECRET}
        node -e \"require('child_process').execSync('true -p{SECRET}')\"; {PAUSE}"
    );
    let runner = bench.start_runner(
        &Job::new()
            .run("Leak", &script)
            .with_env(&[("TOKEN", SECRET)]),
        &bench.scope,
    );
    bench.wait_for_pause();
    // A restart writes down all that the agent holds.
    let mut agent = bench.agent.take().unwrap();
    agent.stop(Signal::SIGTERM);
    let mut kept = files_below(&bench.path("agent"));
    kept.push(agent.output().into_bytes());
    bench.start_agent();
    bench.resume();
    runner.succeed();
    let profile = bench.next_profile();
    assert_eq!((profile.destinations().len(), profile.gaps()), (3, vec![]));

    let batches = bench
        .envelopes()
        .into_iter()
        .map(|envelope| batch::open(&envelope).unwrap());
    kept.extend(batches.map(|batch| prost::Message::encode_to_vec(&batch)));
    let holds = |text: &str| {
        kept.iter()
            .filter(|bytes| {
                bytes
                    .windows(text.len())
                    .any(|part| part == text.as_bytes())
            })
            .count()
    };
    assert!(
        holds("a.test") >= 2,
        "the state and the batches were searched"
    );
    // The second is the credentials as a header holds them.
    assert_eq!((holds(SECRET), holds("bWU6czNjcjN0")), (0, 0));
}

#[test]
fn an_unfit_host_gets_one_line_with_the_cause_and_the_cure() {
    let rig = rig!();
    rig.write("token", "made-up");
    let as_nobody = format!("exec setpriv --reuid={JOB_USER} --regid={JOB_USER} --clear-groups");
    let without_cgroups =
        "exec unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup; exec \"$@\"' sh";
    let scope = format!("--scope {}", rig.scope.path().display());
    for (wrapper, flags, expected) in [
        (
            as_nobody.as_str(),
            scope.clone(),
            "needs root: run this with sudo",
        ),
        (
            "exec",
            format!("{scope} --btf /missing"),
            "no kernel BTF at /missing: use a kernel built with",
        ),
        (
            without_cgroups,
            scope.clone(),
            "cgroup v2 is not mounted: boot with",
        ),
        (
            "exec",
            "--scope /tmp".into(),
            "/tmp is not a cgroup v2 directory: name one",
        ),
    ] {
        let run = |command: &str| {
            rig.shell_in(
                &rig.scope,
                &format!("{wrapper} runprint-agent {command} {flags}"),
            )
            .output()
            .unwrap()
        };
        let (agent, doctor) = (run("run --state-dir $RIG/agent"), run("doctor"));
        let message = String::from_utf8(agent.stderr).unwrap();
        assert!(
            message.contains(expected) && message.lines().count() == 1,
            "{message}"
        );
        assert!(String::from_utf8(doctor.stdout).unwrap().contains(expected));
        assert_eq!(
            (agent.status.code(), doctor.status.code()),
            (Some(1), Some(1))
        );
    }
    for (flags, expected) in [
        ("--token-file token", "run `chmod 600` on it"),
        ("--ingest http://a.test", "set --allow-plaintext"),
    ] {
        let output = rig
            .shell_in(
                &rig.scope,
                &format!("runprint-agent run --state-dir $RIG/agent {scope} {flags}"),
            )
            .output()
            .unwrap();
        assert!(
            String::from_utf8(output.stderr).unwrap().contains(expected),
            "{flags}"
        );
    }
    let doctor = rig
        .prepare(&mut Command::new("runprint-agent"))
        .args(["doctor", "--json"])
        .output()
        .unwrap();
    let report: serde_json::Value = serde_json::from_slice(&doctor.stdout).unwrap();
    assert_eq!(
        report["checks"][6],
        serde_json::json!({ "name": "probes load and fire", "status": "ok", "problem": null })
    );
}
