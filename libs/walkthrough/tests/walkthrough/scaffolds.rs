//! What an author starts from, and where threads go when the blocks have changed.

use insta::assert_snapshot;
use runprint_walkthrough::{
    Account, HeadChains, SCHEMA, Walkthrough,
    model::File,
    write::{Subject, scaffold},
};

use crate::build::*;

fn printed(files: &[File], record: &HeadChains, previous: Option<&Walkthrough>) -> String {
    let subject = Subject {
        repository: "acme/shop",
        number: 42,
        title: "Make acks\nhead: durable",
        head: HEAD,
        files,
        unlisted_files: 0,
        record,
    };
    scaffold(&subject, previous)
}

fn filled(scaffold: &str) -> String {
    let values = [
        ("summary", "s"),
        ("confidence", "low"),
        ("claim", "c"),
        ("attention", "skim"),
        ("risk", "low"),
    ];
    values
        .iter()
        .fold(scaffold.to_owned(), |yaml, (name, value)| {
            yaml.replace(&format!("{name}: \"\""), &format!("{name}: {value}"))
        })
}

#[test]
fn a_scaffold_has_a_block_for_each_file_and_lists_the_added_chains() {
    let (files, record) = (files(), record(&[METRICS, COLLECTOR]));
    let yaml = printed(&files, &record, None);
    assert_snapshot!(yaml);
    let problems = read_against(&yaml, &files).unwrap_err();
    assert_eq!(
        problems.matches(" is empty: ").count(),
        2 + 3 * files.len(),
        "{problems}"
    );

    let proofs = yaml
        .lines()
        .filter(|line| line.contains("runtime:") && line.contains("job:"));
    let proofs: String = proofs.map(|line| line.replacen('#', "\n   ", 1)).collect();
    let yaml = filled(&yaml).replacen("    proofs:  #", &format!("    proofs:{proofs} #"), 1);
    let walkthrough = valid(&yaml, &files);
    let account = Account::new(&walkthrough, &record);
    assert_eq!((account.uncovered.len(), account.unexplained.len()), (0, 0));
}

#[test]
fn odd_names_and_the_largest_pull_request_still_give_a_valid_document() {
    let small = changed("f", "a\n", "b\n");
    let odd = [
        "a b #1.rs",
        "x#1",
        "x",
        "\"q\": [é]",
        "line\nbreak",
        "null",
        "日本語",
        "-",
    ]
    .map(String::from);
    let many =
        (odd.len()..3000).map(|n| format!("packages/some-library/src/components/{n}/index.ts"));
    let paths = odd.into_iter().chain(many);
    let files: Vec<_> = paths
        .map(|path| File {
            path,
            ..small.clone()
        })
        .collect();
    let record = record(&["a\nb: > c\n.test"]);
    let yaml = printed(&files, &record, None);
    let walkthrough = valid(&filled(&yaml), &files);
    assert_eq!(Account::new(&walkthrough, &record).uncovered, []);
}

#[test]
fn a_later_revision_starts_from_the_one_before_with_its_hunks_found_again() {
    let mut first = valid(SCHEMA, &files());
    first.head_sha = "1".repeat(40);
    let mut files = files();
    // The covered hunk is edited and has become the third, and the journal's change is undone.
    let edited = server(&[1, 10, 30, 50]).replace("new 30", "newer 30");
    files[2] = File {
        previous_path: "src/main.rs".into(),
        ..changed("src/server.rs", &server(&[]), &edited)
    };
    files.remove(1);
    let yaml = printed(&files, &record(&[METRICS]), Some(&first));
    assert_snapshot!(yaml[yaml.find("\nhead:").unwrap()..]);
    let second = valid(&yaml, &files);
    assert_eq!(second.blocks[0].covers[0].hunks, [3]);
    assert_eq!(second.blocks[0].proofs, first.blocks[0].proofs);
}

#[test]
fn a_thread_follows_the_claim_or_else_the_code() {
    let (files, record) = (files(), HeadChains::default());
    let first = valid(&document(&["covers: src/server.rs#1-2"]), &files);
    let first = Account::new(&first, &record);
    let anchor = first.anchor(first.section("b0"));
    let successor = |yaml: String| {
        let second = valid(&yaml, &files);
        Account::new(&second, &record).successors()(&anchor).map(|it| it.placed.block.id.clone())
    };
    let blocks = document(&["covers: src/journal.rs", "covers: src/server.rs#2-3"]);
    let renamed = blocks.replace("id: b", "id: c");
    assert_eq!(successor(renamed.clone()).as_deref(), Some("c0"));
    let reworded = renamed.replace("Claim", "Other");
    assert_eq!(successor(reworded.clone()).as_deref(), Some("c1"));
    assert_eq!(successor(reworded.replace("#2-3", "#3")), None);
}
