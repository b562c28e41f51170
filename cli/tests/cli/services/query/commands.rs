//! `runprint profile` and `runprint search`, as a person reads them.

use std::fs;

use nix::sys::signal::Signal;
use runprint_model::json;
use runprint_rig::tools::Daemon;
use serde_json::Value;

use super::{super::harness::terminate, *};

/// With each profile's id as its number, at the same width.
fn shown(host: &Host, line: &str) -> String {
    let text = printed(&mut host.command(line));
    (1..=9).fold(text, |text, n| {
        text.replace(&id(n).to_string(), &format!("{:.<36}", format!("id-{n}")))
    })
}

fn as_json(host: &Host, line: &str) -> Value {
    printed(&mut host.command(&format!("{line} --json")))
        .parse()
        .unwrap()
}

#[tokio::test]
async fn one_command_says_which_jobs_reached_a_host_from_which_package_and_since_when() {
    let host = Host::new();
    filled(&host).await;
    let _api = host.start(API);
    insta::assert_snapshot!(
        "found",
        shown(
            &host,
            "search hxxps://collect.evil[.]test/x --until 2026-09-01"
        )
    );
    insta::assert_snapshot!(
        "absent",
        shown(
            &host,
            "search *.absent.test --repo acme/shop --since 2026-08-02 --until 2026-08-03"
        )
    );
    assert!(shown(&host, "search *.test --limit 1").contains("There are MORE"));

    let found = as_json(
        &host,
        "search --package left-pad --kind contacted --limit 0",
    );
    assert_eq!(found["sightings"][0]["first_seen"]["commit_sha"], sha(2));
    assert_eq!(found["sightings"][1]["repository"], "secret/vault");
    assert_eq!(found["coverage"]["unrecorded_jobs"], 2);
    assert_eq!(found["coverage"]["running_jobs"], 0);
}

#[tokio::test]
async fn profiles_are_listed_shown_and_compared() {
    let host = Host::new();
    filled(&host).await;
    let _api = host.start(API);
    let lines = [
        "profile list".to_owned(),
        "profile list --repo acme/shop --destination *.evil.test --limit 1".to_owned(),
        format!("profile show {}", id(2)),
        format!("profile diff {} {}", id(2), id(3)),
        "profile diff 2222222 1111111 --repo acme/shop".to_owned(),
        "profile diff --repo acme/shop --pr 7".to_owned(),
    ];
    insta::assert_snapshot!(
        "profiles",
        lines.map(|line| shown(&host, &line)).join("\n----\n")
    );
    let listed = as_json(&host, "profile list --commit 2222222 --workflow ci");
    assert_eq!(listed["profiles"][0]["identity"], "IDENTITY_CONFIRMED");
    let compared = as_json(&host, "profile diff --repo acme/shop --pr 7");
    assert_eq!(
        compared["jobs"][0]["added"][0]["activity"]["package"]["name"],
        "left-pad"
    );

    for (line, cure) in [
        ("search", "name a host"),
        ("search evil.te*t", "must end in a label with no wildcard"),
        ("search a.test --since yesterday", "2026-08-01"),
        ("profile list --pr 7", "needs a repository"),
        ("profile diff 1111111 2222222", "add --repo"),
        ("profile watch --repo acme", "OWNER/NAME"),
        (
            "profile list --reader-token no-such-token-of-ours",
            "unknown or revoked",
        ),
        ("profile list --reader-token-file /dev/null", "is empty"),
    ] {
        let (code, text) = outcome(&host.run(line));
        assert!(code == 2 && text.contains(cure), "{line}: {text}");
    }
}

#[tokio::test]
async fn only_a_terminal_gets_colour_and_no_job_can_drive_it() {
    const EVIL: &str = "x\x1b]0;t\x07\u{9b}2J\r\n\u{202e}";
    let host = Host::new();
    let store = filled(&host).await;
    let mut hostile = profile(6, EVIL, false);
    hostile.associations = vec![contact(EVIL, &format!("{EVIL}.evil.test"), Some(EVIL))];
    hostile.steps[0].name = EVIL.into();
    hostile.recorder.get_or_insert_default().agent = EVIL.into();
    let run = hostile.run.as_mut().unwrap();
    for text in [
        &mut run.workflow,
        &mut run.job,
        &mut run.git_ref,
        &mut run.commit_sha,
    ] {
        *text = EVIL.into();
    }
    store.put_profile(&hostile).await.unwrap();
    let _api = host.start(API);
    let on_terminal = |line: &str, no_color: &str| {
        let mut script = Command::new("script");
        let line = format!("set -f; {} {line}", env!("CARGO_BIN_EXE_runprint"));
        script.args(["-qec", &line, "/dev/null"]);
        script.env("TERM", "xterm").env("NO_COLOR", no_color);
        printed(script.env("SHELL", "/bin/sh")).replace("\r\n", "\n")
    };
    for line in [
        "profile list".to_owned(),
        "search *.evil.test --until 2026-09-01".to_owned(),
        format!("profile show {}", id(6)),
        format!("profile diff {} {}", id(1), id(6)),
    ] {
        let plain = printed(&mut host.command(&line));
        let json = printed(&mut host.command(&format!("{line} --json")));
        for text in [&plain, &json] {
            let is_active = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
            assert!(
                text.contains("]0;t") && !text.contains(is_active),
                "{text:?}"
            );
        }
        let coloured = on_terminal(&line, "");
        let styles = ["0", "1", "2", "31", "32", "33"].map(|code| format!("\x1b[{code}m"));
        let stripped = styles
            .iter()
            .fold(coloured.clone(), |text, style| text.replace(style, ""));
        assert!(coloured != plain && stripped == plain, "{coloured:?}");
        assert_eq!(on_terminal(&line, "1"), plain);
    }
}

#[tokio::test]
async fn a_watch_outlives_its_server_and_misses_nothing() {
    let host = Host::new();
    let store = filled(&host).await;
    let api = host.start(API);
    let mut command = host.command("profile watch --destination *.evil.test");
    let log = host.folder.path().join("watch");
    let mut watch = Daemon::spawn(&mut command, &log, Signal::SIGKILL);
    watch.wait_for_output("watching for profiles");
    store
        .put_profile(&profile(6, "acme/shop", true))
        .await
        .unwrap();
    watch.wait_for_output(&id(6).to_string());
    terminate(api).await;
    watch.wait_for_output("the server is stopping");
    for number in [7, 8] {
        store
            .put_profile(&profile(number, "acme/shop", number == 8))
            .await
            .unwrap();
    }
    let _api = host.start(API);
    watch.wait_for_output(&id(8).to_string());
    assert_eq!(
        watch.output().matches("acme/shop").count(),
        2,
        "{}",
        watch.output()
    );
}

#[tokio::test]
async fn imports_are_found_and_marked_and_a_bad_file_stores_nothing() {
    let host = Host::new();
    let write = |name: &str, bytes: &[u8]| fs::write(host.folder.path().join(name), bytes).unwrap();
    let ours = json::write(&profile(2, "acme/shop", true));
    write("ours.json", ours.as_bytes());
    let from_windows = format!("\u{feff}{}", ours.replace('\n', "\r\n"));
    let utf16: Vec<_> = from_windows
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    write("windows.json", &utf16);
    write("cut.json", &ours.as_bytes()[..200]);
    let garnets = r#"{"scenarios": {"github": {"repository": "acme/old", "job": "build"}},
        "network": {"egress": {"peers": [{"remote_address": "198.51.100.9",
        "remote_names": ["old.evil.test"], "proc_trees": [{"ancestry": ["curl"]}]}]}}}"#;
    write("garnet.json", garnets.as_bytes());

    let (code, text) = outcome(&host.run("profile import ours.json cut.json"));
    assert!(
        code == 2 && text.contains("cut.json: it is not JSON"),
        "{text}"
    );
    let imported = as_json(&host, "profile import ours.json windows.json garnet.json");
    let new = [0, 1, 2].map(|index| imported[index]["new"].as_bool().unwrap());
    assert_eq!(
        (new, &imported[0]["id"]),
        ([true, false, true], &imported[1]["id"])
    );

    let _api = host.start(API);
    let found = as_json(&host, "search *.evil.test");
    let identities = [0, 1].map(|index| &found["sightings"][index]["first_seen"]["identity"]);
    assert_eq!(identities, ["IDENTITY_IMPORTED"; 2]);
    assert_eq!(found["coverage"]["imported_jobs"], 2);
    let show = format!("profile show {}", imported[0]["id"].as_str().unwrap());
    assert!(shown(&host, &show).contains("imported from a file, and never confirmed"));
    assert_eq!(
        as_json(&host, &show)["profile"]["recorder"]["agent"],
        "imported:"
    );
}

#[test]
fn bash_completes_commands_and_flags() {
    let host = Host::new();
    let script = host.folder.path().join("completions");
    fs::write(&script, printed(&mut host.command("completions bash"))).unwrap();
    let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _runprint runprint "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
    for (typed, expected) in [("profile di", "diff\n"), ("search --pac", "--package\n")] {
        let mut bash = Command::new("bash");
        bash.args(["-c", complete]).arg(&script).arg("runprint");
        assert_eq!(printed(bash.args(typed.split(' '))), expected);
    }
}
