//! Many jobs, and an ingest that does not answer.

use std::{
    fs,
    time::{Duration, Instant},
};

use aya::maps::{HashMap, Map, MapData};
use nix::sys::signal::Signal;
use runprint_sensor_tests::{Bench, Describe, bench, eventually};

#[test]
fn an_agent_that_is_stopped_right_after_each_job_delivers_them_all() {
    let mut bench = bench!();
    for (port, signal) in (1..=10).zip([Signal::SIGINT, Signal::SIGTERM].into_iter().cycle()) {
        bench
            .begin(&[("short", &format!("workload tcp a.test {port}"))])
            .succeed();
        assert_eq!(bench.stop_agent(signal), Some(0));
        let profile = bench.next_profile();
        assert_eq!(
            (profile.destinations(), profile.gaps()),
            (vec![format!("TCP a.test=198.51.100.10:{port}")], vec![])
        );
        bench.start_agent();
    }
}

#[test]
fn a_profile_is_sent_within_a_second_of_the_workers_exit() {
    let bench = bench!();
    bench
        .begin(&[("short", "workload tcp a.test 80")])
        .succeed();
    let ended = Instant::now();
    bench.next_profile();
    assert!(
        ended.elapsed() < Duration::from_secs(1),
        "{:?}",
        ended.elapsed()
    );
}

#[test]
fn batches_wait_on_disk_for_ingest_and_survive_a_kill() {
    let mut bench = bench!();
    bench.set_ingest_down(true);
    bench
        .begin(&[("unsent", "workload tcp a.test 80")])
        .succeed();
    let has_ended = |bench: &Bench| {
        bench
            .agent
            .as_ref()
            .unwrap()
            .output()
            .split_once("job ended")
            .is_some_and(|(_, rest)| rest.contains("cannot send"))
    };
    eventually("a failed send", || has_ended(&bench).then_some(()));
    bench.stop_agent(Signal::SIGKILL);
    bench.set_ingest_down(false);
    bench.start_agent();
    let profile = bench.next_profile();
    assert_eq!(
        (profile.destinations(), profile.gaps()),
        (vec!["TCP a.test=198.51.100.10:80".to_owned()], vec![])
    );
}

#[test]
fn a_full_spool_costs_completeness_and_says_so() {
    let mut bench = bench!("--spool-mib", "1");
    let earlier = bench.path("agent/spool");
    bench.set_ingest_down(true);
    // Earlier jobs fill the spool to its reserve.
    while fs::read_dir(&earlier).unwrap().count() < 192 {
        bench.begin(&[]).succeed();
    }
    bench
        .begin(&[("dropped", "workload tcp a.test 80")])
        .succeed();
    bench.stop_agent(Signal::SIGINT);
    bench.set_ingest_down(false);
    bench.start_agent();
    eventually("the spool to empty", || {
        fs::read_dir(&earlier)
            .unwrap()
            .next()
            .is_none()
            .then_some(())
    });
    let last = bench.profiles_so_far().pop().unwrap();
    assert_eq!(
        (last.gaps(), last.run.is_some()),
        (vec!["SPOOL_FULL".to_owned()], true)
    );
}

/// The agent's own memory in KiB, and the entries in its tag and unit maps.
fn footprint(bench: &Bench) -> (u64, usize, usize) {
    fn entries<K: aya::Pod, V: aya::Pod>(path: std::path::PathBuf) -> usize {
        HashMap::<_, K, V>::try_from(Map::HashMap(MapData::from_pin(path).unwrap()))
            .unwrap()
            .keys()
            .count()
    }
    let status = fs::read_to_string(format!(
        "/proc/{}/status",
        bench.agent.as_ref().unwrap().pid()
    ))
    .unwrap();
    let memory = status.lines().find_map(|line| {
        line.strip_prefix("RssAnon:")?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    });
    (
        memory.unwrap(),
        entries::<u32, [u8; 32]>(bench.path("bpf/tags")),
        entries::<u64, [u8; 56]>(bench.path("bpf/units")),
    )
}

#[test]
fn memory_and_maps_are_flat_after_a_thousand_jobs() {
    let bench = bench!("--ring-kib", "256");
    let mut footprints = Vec::new();
    for hundred in 0..10 {
        for _ in 0..99 {
            bench.job(&[("step", &format!("workload tcp a.test {}", 1000 + hundred))]);
        }
        // The ring overflows, so that this job's exits are never read.
        bench.signal_agent(Signal::SIGSTOP);
        bench
            .begin(&[(
                "flood",
                "workload sweep 198.51.100.10 10000 3000; workload resolve a.test 80",
            )])
            .succeed();
        bench.signal_agent(Signal::SIGCONT);
        assert!(
            bench
                .next_profile()
                .gaps()
                .iter()
                .any(|gap| gap.starts_with("EVENTS_LOST"))
        );
        footprints.push(footprint(&bench));
    }
    println!("KiB, tags and units after each hundred jobs: {footprints:?}");
    assert!(
        footprints
            .iter()
            .all(|(_, tags, units)| (*tags, *units) == (0, 0)),
        "{footprints:?}"
    );
    assert!(footprints[9].0 <= footprints[1].0 + 256, "{footprints:?}");
    assert_eq!(
        fs::read_dir(bench.path("agent/journals")).unwrap().count(),
        0
    );
}
