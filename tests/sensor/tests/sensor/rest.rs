//! After a minute with no job, no probe runs for a system call. The next job still loses nothing,
//! or says that it has.

use std::fs;

use nix::sys::signal::Signal;
use runprint_rig::runner::Job;
use runprint_sensor_tests::{Bench, Describe, bench};

const READ: &str = "cat $RIG/.aws/credentials";

fn watches_system_calls(bench: &Bench) -> bool {
    let pid = bench.agent.as_ref().unwrap().pid();
    let descriptors = fs::read_dir(format!("/proc/{pid}/fdinfo")).unwrap();
    let mut facts = descriptors.filter_map(|it| fs::read_to_string(it.ok()?.path()).ok());
    facts.any(|it| it.contains("sys_exit"))
}

fn wait_for_rest(bench: &Bench) {
    bench.write(".aws/credentials", "made up");
    assert!(watches_system_calls(bench));
    runprint_rig::eventually("the probes to rest", || {
        (!watches_system_calls(bench)).then_some(())
    });
}

#[track_caller]
fn assert_whole(profile: &runprint_model::v1::Profile) {
    assert_eq!(profile.gaps(), [""; 0]);
    let names: Vec<_> = profile.accesses.iter().map(|it| &it.name).collect();
    assert_eq!(names, ["aws"]);
}

#[test]
fn the_real_runners_job_wakes_them_in_time() {
    let bench = bench!();
    wait_for_rest(&bench);
    let profile = bench.real_job(&Job::new().run("Read", READ));
    assert_whole(&profile);
    assert!(profile.steps.iter().any(|step| step.name == "Read"));
    assert_ne!(profile.run.unwrap().github_job_id, 0);
}

#[test]
fn a_job_that_is_quicker_than_the_agent_is_incomplete() {
    let bench = bench!();
    wait_for_rest(&bench);
    bench.signal_agent(Signal::SIGSTOP);
    bench.begin(&[("read", READ)]).succeed();
    bench.signal_agent(Signal::SIGCONT);
    let gaps = bench.next_profile().gaps();
    assert!(
        gaps.iter().any(|it| it.starts_with("STARTED_LATE")),
        "{gaps:?}"
    );
    assert_whole(&bench.job(&[("read", READ)]));
}

#[test]
fn an_agent_that_stops_for_an_upgrade_leaves_them_awake() {
    let mut bench = bench!();
    wait_for_rest(&bench);
    assert_eq!(bench.stop_agent(Signal::SIGTERM), Some(0));
    bench.begin(&[("read", READ)]).succeed();
    bench.start_agent();
    assert_whole(&bench.next_profile());
}

#[test]
fn they_stay_awake_beside_a_shared_engine() {
    let bench = bench!();
    let script = "cp /bin/sleep bin/dockerd; exec dockerd 64";
    assert!(
        bench
            .shell_in(&bench.scope, script)
            .status()
            .unwrap()
            .success()
    );
    assert!(watches_system_calls(&bench));
}
