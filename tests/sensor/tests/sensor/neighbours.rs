//! A job that wants too much of what a host's jobs share spoils only its own record. The agent
//! has its default settings, and is stopped wherever it could otherwise keep up by luck.

use std::collections::BTreeMap;

use aya::maps::{HashMap, Map, MapData};
use nix::sys::signal::Signal;
use runprint_model::v1::Profile;
use runprint_rig::{cgroup::Cgroup, runner::Job};
use runprint_sensor_tests::{Bench, Describe, Imitation, PAUSE, bench, eventually};

/// Runs of a job that was open before the trouble, and of one that begins during it.
const QUIET: [u64; 2] = [1, 2];
const NOISY: u64 = 3;
const FETCH: (&str, &str) = (
    "Fetch",
    "workload tcp a.test 80; workload sweep 198.51.100.11 1000 200",
);
/// The probes copy the environment of a package manager's children: 5 MB. Small records then
/// take what room those have left.
const FLOOD: &str =
    "cp /bin/sh node; PAD=$(printf %0100000d 0) ./node -c 'for i in $(seq 50); do /bin/true; done'
    workload sweep 198.51.100.10 10000 500";

fn begin(bench: &Bench, cgroup: &Cgroup, run: u64, steps: &[(&str, &str)]) -> Imitation {
    Imitation::start(bench, cgroup, &Job::with_run_id(run), steps)
}

fn wait_until_open(bench: &Bench, jobs: usize) {
    eventually("the jobs' start", || {
        (bench.profiles_so_far().len() == jobs).then_some(())
    });
}

/// Checks that the quiet jobs' records are whole, and returns the others by run.
fn beside_quiet_jobs(
    bench: &Bench,
    trouble: impl FnOnce(),
    noisy_jobs: usize,
) -> BTreeMap<u64, Profile> {
    let before = bench.profiles_so_far().len();
    let open = begin(bench, &bench.scope, QUIET[0], &[("Wait", PAUSE), FETCH]);
    wait_until_open(bench, before + 1);
    trouble();
    bench.resume();
    open.succeed();
    begin(bench, &bench.scope, QUIET[1], &[FETCH]).succeed();
    bench.signal_agent(Signal::SIGCONT);

    let mut profiles = BTreeMap::new();
    while !QUIET.iter().all(|run| profiles.contains_key(run))
        || profiles.len() < QUIET.len() + noisy_jobs
    {
        let profile = bench.next_profile();
        let run = profile.run.as_ref().map_or(0, |run| run.run_id);
        if QUIET.contains(&run) {
            assert_eq!(profile.gaps(), [""; 0], "run {run}");
            let named = "Fetch: dash > workload -> TCP a.test=198.51.100.10:80".to_owned();
            assert!(
                profile.workload().contains(&named),
                "{:?}",
                profile.workload()
            );
            let ports = profile
                .associations
                .iter()
                .flat_map(|found| &found.remote_ports);
            assert_eq!(ports.filter(|port| **port >= 1000).count(), 200);
        }
        profiles.insert(run, profile);
    }
    profiles
}

#[test]
fn jobs_that_flood_the_ring_lose_only_their_own_events() {
    let bench = bench!();
    let noisy = [NOISY, NOISY + 1];
    let trouble = || {
        bench.signal_agent(Signal::SIGSTOP);
        for run in noisy {
            begin(&bench, &bench.scope, run, &[("Flood", FLOOD)]).succeed();
        }
    };
    let profiles = beside_quiet_jobs(&bench, trouble, noisy.len());
    for run in noisy {
        let (gaps, capture) = (
            profiles[&run].gaps(),
            profiles[&run].capture.clone().unwrap(),
        );
        assert!(
            gaps.iter().any(|gap| gap.starts_with("EVENTS_LOST")),
            "{gaps:?}"
        );
        assert_eq!(
            (capture.attempted, capture.recorded + capture.lost),
            (500, 500)
        );
    }
}

#[test]
fn a_job_alone_has_two_thirds_of_the_ring_again_and_again() {
    let bench = bench!();
    let burst = |round| {
        format!(
            "until [ -e $RIG/go{round} ]; do sleep 0.2; done
            PAD=$(printf %0100000d 0) ./node -c 'for i in $(seq 26); do /bin/true; done'
            workload tcp 198.51.100.10 {round}; : >$RIG/done{round}"
        )
    };
    let job = bench.begin(&[(
        "Bursts",
        &format!("cp /bin/sh node; {}; {}", burst(1), burst(2)),
    )]);
    wait_until_open(&bench, 1);
    for round in 1..=2 {
        bench.signal_agent(Signal::SIGSTOP);
        bench.write(&format!("go{round}"), "");
        bench.wait_for(&format!("done{round}"));
        bench.signal_agent(Signal::SIGCONT);
        eventually("the burst to be read", || {
            let associations = bench.profiles_so_far().pop()?.associations;
            let mut ports = associations
                .into_iter()
                .flat_map(|found| found.remote_ports);
            ports.find(|port| *port == round)
        });
    }
    job.succeed();
    assert_eq!(bench.next_profile().gaps(), [""; 0]);
}

/// Leaves this much room in one of the probes' tables, as other jobs might, so that filling it
/// takes less. No pid or unit is as large as these keys.
fn crowd<const KEY: usize, const VALUE: usize>(bench: &Bench, table: &str, room: u32) {
    let map = MapData::from_pin(bench.path(&format!("bpf/{table}"))).unwrap();
    let size = map.info().unwrap().max_entries();
    let mut map = HashMap::<_, [u8; KEY], [u8; VALUE]>::try_from(Map::HashMap(map)).unwrap();
    for index in room..size {
        let mut key = [0xff; KEY];
        key[..3].copy_from_slice(&index.to_le_bytes()[..3]);
        map.insert(key, [0; VALUE], 0).unwrap();
    }
}

#[test]
fn a_job_with_too_many_processes_leaves_room_for_others_even_once_it_is_over() {
    let bench = bench!();
    crowd::<4, 32>(&bench, "tags", 8400);
    let script = "workload linger 127.0.0.1 0 8300
        (until [ -e $RIG/over ]; do sleep 0.2; done; workload linger 127.0.0.1 0 200; : >$RIG/crowded) &";
    let trouble = || {
        begin(&bench, &bench.scope, NOISY, &[("Crowd", script)]).succeed();
        bench.write("over", "");
        bench.wait_for("crowded");
    };
    let gaps = beside_quiet_jobs(&bench, trouble, 1)[&NOISY].gaps();
    assert!(gaps.contains(&"TRACKING_FAILED".to_owned()), "{gaps:?}");
}

/// The gaps of a job in whose pod this many containers run `entry`. The agent is stopped for that,
/// and unless `tie_first` for their start too.
fn with_containers(bench: &Bench, count: u32, entry: &str, tie_first: bool) -> Vec<String> {
    let pod = bench.scope.child("pod00000001-0000-4000-8000-000000000000");
    let wait = "until [ -e $RIG/resume ]; do sleep 0.2; done";
    let job = begin(bench, &pod.child("runner"), NOISY, &[("Wait", wait)]);
    wait_until_open(bench, 1);
    let gate = "workload tcp 198.51.100.10 $1; until [ -e $RIG/go ]; do sleep 0.2; done";
    bench.write(
        "entry.sh",
        format!("cd $(mktemp -d $RIG/XXXXXX); {gate}; {entry}"),
    );
    let start = |number| {
        let cgroup = pod.child(&format!("{number:064}"));
        bench
            .shell_in(&cgroup, &format!("exec sh $RIG/entry.sh {number}"))
            .spawn()
            .unwrap()
    };
    let trouble = || {
        if !tie_first {
            bench.signal_agent(Signal::SIGSTOP);
        }
        let containers: Vec<_> = (1..=count).map(start).collect();
        if tie_first {
            eventually("the containers to be tied", || {
                let associations = bench.profiles_so_far().swap_remove(0).associations;
                let ports = associations.iter().flat_map(|found| &found.remote_ports);
                (ports.count() == count as usize).then_some(())
            });
            bench.signal_agent(Signal::SIGSTOP);
        }
        bench.write("go", "");
        for mut container in containers {
            assert!(container.wait().unwrap().success());
        }
        bench.resume();
        job.succeed();
    };
    beside_quiet_jobs(bench, trouble, 1)[&NOISY].gaps()
}

#[test]
fn a_jobs_containers_draw_on_its_share() {
    let gaps = with_containers(&bench!(), 6, &FLOOD.replace("seq 50", "seq 10"), true);
    assert!(
        gaps.iter().any(|gap| gap.starts_with("EVENTS_LOST")),
        "{gaps:?}"
    );
}

#[test]
fn an_entry_that_execs_without_end_does_not_fill_the_table_of_units() {
    for tie_first in [true, false] {
        let bench = bench!();
        crowd::<8, 56>(&bench, "units", 40);
        bench.write("again.sh", "[ $1 = 0 ] || exec sh $0 $(($1 - 1))");
        let gaps = with_containers(&bench, 1, "exec sh $RIG/again.sh 60", tie_first);
        assert_eq!(gaps, [""; 0]);
    }
}

#[test]
fn a_restart_interrupts_only_the_job_that_is_in_the_middle_of_a_message() {
    let mut bench = bench!();
    let half = format!("printf 'GET / HT' | workload trickle a.test 80 & {PAUSE}");
    let noisy = begin(&bench, &bench.scope, NOISY, &[("Half", &half)]);
    let quiet = begin(&bench, &bench.scope, QUIET[0], &[("Wait", PAUSE), FETCH]);
    wait_until_open(&bench, 2);
    eventually("the connection", || {
        bench
            .profiles_so_far()
            .into_iter()
            .find(|job| !job.workload().is_empty())
    });
    assert_eq!(bench.stop_agent(Signal::SIGTERM), Some(0));
    bench.start_agent();
    bench.resume();
    noisy.succeed();
    quiet.succeed();
    let mut profiles = [bench.next_profile(), bench.next_profile()];
    profiles.sort_by_key(|profile| profile.run.as_ref().unwrap().run_id);
    let gaps = profiles.map(|profile| profile.gaps());
    assert_eq!(gaps, [&[][..], &["AGENT_INTERRUPTED: the agent stopped"]]);
}
