//! `runprint pr explain`, as an agent drives it.

use std::fs;

use serde_json::{Value, json};

use super::story::*;
use crate::services::harness::Host;

#[tokio::test]
async fn a_scaffold_is_filled_in_applied_and_read_back_and_the_repository_is_untouched() {
    let story = Story::begin("").await;
    assert_has(
        &story.print("developer", "1"),
        &["No added chain is on record", "not finished"],
    );
    story.build(&[METRICS]).await;
    let scaffold = story.print("developer", "1");
    assert_eq!(scaffold.matches("\n  - id: ").count(), 6);
    assert_has(
        &scaffold,
        &[
            "renamed from src/util.ts",
            "metrics.example.org port 443 (npm:metrics-client@2.0.0; CI / build)",
        ],
    );
    assert_has(
        &refusal(story.explain("developer", "show 1", ""), 2),
        &["has no walkthrough"],
    );

    let values = [
        ("summary", "s"),
        ("confidence", "LOW"),
        ("claim", "c"),
        ("attention", "Skim"),
        ("risk", "low"),
    ];
    let filled = values.iter().fold(scaffold, |yaml, (name, value)| {
        yaml.replace(&format!("{name}: \"\""), &format!("{name}: {value}"))
    });
    let saved_on_windows = format!("\u{feff}{}", filled.replace('\n', "\r\n"));
    let brief = stdout(story.explain("developer", "apply 1 --dry-run", &saved_on_windows));
    assert_has(
        &brief,
        &[
            "Valid, and not stored",
            "Unaccounted for: 0 hunks, 1 added chain",
        ],
    );
    refusal(story.explain("developer", "show 1", ""), 2);
    assert_has(
        &story.apply("developer", &saved_on_windows),
        &["Stored the walkthrough of", PAGE],
    );

    // An attachment's path is from the document, wherever the command runs.
    let folder = story.world.host.folder.path().join("notes");
    fs::create_dir(&folder).unwrap();
    fs::rename(
        folder.with_file_name("latency.png"),
        folder.join("latency.png"),
    )
    .unwrap();
    fs::write(folder.join("w.yaml"), story.for_head(FIRST)).unwrap();
    let brief = story.print("rita", "apply 1 -f notes/w.yaml");
    assert_has(
        &brief,
        &[
            "3 hunks, 0 added chains",
            "status.example.org is not recorded",
        ],
    );
    assert_has(
        &story.print("anyone", "show 1"),
        &[
            "by rita",
            "1.1 Append fsyncs",
            "[recorded] metrics.example.org",
        ],
    );
    let shown: Value = story.print("anyone", "show 1 --json").parse().unwrap();
    assert_eq!(
        shown["unaccounted_for"]["hunks"],
        json!(["docs/flow.png#1", "src/parse.ts#1", "src/server.ts#1"])
    );
    assert_eq!(shown["revisions"], json!([story.pull.head()]));
    let test = shown["blocks"][0]["children"][0]["proofs"][0]["code"]["text"]
        .as_str()
        .unwrap();
    assert!(
        test.starts_with("test(\"append is") && test.ends_with("});\n"),
        "{test}"
    );

    let document = story.print("developer", "show 1 --yaml");
    story.apply("developer", &document);
    assert_eq!(story.print("developer", "show 1 --yaml"), document);
    assert_has(&story.print("developer", "1"), &["claim: Append fsyncs"]);
    assert!(
        !story
            .print("developer", "1 --fresh")
            .contains("Append fsyncs")
    );

    assert_left_no_trace(&story);
}

/// Nothing in the repository or the comment, and no token in the store.
fn assert_left_no_trace(story: &Story) {
    let requests = story.world.github.requests();
    let mut writes = requests
        .iter()
        .filter(|it| it.is_write)
        .map(|it| it.operation);
    assert!(writes.all(|it| it.starts_with("checks/") || it.ends_with("-comment")));
    assert!(
        !story.pull.comments()[0]
            .body
            .to_lowercase()
            .contains("walkthrough")
    );
    for file in fs::read_dir(story.world.host.folder.path().join("data")).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("github_pat_"));
    }
}

#[tokio::test]
async fn bad_input_gives_every_problem_and_stores_nothing() {
    let story = Story::begin("").await;
    let good = story.for_head(FIRST);
    story.apply("developer", &good);
    let stored = story.print("developer", "show 1");
    story.git.write("README.md", "# Shop\n");
    story.git.commit("Add a README");
    story.git.push(&story.pull);

    let bad = good
        .replace("confidence", "confidense")
        .replace("server.ts#2", "server.ts#3")
        .replace("src/server.ts:17", "src/sever.ts:17")
        .replace("- attachment: latency", "  attachment: lost");
    let error = refusal(story.explain("developer", "apply 1 -f -", &bad), 1);
    let expected = [
        ":1: the document lacks confidence",
        ":1: the head has moved",
        ":5: the document has no field \"confidense\"",
        ":13: \"src/server.ts\" has no hunk 3",
        ":15: the head has no file \"src/sever.ts\"",
        ":18: a proof is of one kind",
        ":18: attachment \"lost.png\": No such file",
        "error: 7 problems; nothing was stored",
    ];
    assert_eq!(error.lines().count(), expected.len(), "{error}");
    error
        .lines()
        .zip(expected)
        .for_each(|(line, part)| assert_has(line, &[part]));
    let outcome = story.explain("developer", "apply 1 --json", &good).stdout;
    let outcome: Value = serde_json::from_slice(&outcome).unwrap();
    assert_eq!(
        (&outcome["stored"], &outcome["problems"][0]["line"]),
        (&json!(false), &json!(1))
    );

    let moved = format!(
        "The pull request has moved on, to {:.7}.\n",
        story.pull.head()
    );
    assert_eq!(
        story.print("developer", "show 1").replace(&moved, ""),
        stored
    );
    assert_has(
        &refusal(story.explain("developer", "show 1 --revision ffff0", ""), 2),
        &["not one revision"],
    );

    // The first is as large as one may be, and so reaches the service.
    let folder = story.world.host.folder.path();
    fs::write(folder.join("a"), vec![0; 10 << 20]).unwrap();
    fs::write(folder.join("b"), vec![0; (10 << 20) + 1]).unwrap();
    std::os::unix::fs::symlink("/etc/passwd", folder.join("shot.png")).unwrap();
    let proofs =
        ["a", "b", "data", "shot.png", "/etc/passwd"].map(|it| format!("- attachment: {it}"));
    let proofs = &proofs.join("\n      ");
    let large = story
        .for_head(FIRST)
        .replace("- attachment: latency.png", proofs);
    let error = refusal(story.explain("developer", "apply 1", large), 1);
    assert_has(
        &error,
        &[
            "\"a\": it is not PNG",
            "\"b\": it is larger than the limit of 10 MiB",
            "no plain file",
            "\"shot.png\": it is outside the document's folder",
            "\"/etc/passwd\": it is outside the document's folder",
            "5 problems",
        ],
    );
}

#[tokio::test]
async fn only_the_author_and_writers_may_apply_and_only_readers_may_read() {
    let story = Story::begin("").await;
    let (world, yaml) = (&story.world, story.for_head(FIRST));
    world.repo.grant("tom", "triage");
    for login in ["stranger", "tom"] {
        let error = refusal(story.explain(login, "apply 1", &yaml), 2);
        assert_has(
            &error,
            &["is not the pull request's author, and has no write access"],
        );
    }
    story.apply("developer", &yaml);
    world.repo.set_visibility("private");
    story.print("tom", "show 1");
    for rest in ["1", "show 1"] {
        assert_has(
            &refusal(story.explain("stranger", rest, ""), 2),
            &["stranger may not read it"],
        );
    }
    assert_has(
        &refusal(story.explain("rita", "9", ""), 2),
        &["no acme/shop#9"],
    );
    for (token, cause) in [
        (String::new(), "set GH_TOKEN"),
        ("ghp_wrong".to_owned(), "knows no person"),
        // It says that this is rita, and may itself read nothing.
        (
            world.github.user_token("rita"),
            "shows this token no acme/shop#1",
        ),
    ] {
        let mut command = world.host.command("pr explain show 1 --repo acme/shop");
        assert_has(
            &refusal(command.env("GITHUB_TOKEN", token).output().unwrap(), 2),
            &[cause],
        );
    }

    // In a clone, the repository is its remote's.
    story
        .git
        .git(&["remote", "add", "origin", "git@github.test:acme/shop.git"]);
    let mut command = world.host.command("pr explain show #1");
    command
        .env("GH_TOKEN", world.github.personal_token("rita"))
        .current_dir(story.git.path());
    assert_has(&stdout(command.output().unwrap()), &["acme/shop#1"]);

    story.pull.merge();
    assert_has(
        &refusal(story.explain("rita", "apply 1", &yaml), 2),
        &["frozen"],
    );
}

#[tokio::test]
async fn what_github_leaves_out_or_changes_meanwhile_is_not_passed_over() {
    let story = Story::begin("").await;
    story.git.limit_diffs(5, 12);
    let scaffold = story.print("developer", "1");
    assert_has(
        &scaffold,
        &[
            "too large, and is not shown",
            "binary or empty",
            "leaves 1 more changed file out",
        ],
    );
    let block = "summary: s\nconfidence: low\nblocks: {claim: c, attention: skim, risk: low, covers: src/server.ts#1}";
    assert_has(
        &story.apply("developer", &story.for_head(block)),
        &["1 more changed file that GitHub does not list"],
    );

    let (git, pull, yaml) = (story.git.clone(), story.pull.clone(), story.for_head(block));
    git.write("late.txt", "late\n");
    git.commit("Race the author");
    story
        .world
        .github
        .before_next("pulls/list-files", move || git.push(&pull));
    assert_has(
        &refusal(story.explain("developer", "apply 1", yaml), 1),
        &["the head has moved"],
    );
}

#[test]
fn the_schema_needs_no_service_and_a_missing_one_is_named() {
    let host = Host::new();
    assert_has(
        &host.succeed("docs walkthrough"),
        &["critical_path:", "runtime:", "# Limits"],
    );
    let output = host
        .command("pr explain 1 --repo a/b")
        .env("GH_TOKEN", "t")
        .output();
    assert_has(&refusal(output.unwrap(), 2), &["cannot reach the API"]);
    assert_has(&refusal(host.run("pr explain 1"), 2), &["give --repo"]);
    // It must not be dropped without a word.
    let misplaced = host.run("pr explain --repo a/b show 1");
    assert!(!refusal(misplaced, 2).contains("give --repo"));
    assert_has(&refusal(host.run("pr explain"), 2), &["<N>"]);
}
