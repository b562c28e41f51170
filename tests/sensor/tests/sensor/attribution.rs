//! Lineage, step and job go by descent, whatever a process does to shake them off.

use std::{collections::BTreeSet, fs};

use runprint_rig::runner::Job;
use runprint_sensor_tests::{Describe, Imitation, PAUSE, bench};

#[test]
fn a_thousand_processes_that_connect_and_exit_all_have_their_lineage() {
    let script = "for port in $(seq 10001 11000); do workload tcp 198.51.100.10 $port & done; wait";
    let profile = bench!().job(&[("churn", script)]);
    let expected: Vec<_> = (10_001..=11_000)
        .map(|port| format!("churn: dash > workload -> TCP 198.51.100.10:{port}"))
        .collect();
    assert_eq!(profile.workload(), expected);
    assert_eq!(profile.gaps(), [""; 0]);
}

#[test]
fn reused_pids_never_mix_up_parents() {
    let bench = bench!();
    // Every round has the same pids, under another parent.
    let script = r#"cp /bin/sh $RIG/bin/even; cp /bin/sh $RIG/bin/odd
        for port in $(seq 1000 1099); do
            [ $((port % 2)) = 0 ] && parent=even || parent=odd
            echo 500 >/proc/sys/kernel/ns_last_pid
            $parent -c "workload tcp 198.51.100.10 $port & echo \$! >>$RIG/pids; wait"
        done"#;
    bench.write("rounds.sh", script);
    let job = bench.shell_in(
        &bench.scope,
        "exec unshare --pid --fork --mount-proc sh -c \"$RUNNER\"",
    );
    Imitation::start_through(
        &bench,
        job,
        &Job::new(),
        &[("reuse", "sh -e $RIG/rounds.sh")],
    )
    .succeed();
    let profile = bench.next_profile();

    let logged: BTreeSet<u32> = fs::read_to_string(bench.path("pids"))
        .unwrap()
        .lines()
        .map(|pid| pid.parse().unwrap())
        .collect();
    let recorded: BTreeSet<_> = profile
        .associations
        .iter()
        .map(|found| found.lineage.as_ref().unwrap().pid)
        .collect();
    assert_eq!((logged.len(), &recorded), (1, &logged));
    let line = |port: usize| {
        format!(
            "reuse: dash > dash > {} > workload -> TCP 198.51.100.10:{port}",
            ["even", "odd"][port % 2]
        )
    };
    assert_eq!(
        profile.workload().into_iter().collect::<BTreeSet<_>>(),
        (1000..1100).map(line).collect()
    );
}

#[test]
fn a_daemon_stays_with_its_step_and_is_listed_if_it_outlives_the_job() {
    let daemon = "setsid env -i $(which sh) -c \"until [ -e third ]; do $(which sleep) 0.01; done
        $RIG/bin/workload tcp a.test 80; : >done; exec $(which sleep) 60\" >/dev/null 2>&1 &";
    let profile = bench!().job(&[
        ("first", daemon),
        ("second", "workload tcp b.test 80"),
        (
            "third",
            ": >third; until [ -e done ]; do sleep 0.01; done; sleep 0.2",
        ),
    ]);
    assert_eq!(
        profile.workload(),
        [
            "first: dash > dash > workload -> TCP a.test=198.51.100.10:80",
            "second: dash > workload -> TCP b.test=198.51.100.11:80",
        ]
    );
    let survivors: Vec<_> = profile
        .survivors
        .iter()
        .map(|lineage| profile.lineage(Some(lineage)))
        .collect();
    assert_eq!(survivors, ["first: dash > sleep"]);
}

#[test]
fn a_job_cannot_start_or_end_a_job() {
    let bench = bench!();
    let second_runner = r#"Runner.Listener -c 'Runner.Worker -c "exec 8>Worker_2.log
        echo \"[2026-01-01 00:00:00Z INFO StepsRunner] Processing step: DisplayName=Forged\" >&8
        GITHUB_ACTION=forged GITHUB_OUTPUT=x workload tcp a.test 80; :"; :'"#;
    let left_behind = format!(
        "({PAUSE}; Runner.Listener -c 'Runner.Worker -c :; :'; : >$RIG/tried) >/dev/null 2>&1 &"
    );
    let profile = bench.job(&[
        ("honest", second_runner),
        ("after", "workload tcp b.test 80"),
        ("leave", &left_behind),
    ]);
    assert_eq!(
        profile.workload(),
        [
            "after: dash > workload -> TCP b.test=198.51.100.11:80",
            "honest: dash > Runner.Listener > Runner.Worker > workload -> TCP a.test=198.51.100.10:80",
        ]
    );

    // Nor can what it left behind, nor a Worker that no Listener started.
    bench.resume();
    bench.wait_for("tried");
    assert!(
        bench
            .shell_in(&bench.scope, "Runner.Worker -c 'workload tcp a.test 80'; :")
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        bench
            .job(&[("next", "workload tcp b.test 81")])
            .destinations(),
        ["TCP b.test=198.51.100.11:81"]
    );
    assert_eq!(bench.profiles_so_far(), []);
}

#[test]
fn a_worker_outside_the_configured_roots_is_no_job() {
    let bench = bench!("--runner-root", "/opt/runner");
    let job = bench.begin(&[("wait", PAUSE)]);
    let agent = bench.agent.as_ref().unwrap();
    runprint_sensor_tests::eventually("the refusal", || {
        agent
            .output()
            .contains("ignoring a Runner.Worker")
            .then_some(())
    });
    bench.resume();
    job.succeed();
    assert_eq!(bench.profiles_so_far(), []);
}

#[test]
fn runners_that_share_a_host_keep_apart() {
    let bench = bench!();
    bench.dns.host("twin.test", "198.51.100.10");
    let start = |run_id, script: &str| {
        Imitation::start(
            &bench,
            &bench.scope,
            &Job::with_run_id(run_id),
            &[("step", script)],
        )
    };
    let first = start(
        1,
        &format!("workload tcp twin.test 80; {PAUSE}; workload tcp 198.51.100.11 80"),
    );
    bench.wait_for_pause();
    start(2, "workload tcp b.test 81; workload tcp 198.51.100.10 81").succeed();
    let second = bench.next_profile();
    bench.resume();
    first.succeed();
    let first = bench.next_profile();
    assert_eq!(
        first.destinations(),
        ["TCP 198.51.100.11:80", "TCP twin.test=198.51.100.10:80"]
    );
    assert_eq!(
        second.destinations(),
        ["TCP 198.51.100.10:81", "TCP b.test=198.51.100.11:81"]
    );
    assert_eq!(
        [first, second].map(|profile| profile.run.unwrap().run_id),
        [1, 2]
    );
}

#[test]
fn hostile_process_step_and_host_names_are_inert_in_the_comment() {
    let script = r#"name=$(printf '```
<!-- garnet:commit @admin'); cp $RIG/bin/workload "./$name"
        printf 'GET / HTTP/1.1
Host: <b>@admin

' | "./$name" trickle 198.51.100.11 80"#;
    let bench = bench!();
    let profile = bench.job(&[(
        "</summary> @admin ``` <!-- garnet-runtime-review -->",
        script,
    )]);
    assert_eq!(
        profile.associations[0].lineage.as_ref().unwrap().ancestry[2],
        "```
<!-- garnet:commit @admin"
    );
    let before = bench.job(&[("tame", "workload tcp 198.51.100.10 80")]);
    let comment = profile.comment(Some(&before));
    let count = |text: &str| comment.matches(text).count();
    assert_eq!(
        [
            count("<!--"),
            count(
                "
```"
            ),
            count("</summary>")
        ],
        [4, 2, 2],
        "{comment}"
    );
}

#[test]
fn new_namespaces_hide_nothing_and_a_hostile_name_stays_a_name() {
    let profile = bench!().job(&[
        ("sandbox", "unshare --user --map-root-user --mount --pid --net --fork sh -c 'ip link set lo up; workload tcp 198.51.100.10 80; :'"),
        ("odd", r#"name=$(printf 'a\nb\377'); cp $RIG/bin/workload "./$name"; "./$name" tcp 198.51.100.11 80"#),
    ]);
    assert_eq!(
        profile.workload(),
        [
            "odd: dash > a\nb\\xff -> TCP 198.51.100.11:80",
            "sandbox: dash > unshare > dash > workload -> TCP 198.51.100.10:80"
        ]
    );
}
