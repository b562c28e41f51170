//! `runprint init`, whose result must satisfy the usual checkers of workflows.

use std::{fs, process::Command};

use runprint_rig::tools::{built, installed};

const WORKFLOW: &str = "name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions: {}
concurrency: ci-${{ github.ref }}
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: make test # all of it
";

#[test]
fn its_result_passes_actionlint_and_zizmor_and_a_broken_file_stops_it_whole() {
    let repository = tempfile::tempdir().unwrap();
    let run = |program, line: &str| {
        let mut command = Command::new(program);
        let output = command
            .current_dir(&repository)
            .args(line.split(' '))
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() {
            Ok(said)
        } else {
            Err(said)
        }
    };
    let init = || {
        run(
            built("runprint"),
            &format!("init acme/runprint/action@{}", "a1".repeat(20)),
        )
    };
    assert!(init().unwrap_err().contains("at a repository's top"));

    let folder = repository.path().join(".github/workflows");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("ci.yml"), WORKFLOW).unwrap();
    fs::write(folder.join("later.yaml"), "jobs:\n\t- tab: [").unwrap();
    assert!(init().unwrap_err().contains("later.yaml: line 2"));
    assert_eq!(fs::read_to_string(folder.join("ci.yml")).unwrap(), WORKFLOW);
    fs::remove_file(folder.join("later.yaml")).unwrap();

    assert!(init().unwrap().contains("ci.yml: test: added the action"));
    assert_eq!(init().unwrap(), "Nothing had to change.\n");
    let files = ".github/workflows/ci.yml .github/workflows/runprint.yml";
    run(installed("bin/actionlint"), files).unwrap();
    let audit = run(installed("bin/zizmor"), &format!("--offline {files}")).unwrap();
    assert!(audit.contains("No findings"), "{audit}");
}
