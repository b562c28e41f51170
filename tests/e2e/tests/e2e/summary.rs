//! The step summary is public in a public repository, so the operator's masks must reach it.

use std::fs;

use runprint_e2e::{Backends, World};
use runprint_fake_github::FakeGitHub;
use runprint_rig::{rig, runner::Job};

#[test]
fn the_services_masks_apply_with_no_flag_on_the_runner() {
    let flags = "--mask-host corp.test,198.51.100.128/25";
    let world = World::start(rig!(), Backends::Embedded, FakeGitHub::new(), flags);
    let dns = &world.rig.dns;
    dns.host("db.corp.test", "198.51.100.200")
        .host("a.test", "198.51.100.10");
    let script = "workload tcp db.corp.test 5432; workload tcp a.test 80; sleep 2
        for private in true false; do
            echo \"{\\\"repository\\\": {\\\"private\\\": $private}}\" >event
            GITHUB_EVENT_PATH=event GITHUB_STEP_SUMMARY=$RIG/$private runprint-agent hook --deadline 1m
        done";
    world.run(Job::new().run("Reach db.corp.test", script), |_| {});

    let read = |name| fs::read_to_string(world.rig.path(name)).unwrap();
    let (private, public) = (read("true"), read("false"));
    for hidden in ["db.corp.test", "198.51.100.200"] {
        assert!(private.contains(hidden), "{private}");
        assert!(!public.contains(hidden), "{public}");
    }
    for shown in ["a.test", "198.51.100.10", "5432", ".masked.invalid"] {
        assert!(public.contains(shown), "{public}");
    }
}
