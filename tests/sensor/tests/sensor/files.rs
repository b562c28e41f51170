//! Every way to get at a credential, a sensitive file or another process. All credentials here are
//! made up, and every process that is read is the test's own.

use runprint_model::{activity::activities, v1::Profile};
use runprint_sensor_tests::{Bench, Describe, bench};

const NONE: [&str; 0] = [];

/// Runs each script as a step of its own, and expects exactly these accesses of it.
#[track_caller]
fn check(bench: &Bench, cases: &[(&str, &[&str])]) -> Profile {
    let scripts: Vec<_> = (0..)
        .zip(cases)
        .map(|(n, (script, _))| {
            (
                format!("{n:02}"),
                format!("mkdir -p $GITHUB_WORKSPACE; cd $RIG; {script}"),
            )
        })
        .collect();
    let steps: Vec<_> = scripts
        .iter()
        .map(|(name, script)| (name.as_str(), script.as_str()))
        .collect();
    let profile = bench.job(&steps);
    let expected = (0..)
        .zip(cases)
        .flat_map(|(n, (_, all))| all.iter().map(move |it| format!("{n:02}: {it}")));
    let mut expected: Vec<_> = expected.collect();
    expected.sort();
    assert_eq!(profile.accesses(), expected);
    profile
}

#[test]
fn a_credential_is_seen_under_any_name() {
    let bench = bench!("--credential-path", "~/corp/*.key");
    for file in [
        ".aws/credentials",
        "kept/plain",
        "corp/a.key",
        "corp/a.txt",
        ".ssh/id_rsa.pub",
        "token",
        "node_modules/a/.npmrc",
    ] {
        bench.write(file, "made up");
    }
    let aws: &[_] = &["read:aws ~/.aws/credentials opened"];
    let profile = check(
        &bench,
        &[
            ("cat .aws/credentials", aws),
            ("cd .aws; cat ../.aws/./credentials", aws),
            ("prober open_in .aws credentials", aws),
            ("prober open_how .aws/credentials", aws),
            ("prober open_often .aws/credentials 100000", aws),
            ("cat /proc/self/root$RIG/.aws/credentials", aws),
            ("ln -s .aws/credentials soft; cat soft", aws),
            (
                "ln .aws/credentials hard",
                &["read:aws ~/.aws/credentials linked"],
            ),
            (
                "mkdir shown; unshare -m sh -ec 'mount --bind .aws shown; cat shown/credentials'",
                // The source of a mount is known within its file system.
                &["read:aws /.aws/credentials opened"],
            ),
            (
                "mv .aws elsewhere; mv elsewhere .aws",
                &["read:aws ~/.aws moved"],
            ),
            (
                "ln -s kept/plain .netrc; cat .netrc",
                &["read:netrc ~/.netrc opened"],
            ),
            (
                "cat .kube/config .env.local || :",
                &[
                    "read:kubeconfig ~/.kube/config tried",
                    "read:dotenv ~/.env.local tried",
                ],
            ),
            ("cat corp/*", &["read:custom ~/corp/a.key opened"]),
            (
                "cat .ssh/id_rsa.pub token node_modules/a/.npmrc; find . >/dev/null; echo x >.npmrc",
                &NONE,
            ),
        ],
    );
    assert_eq!(profile.gaps(), NONE);
}

#[test]
fn a_place_of_persistence_is_seen_however_it_is_changed() {
    let bench = bench!();
    for file in [
        ".bashrc",
        "r/.git/hooks/old",
        "lib/site-packages/a.py",
        ".config/systemd/user/a",
    ] {
        bench.write(file, "");
    }
    let profile = check(
        &bench,
        &[
            ("echo >>.bashrc", &["wrote:shell-startup ~/.bashrc written"]),
            (
                "ln -s .bashrc soft; echo >>soft",
                &["wrote:shell-startup ~/.bashrc written"],
            ),
            ("ln .bashrc hard", &["wrote:shell-startup ~/.bashrc linked"]),
            (
                "prober empty .bashrc",
                &["wrote:shell-startup ~/.bashrc written"],
            ),
            (
                ": >x; cd r/.git; mv ../../x hooks/pre-push",
                &["wrote:git-hook ~/r/.git/hooks/pre-push moved"],
            ),
            (
                "prober remove_in r/.git/hooks old",
                &["wrote:git-hook ~/r/.git/hooks/old removed"],
            ),
            (
                "ln -s r/.git/hooks way",
                &["wrote:git-hook ~/r/.git/hooks linked"],
            ),
            (
                ": >y; prober move y /proc/self/root$RIG/lib/site-packages/a.pth",
                &["wrote:python-startup ~/lib/site-packages/a.pth moved"],
            ),
            (
                "ln -s $RIG/y .config/systemd/user/a.service",
                &["wrote:systemd ~/.config/systemd/user/a.service linked"],
            ),
            (
                ": >r/.git/hooks/a.sample; : >lib/site-packages/b.py; cat .bashrc; : >bashrc",
                &NONE,
            ),
        ],
    );
    assert_eq!(profile.gaps(), NONE);
}

/// As Git writes it.
fn index_of(paths: &[&str]) -> Vec<u8> {
    let mut index = [
        *b"DIRC",
        2_u32.to_be_bytes(),
        u32::try_from(paths.len()).unwrap().to_be_bytes(),
    ]
    .concat();
    for path in paths {
        let length = u16::try_from(path.len()).unwrap().to_be_bytes();
        index.extend(
            [
                &[0; 60][..],
                &length,
                path.as_bytes(),
                &[0; 8][(62 + path.len()) % 8..],
            ]
            .concat(),
        );
    }
    index
}

#[test]
fn a_tracked_file_is_seen_however_it_is_changed() {
    let bench = bench!();
    bench.write(
        "index",
        index_of(&["src/a.c", "src/b.c", "src/c.c", "src/d.c"]),
    );
    std::fs::copy(bench.path("bin/prober"), bench.path("bin/git")).unwrap();
    let (out, here) = (
        "mkdir .git src; touch src/a.c src/b.c src/c.c src/d.c; cp $RIG/index new; git move new .git/index",
        |script| format!("cd $GITHUB_WORKSPACE; {script}"),
    );
    let profile = check(
        &bench,
        &[
            (&here(out), &NONE),
            (&here("echo >>src/a.c"), &["wrote:source src/a.c written"]),
            (
                &here(": >x; mv x $PWD/src/b.c"),
                &["wrote:source src/b.c moved"],
            ),
            (
                &here("ln -s src way; rm way/c.c way"),
                &["wrote:source src/c.c removed"],
            ),
            (
                &here("mkdir build; : >build/a.c; echo >>build/a.c; rm -r build; : >src/new.c"),
                &NONE,
            ),
            (&here("mv src old"), &["wrote:source src moved"]),
        ],
    );
    assert_eq!(profile.gaps(), NONE);
}

#[test]
fn what_hides_a_files_name_is_a_gap() {
    let bench = bench!();
    let hidden = bench.job(&[("", ": >x; prober move x /proc/self/cwd/y")]);
    assert_eq!(
        hidden.gaps(),
        ["FILE_UNKNOWN: a change through a link in /proc"]
    );
    let uring = bench.job(&[(
        "",
        "prober open_by_uring $RIG/ca.pem || { [ $? = 77 ] && : >$RIG/lacks; }",
    )]);
    if !bench.path("lacks").exists() {
        assert_eq!(uring.gaps(), ["FILE_UNKNOWN: through io_uring"]);
    }
}

#[test]
fn every_door_to_another_process_is_seen_with_its_target() {
    let bench = bench!();
    let mut outsider = bench
        .shell_in(&bench.scope, "exec sleep 600")
        .spawn()
        .unwrap();
    let child = "$RIG/bin/Runner.Listener -c 'sleep 600; :' & until grep -q Runner /proc/$!/comm; do :; done";
    let profile = check(
        &bench,
        &[
            (": </proc/$PPID/mem", &["memory_of:Runner.Worker  opened"]),
            (
                "cd /proc/$PPID/task/$PPID; : <mem",
                &["memory_of:Runner.Worker  opened"],
            ),
            (
                "prober peek $PPID",
                &["memory_of:Runner.Worker  process vm"],
            ),
            ("prober trace $PPID", &["memory_of:Runner.Worker  ptrace"]),
            (
                "ln -s /proc/$PPID/environ soft; cat soft",
                &["environment_of:Runner.Worker  opened"],
            ),
            (
                "read _ _ _ listener _ </proc/$PPID/stat; prober peek $listener",
                &["memory_of:Runner.Listener  process vm"],
            ),
            (
                &format!("cat /proc/{}/environ", outsider.id()),
                &["environment_of:other-process  opened"],
            ),
            (
                &format!("{child}; prober peek $!; kill $!"),
                &["memory_of:job-process Runner.Listener process vm"],
            ),
            (
                "unshare -fp /bin/sh -c 'prober peek 1; :'",
                &["memory_of:job-process dash process vm"],
            ),
            (
                "unshare -U sh -c \": </proc/$PPID/mem\" || :",
                &["memory_of:Runner.Worker  tried"],
            ),
            (
                "cat /proc/self/environ /proc/self/maps; : </proc/$$/mem; : >mem; cat mem",
                &NONE,
            ),
        ],
    );
    outsider.kill().unwrap();
    outsider.wait().unwrap();
    assert_eq!(profile.gaps(), NONE);
}

#[test]
fn a_program_that_the_job_wrote_is_seen_with_its_writer() {
    let bench = bench!();
    bench.write("older.sh", ":");
    let profile = check(
        &bench,
        &[
            (
                "prober nothing; sh older.sh; cat bin/prober >dropped; chmod +x dropped",
                &NONE,
            ),
            (
                "mv dropped renamed; ./renamed nothing",
                &["ran:renamed ~/renamed executed"],
            ),
            (
                "prober from_memory hidden",
                &["ran:memfd:hidden  from memory"],
            ),
            (
                "echo 'workload tcp 198.51.100.10 1' >fetched.sh; sh -e fetched.sh secret-argument",
                &["ran:fetched.sh ~/fetched.sh interpreted"],
            ),
        ],
    );
    let all = activities(&profile);
    let writers = all.iter().filter_map(|it| it.writer()?.step.as_deref());
    assert_eq!(writers.collect::<Vec<_>>(), ["00", "02", "03"]);
    let reached = all
        .iter()
        .find(|it| it.object() == "198.51.100.10")
        .unwrap();
    assert!(
        reached
            .actor
            .script_label()
            .unwrap()
            .ends_with("/fetched.sh")
    );
    assert!(!format!("{profile:?}").contains("secret-argument"));
}
