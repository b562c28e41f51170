//! `make test` runs the short version, and `make faults` the full one.

use std::{env, sync::LazyLock, thread, time::SystemTime};

use runprint_faults::{Backends, Faults, NEW_HOSTS, Outcome, Scenario, Workload, violations};
use runprint_rig::can_load_probes;
use runprint_sensor_tests::Describe;

const SHORT: Workload = Workload {
    pulls: 4,
    jobs_per_head: 3,
    agents: 3,
};
const FULL: Workload = Workload {
    pulls: 20,
    jobs_per_head: 5,
    agents: 4,
};

static UNDISTURBED: LazyLock<Outcome> = LazyLock::new(|| {
    let (backends, workload) = (Backends::Embedded, SHORT);
    Scenario { backends, workload }.undisturbed()
});

fn seed() -> Option<u64> {
    let text = env::var("RUNPRINT_TEST_SEED").ok();
    let text = text.filter(|text| !text.is_empty());
    text.map(|text| text.parse().expect("a seed is a number"))
}

fn a_few_jobs(backends: Backends) {
    if !can_load_probes() {
        return;
    }
    let faults = Faults {
        seed: seed().unwrap_or(1),
        rounds: 1,
    };
    let workload = SHORT;
    thread::scope(|scope| {
        scope.spawn(|| LazyLock::force(&UNDISTURBED));
        Scenario { backends, workload }.disturbed(faults, || &UNDISTURBED);
    });
}

#[test]
fn a_few_jobs_on_kafka_and_postgres() {
    a_few_jobs(Backends::Kafka);
}

#[test]
fn a_few_jobs_on_the_embedded_default() {
    a_few_jobs(Backends::Embedded);
}

fn two_hundred_jobs(backends: Backends) {
    assert!(can_load_probes());
    assert_eq!(FULL.jobs(), 200);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let faults = Faults {
        seed: seed().unwrap_or(now % 1_000_000),
        rounds: 4,
    };
    let workload = FULL;
    let scenario = Scenario { backends, workload };
    let undisturbed = scenario.undisturbed();
    scenario.disturbed(faults, || &undisturbed);
}

#[test]
#[ignore = "long: run `make faults`"]
fn two_hundred_jobs_on_kafka_and_postgres() {
    two_hundred_jobs(Backends::Kafka);
}

#[test]
#[ignore = "long: run `make faults`"]
fn two_hundred_jobs_on_the_embedded_default() {
    two_hundred_jobs(Backends::Embedded);
}

#[test]
fn each_promise_is_seen_to_break() {
    if !can_load_probes() {
        return;
    }
    let broken = |plant: &dyn Fn(&mut Outcome)| {
        let mut outcome = UNDISTURBED.clone();
        plant(&mut outcome);
        let wrong = violations(&outcome, &UNDISTURBED);
        let promises = wrong.iter().filter_map(|it| it.split(':').next());
        let mut promises: Vec<_> = promises.collect();
        promises.dedup();
        promises.join(" ")
    };
    assert_eq!(broken(&|_| {}), "");

    // A pull request's job, since the promise about profiles leaves out the scheduled ones.
    let victim = &UNDISTURBED.profiles_of(0)[0].id;
    let lose_a_profile = |outcome: &mut Outcome| drop(outcome.profiles.remove(victim));
    let promises = broken(&lose_a_profile);
    assert!(promises.starts_with("events profiles"), "{promises}");
    let lose_an_event = |outcome: &mut Outcome| {
        outcome
            .profiles
            .get_mut(victim)
            .unwrap()
            .associations
            .remove(0);
    };
    assert_eq!(broken(&lose_an_event), "events profiles");
    let store_twice = |outcome: &mut Outcome| {
        let mut copy = outcome.profiles[victim].clone();
        copy.id = "a copy".into();
        outcome.profiles.insert(copy.id.clone(), copy);
    };
    assert_eq!(broken(&store_twice), "events profiles");

    let mut profiles = UNDISTURBED.profiles.values();
    let alerted = profiles.find(|it| it.destinations().concat().contains(NEW_HOSTS[0]));
    let alerted = &alerted.unwrap().id;
    let lose_a_nightly = |outcome: &mut Outcome| drop(outcome.profiles.remove(alerted));
    assert_eq!(broken(&lose_a_nightly), "events");
    let leave_out_of_alerts = |outcome: &mut Outcome| {
        outcome.profiles.get_mut(alerted).unwrap().id = "in no alert".into();
    };
    assert_eq!(broken(&leave_out_of_alerts), "events alerts");

    let comment_twice = |outcome: &mut Outcome| outcome.comments[0].extend_from_within(..);
    assert_eq!(broken(&comment_twice), "comments");
    assert_eq!(broken(&|outcome| outcome.comments.swap(0, 1)), "comments");
    let misreport = |outcome: &mut Outcome| {
        let body = &mut outcome.comments[0][0];
        *body = body.replace("registry", "register");
    };
    assert_eq!(broken(&misreport), "comments");
}
