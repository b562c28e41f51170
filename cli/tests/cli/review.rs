//! `render`, `gate` and `policy suggest`.

use std::{env, fs, path::PathBuf, process::Command};

use runprint_model::{json, v1};
use serde_json::{Value, json};
use tempfile::TempDir;

const HEAD: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const BASE: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
const ALLOW_NEW: &str = "[[allow]]\ndestination = 'new.test'\n";

struct Folder {
    root: TempDir,
    variables: Vec<(&'static str, &'static str)>,
}

#[derive(Debug)]
struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Folder {
    /// Holds `head.json`, which reaches one host more than `previous.json`.
    fn new() -> Self {
        let (root, variables) = (TempDir::new().unwrap(), Vec::new());
        let folder = Self { root, variables };
        folder.write("head.json", &raw(HEAD, &["known.test", "new.test"]));
        folder.write("previous.json", &raw(BASE, &["known.test"]));
        folder
    }

    fn with_comment() -> Self {
        let folder = Self::new();
        let comment = folder.runprint("render --previous previous.json head.json");
        folder.write("comment.md", &comment.out);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.root.path().join(name), text).unwrap();
    }

    fn run(&self, program: &str, arguments: &str) -> Ran {
        let output = Command::new(program)
            .args(arguments.split(' '))
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .envs(self.variables.iter().copied())
            .output()
            .unwrap();
        Ran {
            code: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    fn runprint(&self, arguments: &str) -> Ran {
        self.run(env!("CARGO_BIN_EXE_runprint"), arguments)
    }

    fn gate(&self, more: &str) -> Ran {
        self.runprint(format!("gate --head {HEAD} --comment comment.md {more}").trim())
    }

    fn git(&self, arguments: &str) {
        let identity = "-c user.name=test -c user.email=test@example.org";
        let ran = self.run("git", &format!("{identity} {arguments}"));
        assert_eq!(ran.code, 0, "{ran:?}");
    }
}

fn raw(commit: &str, hosts: &[&str]) -> String {
    let process = json!({"github_step": "1. Install", "ancestry": ["Runner.Worker", "node"]});
    let peer = |host| json!({"remote_names": [host], "proc_trees": [process]});
    let run = json!({"repository": "acme/app", "workflow": "CI", "job": "test", "sha": commit});
    let peers: Vec<_> = hosts.iter().map(peer).collect();
    json!({"scenarios": {"github": run}, "network": {"egress": {"peers": peers}}}).to_string()
}

#[test]
fn the_gate_holds_on_what_render_adds_until_the_suggested_policy_allows_it() {
    let folder = Folder::with_comment();
    let held = folder.gate("--json");
    assert_eq!((held.code, held.err.as_str()), (1, ""));
    let verdict: Value = serde_json::from_str(&held.out).unwrap();
    assert_eq!(verdict["findings"][0]["destination"], "new.test");

    for (profile, code) in [("previous.json", 1), ("head.json", 0)] {
        let policy = folder.runprint(&format!("policy suggest {profile}"));
        folder.write("policy.toml", &policy.out);
        assert_eq!(folder.gate("--policy policy.toml").code, code);
    }
}

#[test]
fn render_gate_and_diff_compare_files_with_several_runs_alike() {
    let folder = Folder::new();
    fs::create_dir(folder.root.path().join("runs")).unwrap();
    for (run, hosts) in [
        ("1", &["known.test", "rare.test"][..]),
        ("2", &["known.test"]),
    ] {
        folder.write(&format!("runs/{run}.json"), &raw(&run.repeat(40), hosts));
    }
    folder.write("head.json", &raw(HEAD, &["rare.test", "new.test"]));
    for previous in ["runs", "runs/1.json --previous runs/2.json"] {
        let comment = folder
            .runprint(&format!("render --previous {previous} head.json"))
            .out;
        assert!(
            comment.contains("**1 new finding**, compared with the last 2 runs"),
            "{comment}"
        );
        let held = folder.runprint(&format!("gate --previous {previous} head.json"));
        assert_eq!(held.code, 1, "{held:?}");
        assert!(
            held.out
                .starts_with("hold: 1 finding for aaaaaaa\n\nnew chain to new.test\n")
        );
    }
    let diff = folder.runprint("profile diff runs head.json --json");
    let job = &serde_json::from_str::<Value>(&diff.out).unwrap()["jobs"][0];
    assert_eq!(job["added"].as_array().unwrap().len(), 1, "{job}");
    assert_eq!(job["added"][0]["activity"]["destination"], "new.test");
    assert!(
        folder
            .runprint("profile diff previous.json head.json")
            .out
            .contains("+2 −1")
    );

    folder.write("policy.toml", ALLOW_NEW);
    for (more, code) in [
        ("head.json --policy policy.toml", 0),
        (&format!("head.json --policy policy.toml --head {HEAD}"), 0),
        (&format!("head.json --policy policy.toml --head {BASE}"), 3),
        ("absent.json", 3),
        ("head.json --comment comment.md", 2),
    ] {
        let ran = folder.runprint(&format!("gate --previous runs {more}"));
        assert_eq!(ran.code, code, "{more}: {ran:?}");
    }
    let mistyped = folder.runprint("profile diff absent.json head.json");
    assert!(
        mistyped.err.contains("absent.json: No such file"),
        "{mistyped:?}"
    );
}

#[test]
fn the_gates_other_exit_codes() {
    let folder = Folder::with_comment();
    let stale = folder.runprint(&format!("gate --head {BASE} --comment comment.md"));
    assert_eq!(stale.code, 3, "{stale:?}");
    assert_eq!(folder.gate("--author runprint[bot]").code, 3);
    assert_eq!(folder.gate("--policy absent.toml").code, 2);
    assert_eq!(
        folder
            .runprint("gate --head aaaaaaa --comment comment.md")
            .code,
        2
    );

    let headline = "**Execution Profiles recording for jobs triggered by `aaaaaaa`**";
    folder.write(
        "comment.md",
        &format!("{}\n{headline}", runprint_render::MARKER),
    );
    assert_eq!(folder.gate("").code, 4);
    let missing = Folder::new().gate("");
    assert_eq!(missing.code, 3);
    assert!(
        missing.out.contains("comment.md: No such file"),
        "{missing:?}"
    );
}

#[test]
fn a_bad_file_is_named_with_the_place_and_the_cause() {
    let folder = Folder::with_comment();
    folder.write("policy.toml", &format!("{ALLOW_NEW}proces = 'node'\n"));
    folder.write("bad.json", "{\"network\": {\"egress\": {\"peers\": 7}}}");
    let huge = fs::File::create(folder.root.path().join("huge.json")).unwrap();
    huge.set_len(1 << 40).unwrap();
    for (ran, expected) in [
        (
            folder.gate("--policy policy.toml"),
            "error: policy.toml: line 3, column 1: unknown field `proces`",
        ),
        (
            folder.runprint("render head.json bad.json"),
            "error: bad.json: at $.network.egress.peers: invalid type: integer `7`",
        ),
        (
            folder.runprint("policy suggest huge.json"),
            "error: huge.json: it is larger than the limit of 128 MiB",
        ),
        (
            folder.runprint("render head.json previous.json"),
            "error: a comment covers one commit, but head.json is of aaaaaaa and previous.json",
        ),
        (
            folder.runprint("render --alias *.github.io head.json"),
            "error: --alias: the pattern \"*.github.io\" covers hosts that anyone can register",
        ),
    ] {
        assert_eq!((ran.code, ran.out.as_str()), (2, ""), "{ran:?}");
        assert!(ran.err.starts_with(expected), "{ran:?}");
    }
}

#[test]
fn profiles_with_no_run_are_compared_and_take_their_commit_from_a_flag() {
    let folder = Folder::new();
    for (file, command) in [("head.json", "npm ci"), ("previous.json", "npm install")] {
        let bytes = fs::read(folder.root.path().join(file)).unwrap();
        let mut profile: v1::Profile = json::read(&bytes).unwrap().remove(0);
        (profile.run, profile.steps[0].name) = (None, command.into());
        folder.write(file, &json::write(&profile));
    }
    let bare = folder.runprint("render --previous previous.json head.json");
    assert!(bare.err.contains("no profile names a commit"), "{bare:?}");
    let row = "<b>+1&nbsp;−0</b> · <code>npm ci</code> · npm ci reached 2";
    assert!(bare.out.contains(row), "{bare:?}");
    folder.write("comment.md", &bare.out);
    assert_eq!(folder.gate("").code, 3);

    let flags = format!("--commit {HEAD} --previous-commit {BASE} --previous previous.json");
    let pinned = folder.runprint(&format!("render {flags} head.json"));
    assert!(
        pinned.out.contains("@@ aaaaaaa vs bbbbbbb @@"),
        "{pinned:?}"
    );
    folder.write("comment.md", &pinned.out);
    assert_eq!(folder.gate("").code, 1);
}

#[test]
fn in_a_pull_requests_job_the_policy_comes_from_the_base_branch() {
    let mut folder = Folder::with_comment();
    folder.git("init --quiet");
    folder.git("commit --quiet --allow-empty --message=none");
    folder.git("update-ref refs/remotes/origin/bare HEAD");
    for (branch, policy) in [("open", ALLOW_NEW), ("main", ""), ("feature", ALLOW_NEW)] {
        folder.write("policy.toml", policy);
        folder.git("add policy.toml");
        folder.git("commit --quiet --message=policy");
        folder.git(&format!("update-ref refs/remotes/origin/{branch} HEAD"));
    }
    folder.git("tag origin/main");
    assert_eq!(folder.gate("--policy policy.toml").code, 0);
    assert_eq!(
        folder.gate("--policy policy.toml --policy-ref HEAD~").code,
        1
    );

    let elsewhere = Folder::new();
    elsewhere.write("policy.toml", ALLOW_NEW);
    let link = elsewhere.root.path().join("link");
    std::os::unix::fs::symlink(&folder.root, &link).unwrap();
    let own = folder.root.path().join("policy.toml");
    for path in [PathBuf::from("policy.toml"), own, link.join("policy.toml")] {
        for (base, code) in [("main", 1), ("open", 0), ("bare", 1), ("unfetched", 2)] {
            folder.variables = vec![("GITHUB_BASE_REF", base)];
            let ran = folder.gate(&format!("--policy {}", path.display()));
            assert_eq!(ran.code, code, "{base} {path:?} {ran:?}");
        }
    }
    folder.variables = vec![("GITHUB_ACTIONS", "true"), ("GITHUB_BASE_REF", "")];
    let ran = folder.gate("--policy policy.toml");
    assert_eq!(ran.code, 2, "{ran:?}");
    assert!(ran.err.contains("--policy-ref"), "{ran:?}");
    let ran = folder.gate("--policy policy.toml --policy-ref HEAD~");
    assert_eq!(ran.code, 1, "{ran:?}");

    let operators = elsewhere.root.path().join("policy.toml");
    assert_eq!(
        folder
            .gate(&format!("--policy {}", operators.display()))
            .code,
        0
    );
}

#[test]
#[ignore = "needs the samples that RUNPRINT_CONFORMANCE_DATA names"]
fn conformance_the_contracts_example_comes_out_byte_for_byte_and_is_held() {
    let data = env::var("RUNPRINT_CONFORMANCE_DATA").expect("RUNPRINT_CONFORMANCE_DATA");
    let folder = Folder::new();
    let read = |name| fs::read_to_string(PathBuf::from(&data).join("contract-example").join(name));
    for name in ["head.json", "previous.json", "comment.md"] {
        folder.write(name, &read(name).unwrap());
    }
    let flags = "--layout contract --brand Garnet --public-url https://app.garnet.ai --previous previous.json";
    let rendered = folder.runprint(&format!("render {flags} head.json"));
    assert_eq!(rendered.out, read("comment.md").unwrap());
    assert_eq!(rendered.err, "");

    let sha = "44AB6FFA8E17F3386D25ECDFCBEAE2E05C35B312";
    let held = folder.runprint(&format!("gate --head {sha} --comment comment.md"));
    assert_eq!(held.code, 1, "{held:?}");
    assert!(
        held.out
            .contains("hold: 1 finding for 44ab6ff\n\nnew chain to httpbin.org\n")
    );
}
