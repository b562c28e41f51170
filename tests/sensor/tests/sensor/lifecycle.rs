//! Agents stop, die and come late; jobs end in every way. The profile always says what is true.

use nix::sys::signal::Signal;
use runprint_model::v1::JobResult;
use runprint_rig::rig;
use runprint_sensor_tests::{Bench, Describe, PAUSE, bench, eventually};

#[test]
fn a_graceful_restart_loses_nothing() {
    let mut bench = bench!();
    let script = format!(
        "workload resolve a.test 80; {PAUSE}; workload tcp 198.51.100.10 80; : >$RIG/unobserved"
    );
    let last = "until [ -e $RIG/restarted ]; do sleep 0.05; done; workload tcp b.test 82";
    let long = bench.begin(&[("across", &script), ("after", last)]);
    bench.wait_for_pause();
    assert_eq!(bench.stop_agent(Signal::SIGTERM), Some(0));

    // With no agent running, one job goes on and another comes and goes.
    bench.resume();
    bench.wait_for("unobserved");
    bench
        .begin(&[("between", "workload tcp b.test 81")])
        .succeed();
    bench.start_agent();
    let short = bench.next_profile();
    assert_eq!(
        short.workload(),
        ["between: dash > workload -> TCP b.test=198.51.100.11:81"]
    );
    assert_eq!(short.gaps(), [""; 0]);

    bench.write("restarted", "");
    long.succeed();
    let long = bench.next_profile();
    assert_eq!(
        long.workload(),
        [
            "across: dash > workload -> TCP a.test=198.51.100.10:80",
            "after: dash > workload -> TCP b.test=198.51.100.11:82"
        ]
    );
    assert_eq!(long.gaps(), [""; 0]);
    // The old probes and the new never both count.
    let counts =
        |profile: &runprint_model::v1::Profile| profile.capture.as_ref().unwrap().attempted;
    assert_eq!(
        counts(&bench.job(&[("count", "workload tcp 198.51.100.10 81 7")])),
        7
    );
}

#[test]
fn an_agent_that_starts_late_follows_what_is_running_and_says_so() {
    let mut bench = Bench::without_agent(rig!(), &[]);
    let job = bench.begin(&[
        (
            "early",
            &format!("workload tcp b.test 79; sh -c '{PAUSE}; workload tcp a.test 80; :'"),
        ),
        ("later", "workload tcp b.test 81"),
    ]);
    bench.wait_for_pause();
    bench.start_agent();
    bench.resume();
    job.succeed();
    let profile = bench.next_profile();
    assert_eq!(
        profile.workload(),
        [
            ": dash > dash > workload -> TCP a.test=198.51.100.10:80",
            "later: dash > workload -> TCP b.test=198.51.100.11:81"
        ]
    );
    assert_eq!(profile.gaps(), ["STARTED_LATE"]);
    assert_eq!(profile.run.unwrap().repository, "acme/app");
}

#[test]
fn a_killed_agents_job_keeps_its_record_and_is_incomplete() {
    let mut bench = bench!();
    let job = bench.begin(&[
        ("before", &format!("workload tcp a.test 80; {PAUSE}")),
        ("after", "workload tcp b.test 81"),
    ]);
    let before = eventually("the first connection", || {
        bench
            .profiles_so_far()
            .pop()
            .filter(|profile| !profile.workload().is_empty())
    });
    bench.stop_agent(Signal::SIGKILL);
    bench.start_agent();
    bench.resume();
    job.succeed();
    let profile = bench.next_profile();
    assert_eq!(profile.id, before.id);
    assert_eq!(
        profile.destinations(),
        ["TCP a.test=198.51.100.10:80", "TCP b.test=198.51.100.11:81"]
    );
    assert!(
        profile.gaps().contains(&"AGENT_INTERRUPTED".to_owned()),
        "{:?}",
        profile.gaps()
    );
}

#[test]
fn a_job_ends_with_its_worker_however_that_exits() {
    let bench = bench!();
    assert_eq!(bench.job(&[("fine", ":")]).result(), JobResult::Succeeded);
    assert!(
        !bench
            .begin(&[(
                "kill",
                "workload tcp a.test 80; kill -9 $PPID; exec sleep 60 >/dev/null 2>&1"
            )])
            .finish()
    );
    let profile = bench.next_profile();
    assert_eq!(profile.destinations(), ["TCP a.test=198.51.100.10:80"]);
    assert_eq!(
        profile.gaps(),
        ["END_NOT_SEEN: the Worker exited before the job was over"]
    );
}

#[test]
fn a_process_that_leaves_the_scope_is_a_gap() {
    let bench = bench!();
    let inner = bench.scope.child("inner");
    let enter = |cgroup: &std::path::Path| {
        format!(
            "echo 0 >{}/cgroup.procs; workload tcp a.test 80",
            cgroup.display()
        )
    };
    let profile = bench.job(&[("within", &enter(inner.path()))]);
    assert_eq!(
        (profile.destinations(), profile.gaps()),
        (vec!["TCP a.test=198.51.100.10:80".to_owned()], vec![])
    );
    assert_eq!(
        bench
            .job(&[("out", &enter(bench.scope.path().parent().unwrap()))])
            .gaps(),
        ["LEFT_SCOPE"]
    );
    let born = format!(
        "workload born_elsewhere 127.0.0.1 0 <{}",
        bench.scope.path().parent().unwrap().display()
    );
    assert_eq!(bench.job(&[("born", &born)]).gaps(), ["LEFT_SCOPE"]);
}
