//! The spool under a noisy job, a full disk and a stop.

use std::{fs, process::Command};

use nix::sys::signal::Signal;
use prost::Message;
use runprint_model::v1::Envelope;
use runprint_rig::disk::Disk;
use runprint_sensor_tests::{Bench, Describe, PAUSE, bench, eventually, rig};

const METRICS: &str = "127.0.0.1:9464";
const REACH: (&str, &str) = ("Fetch", "workload tcp a.test 80");
const REACHED: [&str; 1] = ["TCP a.test=198.51.100.10:80"];

fn metric(name: &str) -> u64 {
    let mut curl = Command::new("curl");
    let page = curl.env_clear().arg("-s").arg(format!("{METRICS}/metrics"));
    let page = String::from_utf8(page.output().unwrap().stdout).unwrap();
    let name = format!("runprint_agent_{name} ");
    let value = page.lines().find_map(|line| line.strip_prefix(&name));
    value.map_or(0, |value| value.parse().unwrap())
}

#[test]
fn a_noisy_job_fills_its_share_and_costs_a_quiet_one_nothing() {
    let mut bench =
        Bench::without_agent(rig!(), &["--spool-mib", "1", "--metrics-listen", METRICS]);
    // Earlier jobs leave 36 of the 192 blocks that are shared, so that it need not run for long.
    for job in 0..156 {
        let batch = Envelope {
            job_id: vec![job; 16],
            sequence: 1,
            ..Envelope::default()
        };
        let body = batch.encode_to_vec();
        let checksum = crc32fast::hash(&body).to_be_bytes();
        let file = [b"RPS1", &checksum, &body[..]].concat();
        bench.write(&format!("agent/spool/{job:020}.batch"), file);
    }
    bench.set_ingest_down(true);
    bench.start_agent();
    // Each name is new and does not compress.
    let script = "until [ -e $RIG/enough ]; do
            od -An -v -w120 -tx1 -N6000 /dev/urandom | tr -d ' ' | sed 's/.\\{60\\}/&./g; s/$/test/' |
                xargs getent ahostsv4 >/dev/null || sleep 0.1
        done";
    let noisy = bench.begin(&[("Noise", script)]);
    let dropped = r#"gaps_total{kind="GAP_KIND_SPOOL_FULL"}"#;
    eventually("events to be dropped", || {
        (metric(dropped) > 0).then_some(())
    });
    bench.begin(&[REACH]).succeed();
    eventually("the quiet job's end", || {
        (metric("open_jobs") == 1).then_some(())
    });
    bench.write("enough", "");
    noisy.succeed();
    assert!(metric("events_total") > metric(dropped));
    assert!((180 << 12..metric("spool_limit_bytes")).contains(&metric("spool_bytes")));

    bench.set_ingest_down(false);
    let mut profiles = [bench.next_profile(), bench.next_profile()];
    profiles.sort_by_key(|profile| profile.gaps().len());
    let [quiet, noisy] = profiles;
    assert_eq!(quiet.gaps(), [""; 0]);
    assert_eq!(quiet.destinations(), REACHED);
    assert_eq!(noisy.gaps(), ["SPOOL_FULL"]);
    eventually("an empty spool", || {
        (metric("spool_batches") == 0).then_some(())
    });
}

#[test]
fn a_full_disk_costs_nothing_and_a_stop_then_still_sends_all() {
    let rig = rig!();
    let disk = Disk::mount(&rig.path("agent"), 1);
    let mut bench = Bench::start(rig, &["--metrics-listen", METRICS]);
    disk.fill();
    let profile = bench.job(&[REACH]);
    assert_eq!(profile.gaps(), [""; 0]);
    assert_eq!(profile.destinations(), REACHED);
    assert!(metric("spool_write_failures_total") > 0);

    let job = bench.begin(&[REACH, ("Wait", PAUSE)]);
    bench.wait_for_pause();
    assert_ne!(bench.stop_agent(Signal::SIGTERM), Some(0));
    assert_eq!(bench.profiles_so_far()[0].destinations(), REACHED);
    bench.start_agent();
    bench.resume();
    job.succeed();
    assert!(!bench.next_profile().gaps().is_empty());
}

#[test]
fn sigterm_sends_what_is_in_the_spool() {
    let mut bench = bench!();
    bench.set_ingest_down(true);
    bench.begin(&[REACH]).succeed();
    // Stopped, it cannot send before it has the signal.
    bench.signal_agent(Signal::SIGSTOP);
    bench.set_ingest_down(false);
    bench.signal_agent(Signal::SIGTERM);
    assert_eq!(bench.stop_agent(Signal::SIGCONT), Some(0));

    let profile = bench.next_profile();
    assert_eq!(profile.gaps(), [""; 0]);
    assert_eq!(profile.destinations(), REACHED);
    assert_eq!(fs::read_dir(bench.path("agent/spool")).unwrap().count(), 0);
}
