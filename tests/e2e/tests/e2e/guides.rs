//! The guides run as they are written, twice over, and print what they say that they print.
//! `make test-install` and `make cluster` run those that need a machine or a cluster of their own.

use std::{
    fmt::Write,
    fs,
    process::{Command, Stdio},
};

use regex::Regex;
use runprint_rig::{net, rig, tools};

const IN_THE_DEMO: [&str; 6] = [
    "read-a-comment",
    "gate-merges",
    "investigate",
    "alerts",
    "walkthroughs",
    "operate",
];
const ELSEWHERE: [&str; 4] = ["try-it", "github-hosted", "virtual-machines", "kubernetes"];
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/guides");
const NEXT: &str = "=== the next block";

/// Each `sh` block, and the `text` block that follows it.
fn blocks(guide: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(format!("{FOLDER}/{guide}.md")).unwrap();
    let mut blocks = Vec::<(String, String)>::new();
    for fenced in text.split("```").skip(1).step_by(2) {
        match fenced.split_once('\n').unwrap() {
            ("sh", commands) => blocks.push((commands.to_owned(), String::new())),
            ("text", output) => blocks.last_mut().unwrap().1 += output,
            _ => {}
        }
    }
    blocks
}

/// In a shell of its own, which stops at the first command that fails.
fn twice(blocks: &[(String, String)]) -> String {
    let mut script = String::new();
    for (commands, _) in blocks {
        write!(script, "echo '{NEXT}'\n{commands}").unwrap();
    }
    format!("(set -e\n{script}) </dev/null 2>&1; test $? = 0 || exit 1\n").repeat(2)
}

/// Ids, times and the width of a gap differ from run to run. `…` stands for any text.
fn assert_prints<'a>(blocks: &[(String, String)], outputs: &mut impl Iterator<Item = &'a str>) {
    let varying =
        Regex::new(r"\b[0-9a-f]{7,}(-[0-9a-f]+)*\b|\d{4}-\d\d-\d\d[ T][\d:]+|\d+\.\d s").unwrap();
    let plain = |text: &str| {
        varying
            .replace_all(text, "#")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (commands, expected) in blocks {
        let printed = outputs.next().unwrap();
        let pattern = regex::escape(&plain(expected))
            .replace(" … ", ".*")
            .replace('…', ".*");
        assert!(
            Regex::new(&pattern).unwrap().is_match(&plain(printed)),
            "{commands}printed:\n{printed}"
        );
    }
    assert_eq!(outputs.take(blocks.len()).count(), blocks.len());
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success(),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    eprintln!("{printed}");
    printed
}

fn follow(guide: &str, preparation: &str, bash: &mut Command) {
    let blocks = blocks(guide);
    let printed = output_of(bash.args(["-c", &format!("{preparation}\n{}", twice(&blocks))]));
    assert_prints(&blocks, &mut printed.split(NEXT).skip(1));
}

#[test]
fn every_guide_has_a_test() {
    for file in fs::read_dir(FOLDER).unwrap() {
        let name = file
            .unwrap()
            .path()
            .file_stem()
            .unwrap()
            .display()
            .to_string();
        assert!(
            IN_THE_DEMO.contains(&&*name) || ELSEWHERE.contains(&&*name),
            "{name}"
        );
    }
}

#[test]
fn those_that_begin_in_the_demos_shell() {
    if !runprint_rig::can_load_probes() {
        return;
    }
    net::isolate();
    let guides = IN_THE_DEMO.map(|guide| {
        let mut blocks = blocks(guide);
        assert_eq!(blocks.remove(0).0, "make demo-shell\n", "{guide}");
        blocks
    });
    let mut demo = Command::new(tools::built("runprint-demo"));
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &script,
        guides.iter().map(|it| twice(it)).collect::<String>(),
    )
    .unwrap();
    let printed = output_of(demo.arg("--shell").stdin(fs::File::open(&script).unwrap()));
    let mut outputs = printed.split(NEXT).skip(1);
    for blocks in &guides {
        assert_prints(blocks, &mut outputs);
    }
}

#[test]
fn try_it() {
    let rig = rig!();
    let mut bash = Command::new("bash");
    rig.dns.host("example.org", "198.51.100.10");
    rig.prepare(&mut bash)
        .env("RUNPRINT_TOOLS", tools::folder())
        .stdin(Stdio::null());
    // The programs are built already. The demo with no terminal must end by itself.
    let preparation = r#"make() { test "$1" = demo && runprint-demo 2>/dev/null; }
        mkdir -p target/debug; ln -sf "$(command -v runprint)" target/debug/
        sudo() { "$@"; }"#;
    follow("try-it", preparation, &mut bash);
}

#[test]
fn github_hosted() {
    let folder = tempfile::tempdir().unwrap();
    let clone = folder.path().display();
    let preparation = format!(
        "mkdir -p {clone}/.github/workflows; cd {clone}
        printf 'name: CI\\non: [push, pull_request]\\njobs:\\n  test:\\n    runs-on: ubuntu-latest\\n    steps:\\n      - run: make\\n' >.github/workflows/ci.yml"
    );
    let path = format!("{}:/usr/bin:/bin", tools::build_folder().display());
    follow(
        "github-hosted",
        &preparation,
        Command::new("bash").env_clear().env("PATH", path),
    );
    let workflow = fs::read_to_string(format!("{clone}/.github/workflows/ci.yml")).unwrap();
    assert_eq!(
        workflow.matches("/runprint/action@").count(),
        1,
        "{workflow}"
    );
}
