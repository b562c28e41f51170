//! The real runner and the real Docker daemon.

use nix::sys::signal::Signal;
use runprint_rig::{cgroup::Cgroup, runner::Job, tools::Daemon};
use runprint_sensor_tests::{Bench, Describe, PAUSE, bench, eventually};

const IMAGE: &str = "images.test/tools";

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
fn on_a_shared_daemon_a_job_has_its_own_containers_and_gaps_for_the_rest() {
    let bench = bench!();
    let _docker = start_docker(&bench, &bench.scope.child("docker"));
    let as_host = |script: &str| {
        assert!(
            bench
                .shell_in(&bench.scope, &format!("{{ {script}; }} >/dev/null"))
                .status()
                .unwrap()
                .success()
        );
    };
    assert_eq!(
        bench
            .job(&[("pull", &format!("docker pull -q {IMAGE}"))])
            .gaps(),
        ["DAEMON_NOT_FOLLOWED: an image pull"]
    );

    // Someone else's container runs beside the job's, and gets into no profile.
    as_host(&format!("docker run -d --name theirs {IMAGE} sleep 600"));
    let job = bench.begin(&[
        ("run", &format!("docker run --rm {IMAGE} workload tcp a.test 1; docker run -d --name ours {IMAGE} sleep 600 >/dev/null")),
        ("exec", &format!("docker exec ours sh -c 'exec /bin/workload tcp a.test 2'; {PAUSE}")),
    ]);
    bench.wait_for_pause();
    as_host("docker exec theirs workload tcp b.test 3");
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
        profile.gaps(),
        [
            "DAEMON_NOT_FOLLOWED: a container that cannot be tied to a job",
            "DAEMON_NOT_FOLLOWED: a container that was asked for and never seen"
        ]
    );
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
