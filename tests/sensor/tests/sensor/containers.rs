//! Work that a job hands to a daemon, in the layouts of pods and of dedicated hosts.

use std::process::Child;

use runprint_rig::{cgroup::Cgroup, runner::Job};
use runprint_sensor_tests::{Bench, Describe, Imitation, PAUSE, bench};

/// Runs each line that it is sent as a shell command, as a build daemon runs what it is given.
const DAEMON: &str = "import os, socket, subprocess, sys
listener = socket.socket(socket.AF_UNIX); listener.bind(sys.argv[1]); listener.listen(); open(sys.argv[1] + '.ready', 'w')
while True:
    client, _ = listener.accept()
    subprocess.run(client.recv(4096), shell=True); client.close()";
const CLIENT: &str = "import socket, sys
daemon = socket.socket(socket.AF_UNIX); daemon.connect(sys.argv[1]); daemon.sendmsg([sys.argv[2].encode()]); daemon.recv(1)";

pub struct Daemon(Child);

impl Daemon {
    pub fn start(bench: &Bench, cgroup: &Cgroup, socket: &str) -> Self {
        Self::named("builder", bench, cgroup, socket)
    }

    fn named(name: &str, bench: &Bench, cgroup: &Cgroup, socket: &str) -> Self {
        bench.write("daemon.py", DAEMON);
        bench.write("client.py", CLIENT);
        let script = format!(
            "mkdir -p $(dirname {socket}); cp -n /usr/bin/python3 bin/{name} || :; exec {name} daemon.py {socket}"
        );
        let daemon = Self(bench.shell_in(cgroup, &script).spawn().unwrap());
        bench.wait_for(&format!("{socket}.ready"));
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn ask(socket: &str, command: &str) -> String {
    format!("/usr/bin/python3 $RIG/client.py $RIG/{socket} '{command}'")
}

#[test]
fn each_pod_has_its_sidecars_work_wherever_that_moves() {
    let bench = bench!();
    let outside = bench.scope.child("outside-any-pod");
    let pods = [1, 2].map(|number| {
        let pod = bench.scope.child(&format!(
            "kubepods/pod0000000{number}-0000-4000-8000-000000000000"
        ));
        let socket = format!("pod{number}/docker.sock");
        let sidecar = Daemon::start(&bench, &pod.child("dind"), &socket);
        let moved = format!(
            "echo 0 >{}/cgroup.procs; workload tcp b.test {number}; :",
            outside.path().display()
        );
        let script = format!(
            "{PAUSE}; {}; {}",
            ask(&socket, &format!("workload tcp a.test {number}; :")),
            ask(&socket, &moved)
        );
        (
            Imitation::start(
                &bench,
                &pod.child("runner"),
                &Job::with_run_id(number),
                &[("build", &script)],
            ),
            sidecar,
        )
    });
    runprint_sensor_tests::eventually("both jobs", || {
        (bench.profiles_so_far().len() == 2).then_some(())
    });
    bench.resume();
    for (job, _sidecar) in pods {
        job.succeed();
    }
    for profile in [bench.next_profile(), bench.next_profile()] {
        let number = profile.run.as_ref().unwrap().run_id;
        assert_eq!(
            profile.workload(),
            [
                format!(": builder > dash > workload -> TCP a.test=198.51.100.10:{number}"),
                format!(": builder > dash > workload -> TCP b.test=198.51.100.11:{number}"),
            ]
        );
        assert_eq!((profile.gaps(), profile.survivors), (vec![], vec![]));
    }
}

#[test]
fn a_shared_daemon_that_cannot_be_followed_is_a_gap() {
    let bench = bench!("--daemon-socket", "builder.sock");
    let _daemons = ["buildkitd.sock", "builder.sock", "harmless.sock"]
        .map(|socket| Daemon::start(&bench, &bench.scope, socket));
    let gap = ["DAEMON_NOT_FOLLOWED: a request that is not Docker's"];
    // A link under another name leads to the same daemon.
    let through_link = format!(
        "ln -s buildkitd.sock $RIG/link; {}",
        ask("link", "workload tcp a.test 80")
    );
    let profile = bench.job(&[("build", &through_link)]);
    assert_eq!(
        (profile.gaps(), profile.associations),
        (gap.map(String::from).to_vec(), vec![])
    );
    assert_eq!(
        bench.job(&[("build", &ask("builder.sock", ":"))]).gaps(),
        gap
    );
    assert_eq!(
        bench.job(&[("build", &ask("harmless.sock", ":"))]).gaps(),
        [""; 0]
    );
}

/// Docker's shim is such a helper, and on a busy host its parent can exit before its exec is over.
#[test]
fn an_engines_orphaned_helper_is_no_container_of_the_job_that_it_serves() {
    let bench = bench!();
    let _engine = Daemon::named("dockerd", &bench, &bench.scope, "docker.sock");
    let _runtime = Daemon::start(&bench, &bench.scope, "containerd.sock");
    let helper = "/usr/bin/python3 $RIG/client.py $RIG/containerd.sock \"touch $RIG/helped\"";
    let build = format!(
        "POST /build HTTP/1.1 2>/dev/null; ( (sleep 0.2; exec {helper}) & ); \
         until test -e $RIG/helped; do sleep 0.1; done"
    );
    let script = format!("{PAUSE}; {}", ask("docker.sock", &build));
    let job = bench.begin(&[("build", &script)]);
    runprint_sensor_tests::eventually("the job", || bench.profiles_so_far().pop());
    bench.resume();
    job.succeed();
    assert_eq!(bench.next_profile().gaps(), [""; 0]);
}

#[test]
fn on_a_dedicated_host_a_daemons_work_is_the_jobs_and_the_rest_is_substrate() {
    let bench = bench!("--dedicated-host");
    let _daemons =
        ["buildkitd.sock", "cron.sock"].map(|socket| Daemon::start(&bench, &bench.scope, socket));
    for _ in 0..2 {
        let script = format!(
            "{PAUSE}; {}; {}",
            ask("buildkitd.sock", "workload tcp a.test 80; :"),
            ask("cron.sock", "workload tcp b.test 80; :")
        );
        let job = bench.begin(&[("build", &script)]);
        runprint_sensor_tests::eventually("the job's start", || bench.profiles_so_far().pop());
        bench.resume();
        job.succeed();
        std::fs::remove_file(bench.path("resume")).unwrap();
        let profile = bench.next_profile();
        assert_eq!(
            profile.workload(),
            [": builder > dash > workload -> TCP a.test=198.51.100.10:80"]
        );
        assert!(
            profile.substrate().contains(
                &": /builder > dash > workload -> TCP b.test=198.51.100.11:80".to_owned()
            ),
            "{:?}",
            profile.substrate()
        );
        assert_eq!(profile.gaps(), [""; 0]);
    }
}

#[test]
fn a_service_that_the_job_had_systemd_start_is_a_gap_or_on_a_dedicated_host_workload() {
    for flags in [&[][..], &["--dedicated-host"]] {
        let bench = Bench::start(runprint_rig::rig!(), flags);
        let _systemd = Daemon::start(&bench, &bench.scope, "private");
        let cgroup = bench.scope.child("new.service");
        let start = format!(
            "echo 0 >{}/cgroup.procs; exec workload tcp a.test 80 # org.freedesktop.systemd1 StartUnit",
            cgroup.path().display()
        );
        let job = bench.begin(&[("start", &format!("{PAUSE}; {}", ask("private", &start)))]);
        runprint_sensor_tests::eventually("the job's start", || bench.profiles_so_far().pop());
        bench.resume();
        job.succeed();
        let profile = bench.next_profile();
        let expected = if flags.is_empty() {
            "DAEMON_NOT_FOLLOWED: a service that systemd started"
        } else {
            ": workload -> TCP a.test=198.51.100.10:80"
        };
        assert_eq!([profile.gaps(), profile.workload()].concat(), [expected]);
    }
}
