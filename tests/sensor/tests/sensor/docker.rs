//! The real runner and the real Docker daemon.

use nix::sys::signal::Signal;
use runprint_rig::{cgroup::Cgroup, runner::Job, tools::Daemon};
use runprint_sensor_tests::{Bench, Describe, Imitation, PAUSE, bench, eventually};

const IMAGE: &str = "images.test/tools";

const PULL: &str = "dash > docker > dockerd -> TCP images.test=198.51.100.22:443";

fn as_host(bench: &Bench, script: &str) {
    let output = bench.shell_in(&bench.scope, script).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn start_docker(bench: &Bench, home: &Cgroup) -> Daemon {
    bench.publish_image("tools", "workload tcp b.test 5432; exec sleep 600");
    bench.start_docker(home)
}

#[test]
fn job_containers_services_and_actions_belong_to_their_steps() {
    let bench = bench!();
    let _docker = start_docker(&bench, &bench.scope.child("docker"));
    let job = Job::new()
        .in_container(IMAGE)
        .with_service("postgres", IMAGE)
        .run("First", "/bin/workload tcp a.test 1")
        .run("Second", "/bin/workload tcp postgres 2")
        .uses_image("Action", IMAGE, "workload tcp a.test 3");
    let profile = bench.real_job(&job);
    let service = profile
        .associations
        .iter()
        .find(|found| found.remote_ports == [2])
        .expect("the service");
    assert_eq!(
        profile.workload(),
        [
            ": docker > busybox > workload -> TCP b.test=198.51.100.11:5432".to_owned(),
            "Action: docker > workload -> TCP a.test=198.51.100.10:3".to_owned(),
            "First: docker > busybox > workload -> TCP a.test=198.51.100.10:1".to_owned(),
            format!(
                "Second: docker > busybox > workload -> TCP postgres={}:2",
                service.remote_address
            ),
        ]
    );
    assert_eq!(profile.gaps(), [""; 0]);
}

#[test]
fn on_a_shared_daemon_a_job_has_its_own_pulls_and_containers() {
    let bench = bench!();
    let _docker = start_docker(&bench, &bench.scope.child("docker"));
    for _ in 0..2 {
        let profile = bench.job(&[("pull", &format!("docker pull -q {IMAGE}"))]);
        assert_eq!(
            (profile.workload(), profile.gaps()),
            (vec![format!("pull: {PULL}")], vec![])
        );
    }

    // Someone else's container runs beside the job's, and gets into no profile.
    as_host(
        &bench,
        &format!("docker run -d --name theirs {IMAGE} sleep 600"),
    );
    let job = bench.begin(&[
        ("run", &format!("docker run --rm {IMAGE} workload tcp a.test 1; docker run -d --name ours {IMAGE} sleep 600 >/dev/null")),
        ("exec", &format!("docker exec ours sh -c 'exec /bin/workload tcp a.test 2'; {PAUSE}")),
    ]);
    bench.wait_for_pause();
    as_host(&bench, "docker exec theirs workload tcp b.test 3");
    bench.resume();
    job.succeed();
    let profile = bench.next_profile();
    assert_eq!(
        profile.workload(),
        [
            "exec: dash > docker > workload -> TCP a.test=198.51.100.10:2",
            "run: dash > docker > workload -> TCP a.test=198.51.100.10:1"
        ]
    );
    assert_eq!(profile.gaps(), [""; 0]);
    let survivors: Vec<_> = profile
        .survivors
        .iter()
        .map(|lineage| profile.lineage(Some(lineage)))
        .collect();
    assert_eq!(survivors, ["run: dash > docker > busybox"]);

    // `record` watches only its own cgroup, and the container is not in it.
    let recorded = bench.shell_in(&bench.scope, &format!("runprint record --quiet --out out.json -- docker run --rm {IMAGE} workload tcp a.test 6")).status();
    assert!(recorded.unwrap().success());
    let profile = runprint_model::json::read(&std::fs::read(bench.path("out.json")).unwrap())
        .unwrap()
        .remove(0);
    assert_eq!(
        profile.gaps(),
        ["DAEMON_NOT_FOLLOWED: a container that was asked for and never seen"]
    );

    let by_name = format!(
        "docker create --name named {IMAGE} workload tcp a.test 4; docker start named; docker wait named"
    );
    let profile = bench.job(&[("by name", &by_name)]);
    assert_eq!(
        profile.workload(),
        ["by name: dash > docker > workload -> TCP a.test=198.51.100.10:4"]
    );
    assert_eq!(profile.gaps(), [""; 0]);
}

/// A build whose one step reaches a.test, and then waits until the test lets it go on.
fn begin_build(bench: &Bench, builder: &str) -> Imitation {
    let wait =
        "workload tcp a.test 1; until busybox wget -q http://198.51.100.10/go; do sleep 0.1; done";
    let script =
        format!("printf 'FROM {IMAGE}\\nRUN {wait}' | DOCKER_BUILDKIT={builder} docker build -");
    let job = bench.begin(&[("build", &script)]);
    eventually("the build's step", || {
        bench
            .web
            .requests()
            .into_iter()
            .find(|it| it.ends_with("/go"))
    });
    job
}

#[test]
fn a_shared_daemons_build_is_the_jobs_and_nobody_elses_container_is() {
    for builder in ["0", "1"] {
        let bench = bench!();
        let _docker = start_docker(&bench, &bench.scope.child("docker"));
        let job = begin_build(&bench, builder);
        bench.web.put("/go", "text/plain", "");
        job.succeed();
        let profile = bench.next_profile();
        let reached = profile.workload();
        let step = "build: dash > docker > busybox > workload -> TCP a.test=198.51.100.10:1";
        assert!(
            reached.contains(&format!("build: {PULL}")) && reached.contains(&step.into()),
            "{reached:?}"
        );
        assert_eq!(profile.gaps(), [""; 0]);
    }
}

#[test]
fn what_a_daemon_does_for_two_at_once_is_a_gap_and_enters_no_profile() {
    let bench = bench!();
    let _docker = start_docker(&bench, &bench.scope.child("docker"));
    bench.dns.host("private.test", "198.51.100.23");
    let builder = begin_build(&bench, "1");
    let pull = "docker pull -q private.test/tools";
    let other = Imitation::start(
        &bench,
        &bench.scope,
        &Job::with_run_id(2),
        &[("pull", pull)],
    );
    other.succeed();
    let gap = "DAEMON_NOT_FOLLOWED: a pull, build or push at the same time as somebody else's";
    let profile = bench.next_profile();
    assert_eq!(
        (profile.workload(), profile.gaps()),
        (vec![], vec![gap.to_owned()])
    );

    // Nor does the work of somebody who is in no job.
    as_host(
        &bench,
        &format!("{pull}; docker run --rm {IMAGE} workload tcp b.test 3"),
    );
    bench.web.put("/go", "text/plain", "");
    builder.succeed();
    let profile = bench.next_profile();
    let recorded = format!("{profile:?}");
    assert!(
        !recorded.contains("private.test") && !recorded.contains("\"b.test"),
        "{recorded}"
    );
    assert!(profile.gaps().contains(&gap.to_owned()));
}

#[test]
fn the_containers_of_a_jobs_own_daemon_have_their_names() {
    let bench = bench!();
    bench.publish_image("tools", "exec sleep 600");
    let (daemon, home) = (bench.install_docker(), bench.scope.child("docker"));
    let script = format!(
        "(echo 0 >{}/cgroup.procs; {daemon}) &
        until docker info >/dev/null 2>&1; do sleep 0.1; done
        docker run --rm {IMAGE} workload tcp a.test 1
        docker network create own; docker run -d --network own --name db {IMAGE}
        docker run --rm --network own {IMAGE} sh -c 'workload tcp b.test 2; workload tcp db 3'",
        home.path().display()
    );
    let profile = bench.job(&[("own", &script)]);
    let named = profile.associations.iter().filter_map(|it| {
        let name = it
            .remote_names
            .first()
            .map_or(&it.remote_address, |name| &name.name);
        (it.remote_ports[0] <= 3).then_some(name.as_str())
    });
    assert_eq!(named.collect::<Vec<_>>(), ["a.test", "b.test", "db"]);
    assert_eq!(profile.gaps(), [""; 0]);
}

#[test]
fn a_dind_sidecars_pulls_and_builds_are_the_jobs() {
    let bench = bench!();
    let pod = bench
        .scope
        .child("kubepods/pod00000001-0000-4000-8000-000000000000");
    let _docker = start_docker(&bench, &pod.child("dind"));
    let build = format!(
        "printf 'FROM {IMAGE}\\nRUN [\"workload\", \"tcp\", \"b.test\", \"2\"]' | docker build -"
    );
    let job = Job::new()
        .run(
            "Run",
            &format!("docker run --rm {IMAGE} workload tcp a.test 1"),
        )
        .run("Build", &build);
    bench.start_runner(&job, &pod.child("runner")).succeed();
    let profile = bench.next_profile();
    assert_eq!(
        profile.workload(),
        [
            ": dockerd -> TCP images.test=198.51.100.22:443",
            ": workload -> TCP b.test=198.51.100.11:2",
            "Run: bash > docker > workload -> TCP a.test=198.51.100.10:1",
        ]
    );
    assert_eq!(profile.gaps(), [""; 0]);
}

#[test]
fn nothing_in_a_container_opens_a_job_however_slow_the_agent_is() {
    let bench = bench!();
    let _docker = start_docker(&bench, &bench.scope.child("docker"));
    let pull = format!("docker pull -q {IMAGE}");
    let pulled = bench.shell_in(&bench.scope, &pull).output().unwrap();
    assert!(pulled.status.success());

    // The entry execs again, which looks like another entry.
    let disguised = "workload tcp a.test 4; read go
        busybox cp /bin/busybox /bin/Runner.Listener; busybox cp /bin/workload /bin/Runner.Worker
        exec -a sh /bin/Runner.Listener -c \"/bin/Runner.Worker orphan a.test 5; :\"";
    let step = format!("{{ {PAUSE}; echo; }} | docker run -i --rm {IMAGE} sh -c '{disguised}'");
    let job = bench.begin(&[("disguise", &step)]);
    eventually("the container to be tied to the job", || {
        let mut jobs = bench.profiles_so_far().into_iter();
        jobs.find(|job| !job.workload().is_empty())
    });
    bench.signal_agent(Signal::SIGSTOP);
    bench.resume();
    let has_succeeded = job.finish();
    bench.signal_agent(Signal::SIGCONT);
    assert!(has_succeeded);

    let profile = bench.next_profile();
    assert_eq!(
        profile.workload(),
        [
            "disguise: dash > docker > Runner.Listener > Runner.Worker -> TCP a.test=198.51.100.10:5",
            "disguise: dash > docker > busybox > workload -> TCP a.test=198.51.100.10:4"
        ]
    );
    assert_eq!(profile.gaps(), [""; 0]);
}
