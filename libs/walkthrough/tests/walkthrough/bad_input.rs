//! Every problem at once, each with its line.

use insta::assert_snapshot;
use runprint_walkthrough::{CodeDiff, Revision, attachment, model::Attachment, read};

use crate::build::*;

fn problems(yaml: impl AsRef<[u8]>) -> String {
    read_against(yaml, &files()).unwrap_err()
}

#[test]
fn every_problem_is_given_at_once() {
    assert_snapshot!(problems(
        r#"head: 0123456
summary: Fixes #12
confidence: total
layout: sandwich
critical_path: [fsynk]
reviewer: me
blocks:
  - id: fsync
    claim: ""
    atention: skim
    risk: low
    risk: high
    covers:
      - src/jornal.rs
      - src/main.rs
      - src/server.rs#4
      - src/server.rs#0
      - src/server.rs#two
    proofs:
      - test: tests/gone.rs::a
        command: make
      - caption: of nothing
      - tset: a
      - just words
      - code: src/journal.rs:3-9
      - code: ../secrets
      - link: javascript:alert(1)
      - attachment: run.exe
      - attachment: lost.png
      - attachment: stored:0000000000000000/a.png
      - runtime: {destination: "*.example.org", port: https, host: a}
      - note:
    unproven:
      - TODO: the rest
  - id: fsync
    claim: [a, list]
    attention: "\e[2J"
    children:
      - {id: a b, claim: c, attention: skim, risk: low}
"#
    ));
}

#[test]
fn a_yaml_error_comes_with_the_problems_above_it_and_no_false_ones() {
    assert_snapshot!(
        problems("sumary: s\ncritical_path: [later]\nblocks:\n  - covers: gone.rs\n    claim: Fix: it\n  - id: later\n"),
        @r#"
    line 1: the document has no field "sumary"; did you mean "summary"?
    line 4: the diff has no file "gone.rs"
    line 5: not YAML, at column 15: mapping values are not allowed in this context; put quotes around text that has ": " in it
    "#
    );
}

#[test]
fn text_that_yaml_would_cut_is_refused_with_the_cure() {
    let with = |claim: &str, command: &str| {
        format!(
            "head: {HEAD}\nsummary: s\nconfidence: low\nblocks:\n- claim: {claim}\n  attention: skim\n  \
             risk: low\n  proofs:\n  - command: {command}\n"
        )
    };
    for (claim, command, expected) in [
        (
            "Fine",
            "! grep -r secret src",
            "line 9: text that starts with !",
        ),
        (
            "!important is gone",
            "true",
            "line 5: text that starts with !",
        ),
        ("&str is taken", "true", "line 5: text that starts with &"),
    ] {
        let found = problems(with(claim, command));
        assert!(
            found.starts_with(expected) && found.contains("put it in quotes"),
            "{found}"
        );
    }
    let quoted = valid(&with("'&str is taken'", "'! grep a'"), &files());
    assert_eq!(quoted.blocks[0].claim, "&str is taken");
}

#[test]
fn what_is_no_document_is_named_as_such() {
    let good = document(&[""]);
    for (yaml, expected) in [
        (&b""[..], "line 1: it is empty"),
        (b"# only a comment\n", "line 1: it is empty"),
        (b"- a\n", "line 1: the document must be a mapping"),
        (b"head: a\nsummary: caf\xe9\n", "line 2: it is not UTF-8"),
        (b"head: a\nb\0", "line 2: it has a NUL"),
        (b"head: *a\n", "line 1: not YAML"),
        (
            b"blocks: &a [*a]\n",
            "line 1: an alias stands inside its own anchor",
        ),
        (
            format!("{good}---\n{good}").as_bytes(),
            "line 7: a second document",
        ),
    ] {
        let found = problems(yaml);
        assert!(
            found.starts_with(expected) && found.lines().count() == 1,
            "{found}"
        );
    }
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let laughs = (1..30).map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1));
    let nested = |depth: usize| {
        let block = "children: [{claim: c, attention: skim, risk: low, ";
        document(&[block.repeat(depth - 1) + &"}]".repeat(depth - 1)])
    };
    let proofs = |count, proof: fn(usize) -> String| {
        document(&[format!(
            "proofs: [{}]",
            (0..count).map(proof).collect::<Vec<_>>().join(", ")
        )])
    };
    let aliases = |count| document(&[format!("unproven: [&a gap{}]", ", *a".repeat(count))]);
    for (yaml, expected) in [
        ("#".repeat((1 << 20) + 1), "larger than the limit of 1 MiB"),
        (
            format!("a0: &a0 lol\n{}", laughs.collect::<String>()),
            "aliases stand for more than 1 MiB",
        ),
        (aliases(101), "more than 100 aliases"),
        ("- ".repeat(100_000), "deeper than 32 levels"),
        (nested(9), "deeper than 8 levels"),
        (document(&vec![""; 3001]), "more than 3000 blocks"),
        (proofs(1001, |_| "note: n".into()), "more than 1000 proofs"),
        (
            proofs(101, |n| format!("code: f{n}")),
            "more than 100 files",
        ),
        (
            proofs(21, |n| format!("attachment: f{n}")),
            "more than 20 attachments",
        ),
        (
            document(&[format!("detail: {}", "é".repeat(20_001))]),
            "longer than 20000",
        ),
        (
            document(&[""]).replace("Claim", &"c".repeat(299)),
            "longer than 300",
        ),
        (proofs(600, |n| format!("link: l{n}")), "and 100 more"),
    ] {
        let found = read_against(&yaml, &[]).unwrap_err();
        assert!(found.contains(expected), "{expected}: {found:.500}");
    }
    assert!(problems("[".repeat(100_000)).starts_with("line 1: "));
    for yaml in [
        aliases(100),
        nested(8),
        document(&vec![""; 3000]),
        proofs(1000, |_| "note: n".into()),
    ] {
        valid(&yaml, &[]);
    }
}

#[test]
fn an_attachments_type_comes_from_its_content() {
    let kind = |name, content: &[u8]| attachment::describe(name, content).map(|it| it.media_type);
    assert_eq!(kind("a.html", PNG).unwrap(), "image/png");
    assert_eq!(kind("a", b"\0\0\0\x18ftypisom").unwrap(), "video/mp4");
    assert_eq!(
        kind("a.png", b"<svg onload='alert(1)'/>").unwrap(),
        attachment::TEXT
    );
    assert!(kind("a.pdf", b"%PDF-1.7\n\xe2\xe3").is_err());
    assert!(
        kind("a.txt", &vec![b'a'; (10 << 20) + 1])
            .unwrap_err()
            .contains("10 MiB")
    );
}

#[test]
fn attachments_have_a_limit_together() {
    let diff = CodeDiff::new(&[]);
    let mut revision = Revision::new(HEAD, &diff);
    for name in ["a", "b", "c"] {
        let (digest, size) = (name.into(), 10 << 20);
        revision.uploads.insert(
            name.into(),
            Ok(Attachment {
                digest,
                size,
                ..Attachment::default()
            }),
        );
    }
    let attaching = |last| {
        let yaml = document(&[format!(
            "proofs: [attachment: a, attachment: b, attachment: {last}]"
        )]);
        read(yaml.as_bytes(), &revision)
    };
    assert!(attaching("a").is_ok());
    assert!(
        attaching("c").unwrap_err()[0]
            .message
            .contains("more than 25 MiB")
    );
}
