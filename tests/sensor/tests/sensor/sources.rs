//! Files and scripts with the real runner, Git, Node.js and Docker.

use runprint_model::{activity::activities, v1::Profile};
use runprint_rig::runner::Job;
use runprint_sensor_tests::{Describe, bench};
use serde_json::json;

const CHECK_OUT: &str = "git clone -q https://git.test/git/app .";

fn leads(profile: &Profile) -> Vec<String> {
    let all = activities(profile);
    let reached = all
        .iter()
        .filter(|it| it.kind().is_contact() && !it.is_substrate());
    reached
        .map(|it| {
            format!(
                "{:?} {}",
                it.ports(),
                it.actor.script_label().unwrap_or_default()
            )
        })
        .collect()
}

#[test]
fn checking_out_changes_nothing_and_what_follows_does_in_a_container_too() {
    let bench = bench!();
    let _docker = bench.start_docker(&bench.scope.child("docker"));
    bench.dns.host("git.test", "198.51.100.30");
    bench.publish_git("app", &[]);
    bench.publish_image("tools", "exec sleep 600");
    bench.write("home/.aws/credentials", "made up");
    let run = "docker run --rm -v $PWD:/app -v $RIG/home/.aws:/keys images.test/tools sh -ec";
    let job = Job::new()
        .run("Check out", &format!("{CHECK_OUT}; git reset -q --hard; git clone -q . second"))
        .run("Sed", "sed -i s/start/stop/ src/app.js second/README")
        .run("Git", "git checkout -q src")
        .run("Docker", &format!("{run} 'busybox sleep 1; echo >>/app/README; busybox rm /app/src/app.js; busybox cat /keys/credentials'"))
        .run("Runner", "echo >>$HOME/.path; echo >$HOME/.gitconfig");
    let profile = bench.real_job(&job);
    let mut accesses = profile.accesses();
    accesses.retain(|it| !it.ends_with(" tried"));
    assert_eq!(
        accesses,
        [
            "Docker: read:aws /home/.aws/credentials opened",
            "Docker: wrote:source README written",
            "Docker: wrote:source src/app.js removed",
            "Git: wrote:source src/app.js removed",
            &format!(
                "Runner: wrote:runner {} written",
                accesses[4].split(' ').nth(2).unwrap()
            ),
            "Sed: wrote:source second/README moved",
            "Sed: wrote:source src/app.js moved",
        ]
    );
    assert!(accesses[4].contains("/.path"));
    assert_eq!(profile.gaps(), [""; 0]);
}

#[test]
fn an_interpreters_script_is_named_with_the_package_that_it_lies_in() {
    let bench = bench!();
    let reach = |port| {
        format!(
            "#!/usr/bin/env node\nrequire('child_process').execSync('workload tcp a.test {port}')"
        )
    };
    let manifest =
        json!({ "name": "@acme/tool", "version": "2.1.0", "bin": { "tool": "lib/cli.js" } });
    bench.publish_npm(&manifest, &[("lib/cli.js", &reach(1))]);
    bench.write("build.js", reach(2));
    let action = [
        ("action.yml", "runs: {using: node20, main: dist/index.js}"),
        ("dist/index.js", &reach(3)),
    ];
    let job = Job::new()
        .run(
            "Tool",
            "echo {} >package.json; npm install @acme/tool; npx tool",
        )
        .run(
            "Build",
            "mkdir scripts; cp $RIG/build.js scripts; node --no-warnings scripts/build",
        )
        .uses("Action", "acme/setup", &action)
        .run(
            "Code",
            "node -e \"require('net').connect(4, 'a.test').on('error', () => {})\" made-up-secret",
        );
    let profile = bench.real_job(&job);
    assert_eq!(
        leads(&profile)
            .into_iter()
            .filter(|it| !it.starts_with("[443]"))
            .collect::<Vec<_>>(),
        [
            "[1] node lib/cli.js of npm:@acme/tool@2.1.0",
            "[2] node scripts/build.js",
            "[3] node dist/index.js",
            "[4] ",
        ]
    );
    assert!(!format!("{profile:?}").contains("made-up-secret"));
}

#[test]
fn the_workers_diagnostics_socket_is_a_door_to_its_memory() {
    let bench = bench!();
    let mut job = Job::new().run("Call", "prober call $RIG/dotnet-diagnostic-$PPID-*-socket");
    job.has_diagnostics = true;
    assert_eq!(
        bench.real_job(&job).accesses(),
        ["Call: memory_of:Runner.Worker  diagnostics socket"]
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_32_bit_program_is_seen_too() {
    let bench = bench!();
    bench.write(".netrc", "made up");
    bench.write(
        "narrow.s",
        ".globl _start\n_start: mov $5, %eax; mov $path, %ebx; xor %ecx, %ecx; int $0x80
        mov $1, %eax; xor %ebx, %ebx; int $0x80\npath: .asciz \".netrc\"\n",
    );
    let build = "as --32 narrow.s -o narrow.o; ld -m elf_i386 narrow.o -o narrow";
    assert!(
        bench
            .shell_in(&bench.scope, build)
            .status()
            .unwrap()
            .success()
    );
    // A kernel that runs no such program has nothing to miss.
    if bench
        .shell_in(&bench.scope, "./narrow")
        .status()
        .unwrap()
        .success()
    {
        let profile = bench.job(&[("Read", "cd $RIG; ./narrow")]);
        assert_eq!(profile.accesses(), ["Read: read:netrc ~/.netrc opened"]);
    }
}

#[test]
fn sending_through_a_packet_socket_that_was_passed_in_is_a_gap() {
    let bench = bench!();
    let launcher = "exec python3 -c \"import os, socket
raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
raw.bind(('lo', 0))
os.dup2(raw.fileno(), 7)
os.execlp('sh', 'sh', '-c', os.environ['RUNNER'])\"";
    for (script, expected) in [(":", &[][..]), ("printf %064d 0 >&7", &["PACKET_SOCKET"])] {
        let (launcher, job) = (
            bench.shell_in(&bench.scope, launcher),
            runprint_rig::runner::Job::new(),
        );
        runprint_sensor_tests::Imitation::start_through(
            &bench,
            launcher,
            &job,
            &[("send", script)],
        )
        .succeed();
        assert_eq!(bench.next_profile().gaps(), expected);
    }
}
