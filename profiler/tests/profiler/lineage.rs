//! Who is shown behind a connection.

use runprint_model::{Timestamp, v1::Origin};

use crate::events::*;

#[test]
fn a_fork_that_has_not_execd_is_shown_as_its_parent() {
    check(
        [
            fork(3, SHELL),
            reach(3, "a.test"),
            fork(4, 3),
            exec(4, "curl"),
            reach(4, "b.test"),
        ],
        &[
            "Worker *bash -> a.test [443]",
            "Worker *bash *curl -> b.test [443]",
        ],
    );
}

#[test]
fn an_exec_replaces_the_name_and_earlier_connections_keep_theirs() {
    check(
        [
            fork(3, SHELL),
            exec(3, "env"),
            reach(3, "a.test"),
            exec(3, "node"),
            reach(3, "a.test"),
        ],
        &[
            "Worker *bash *env -> a.test [443]",
            "Worker *bash *node -> a.test [443]",
        ],
    );
}

#[test]
fn ancestry_is_frozen_at_fork() {
    check(
        [
            fork(3, SHELL),
            exec(SHELL, "python"),
            exit(SHELL),
            exec(3, "curl"),
            reach(3, "a.test"),
        ],
        &["Worker *bash *curl -> a.test [443]"],
    );
}

#[test]
fn the_outermost_package_is_inherited_and_every_script_is_listed() {
    let profile = profile_of([
        fork(3, SHELL),
        postinstall(3, "outer"),
        exec(3, "node"),
        fork(4, 3),
        postinstall(4, "inner"),
        reach(4, "a.test"),
        reach(SHELL, "b.test"),
    ]);
    assert_eq!(
        lines(&profile),
        [
            "Worker *bash *node *dash [outer] -> a.test [443]",
            "Worker *bash -> b.test [443]"
        ]
    );
    let scripts = profile.install_scripts.iter();
    let scripts: Vec<_> = scripts
        .map(|run| path(run.lineage.as_ref().unwrap()))
        .collect();
    assert_eq!(
        scripts,
        [
            "Worker *bash *dash [outer]",
            "Worker *bash *node *dash [inner]"
        ]
    );
    assert_eq!(profile.install_scripts[0].script, "postinstall");
}

#[test]
fn a_step_ends_with_its_first_process_and_keeps_its_daemon() {
    let profile = profile_of([
        fork(3, SHELL),
        exec(3, b"a\xff"),
        exit(SHELL),
        begin_step(4, ROOT, 2),
        exec(4, "node"),
        reach(3, "a.test"),
        exit(3),
        name_step(1, "Install", false),
    ]);
    let second = |time: Option<Timestamp>| time.map(|time| time.seconds - STARTED_AT);
    let [first, unnamed] = &profile.steps[..] else {
        panic!("{:?}", profile.steps)
    };
    assert_eq!((first.id, first.name.as_str()), (1, "Install"));
    assert_eq!(first.programs, ["a\\xff", "bash"]);
    assert_eq!(
        (second(first.started_at), second(first.ended_at)),
        (Some(2), Some(6))
    );
    assert_eq!((unnamed.id, unnamed.name.as_str()), (2, ""));
    assert_eq!(
        (second(unnamed.started_at), unnamed.ended_at),
        (Some(7), None)
    );
    let association = &profile.associations[0];
    let lineage = association.lineage.as_ref().unwrap();
    assert_eq!((lineage.step, lineage.pid), (1, 103));
    assert_eq!(second(association.first_contact_at), Some(9));
    assert_eq!(second(profile.ended_at), Some(14));
}

#[test]
fn the_root_scaffolding_and_the_host_are_substrate() {
    check(
        [
            reach(ROOT, "github.test"),
            begin_step(3, ROOT, 2),
            exec(3, "tar"),
            reach(3, "a.test"),
            name_step(2, "", true),
            adopt(4, 0, "systemd", Origin::Host),
            fork(5, 4),
            exec(5, "chronyd"),
            reach(5, "time.test"),
        ],
        &[
            "Worker -> github.test [443] (substrate)",
            "Worker tar -> a.test [443] (substrate)",
            "systemd chronyd -> time.test [443] (substrate)",
        ],
    );
}

#[test]
fn a_descendant_of_the_root_is_workload_without_a_step_or_an_exec() {
    check(
        [
            adopt(3, ROOT, "node", Origin::Descendant),
            reach(3, "a.test"),
            begin_step(4, ROOT, 2),
            reach(4, "b.test"),
        ],
        &["Worker node -> a.test [443]", "Worker -> b.test [443]"],
    );
}

#[test]
fn delegated_work_is_workload_below_scaffolding_and_with_no_step() {
    check(
        [
            begin_step(3, ROOT, 2),
            exec(3, "docker"),
            name_step(2, "", true),
            adopt(4, 3, "", Origin::Delegated),
            exec(4, "sh"),
            fork(5, 4),
            exec(5, "wget"),
            reach(5, "a.test"),
            adopt(6, ROOT, "postgres", Origin::Delegated),
            reach(6, "b.test"),
        ],
        &[
            "Worker docker *sh *wget -> a.test [443]",
            "Worker *postgres -> b.test [443]",
        ],
    );
}

#[test]
fn unknown_processes_are_workload_with_a_hole() {
    check(
        [
            reach(50, "a.test"),
            fork(60, 59),
            exec(60, "curl"),
            reach(60, "b.test"),
            exec(70, "wget"),
            reach(70, "c.test"),
            adopt(80, ROOT, "nc", Origin::LineageLost),
            reach(80, "d.test"),
            exit(90),
        ],
        &[
            "? -> a.test [443]",
            "? *curl -> b.test [443]",
            "? *wget -> c.test [443]",
            "? Worker *nc -> d.test [443]",
        ],
    );
}

#[test]
fn survivors_are_the_jobs_own_processes_at_its_end() {
    let events = timed(opening().into_iter().chain([
        fork(3, SHELL),
        exec(3, "miner"),
        adopt(4, 0, "systemd", Origin::Host),
        adopt(5, ROOT, "dockerd", Origin::Delegated),
        exit(SHELL),
        ended(),
        exit(3),
    ]));
    let survivors = fold(&envelopes(&events, 3)).profile().survivors;
    assert_eq!(
        survivors.iter().map(path).collect::<Vec<_>>(),
        ["Worker *bash *miner"]
    );
}

#[test]
fn once_a_job_has_got_at_its_worker_the_workers_traffic_is_the_jobs() {
    use runprint_model::v1::{Accessed, Scope, event::Kind};
    let touch = Accessed {
        process: SHELL,
        reaches_root: true,
        ..Accessed::default()
    };
    let profile = profile_of([
        reach(ROOT, "before.test"),
        Kind::Accessed(touch),
        connect(ROOT, "198.51.100.2", 443, &["after.test"]),
    ]);
    let scopes: Vec<_> = profile
        .associations
        .iter()
        .map(runprint_model::v1::Association::scope)
        .collect();
    assert_eq!(scopes, [Scope::Substrate, Scope::Workload]);
    assert_eq!(
        profile.accesses[0].lineage.as_ref().unwrap().ancestry[1],
        "bash"
    );
}
