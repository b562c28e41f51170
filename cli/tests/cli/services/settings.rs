//! Settings are checked before anything starts, wherever they come from.

use std::fs;

use super::harness::*;

#[test]
fn unsafe_or_incomplete_settings_stop_it_with_one_line() {
    let host = Host::new();
    fs::write(host.folder.path().join("short"), "hunter2").unwrap();
    let serve = "serve --agent-token-file token";
    for (line, expected) in [
        ("serve".to_owned(), "--allow-unauthenticated-agents"),
        (
            format!("{serve} --ingest-listen 0.0.0.0:7410"),
            "--allow-plaintext",
        ),
        (
            format!("{serve} --api-listen [::]:7411"),
            "--allow-plaintext",
        ),
        (
            format!("{serve} --metrics-listen 198.51.100.1:7412"),
            "--allow-plaintext",
        ),
        (
            format!("{serve} --require-reader-token --allow-unauthenticated-readers"),
            "set only one of",
        ),
        (
            format!("{serve} --database mysql://app:hunter2@db.test/x"),
            "invalid --database",
        ),
        (
            "serve --agent-token-file missing".to_owned(),
            "No such file",
        ),
        ("serve --agent-token-file short".to_owned(), "at least 16"),
        (
            "ingest --agent-token-file token".to_owned(),
            "set --kafka-brokers or --data-dir",
        ),
        ("api".to_owned(), "set --database or --data-dir"),
        (
            format!("profile show {}", id(1)),
            "cannot reach the Query service",
        ),
    ] {
        let output = host.run(&line);
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), error.lines().count()),
            (Some(2), 1),
            "{line}: {error}"
        );
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{line}: {error}"
        );
    }
    assert!(!host.folder.path().join("runprint-data").exists());
}

#[tokio::test]
async fn a_flag_wins_over_a_variable_and_a_variable_over_the_file() {
    let host = Host::new();
    let file = "agent-token-file = 'token'\ningest-listen = '127.0.0.1:1'\n\
                api-listen = '127.0.0.1:2'\nmetrics-listen = '127.0.0.1:3'";
    fs::write(host.folder.path().join("runprint.toml"), file).unwrap();
    let mut command = host.command("serve --ingest-listen 198.51.100.1:21");
    command.envs([
        ("RUNPRINT_CONFIG", "runprint.toml"),
        ("RUNPRINT_INGEST_LISTEN", "127.0.0.1:11"),
        ("RUNPRINT_API_LISTEN", "127.0.0.1:12"),
        ("RUNPRINT_ALLOW_PLAINTEXT", "1"),
    ]);
    let log = terminate(host.start_command(&mut command)).await;
    for address in ["198.51.100.1:21", "127.0.0.1:12", "127.0.0.1:3"] {
        assert!(log.contains(&format!("address={address}\n")), "{log}");
    }
}

#[test]
fn help_names_the_variables_and_shows_no_value_of_theirs_or_the_files() {
    let host = Host::new();
    let secret = "postgres://app:hunter2@db.test/x";
    fs::write(
        host.folder.path().join("runprint.toml"),
        format!("database = '{secret}'"),
    )
    .unwrap();
    let mut command = host.command("serve --config runprint.toml --help");
    let help = command
        .env("RUNPRINT_DATABASE", secret)
        .output()
        .unwrap()
        .stdout;
    let help = String::from_utf8(help).unwrap();
    assert!(
        help.contains("RUNPRINT_DATABASE") && !help.contains("hunter2"),
        "{help}"
    );
}

#[tokio::test]
async fn a_variable_holds_a_list_of_aliases() {
    let host = Host::new();
    for list in [
        "a{0-9}.example.org,b*.example.org",
        "a{0-9}.example.org, b*.example.org",
    ] {
        let mut command = host.command("serve --agent-token-file token");
        terminate(host.start_command(command.env("RUNPRINT_ALIAS", list))).await;
    }
}

#[test]
fn serves_short_help_has_a_dozen_flags_and_its_long_help_all() {
    let flags = |asked| {
        let mut command = std::process::Command::new(runprint_rig::tools::built("runprint"));
        let help =
            String::from_utf8(command.args(["serve", asked]).output().unwrap().stdout).unwrap();
        help.lines()
            .filter(|line| line.starts_with("      --"))
            .count()
    };
    assert_eq!(flags("-h"), 12);
    assert!(flags("--help") > 70);
}
