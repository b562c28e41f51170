//! Hunks, and the changes for which GitHub gives none.

use runprint_walkthrough::{Account, CodeDiff, Key, Omission, limits, model::File};

use crate::build::*;

fn keys(file: File) -> Vec<Key> {
    let files = [file];
    let diff = CodeDiff::new(&files);
    diff.ids().map(|id| diff.hunk(id).key.clone()).collect()
}

fn omissions(files: &[File]) -> Vec<Option<Omission>> {
    let diff = CodeDiff::new(files);
    diff.ids().map(|id| diff.hunk(id).omission).collect()
}

#[test]
fn lines_have_their_numbers_on_both_sides() {
    let files = [changed("f", "a\n@@ b\nc", "a\n-- x\nc")];
    let diff = CodeDiff::new(&files);
    let lines = diff.files[0].hunks[0].lines.iter();
    assert_eq!(
        lines
            .map(|it| (it.old, it.new, it.text))
            .collect::<Vec<_>>(),
        [
            (Some(1), Some(1), "a"),
            (Some(2), None, "@@ b"),
            (None, Some(2), "-- x"),
            (Some(3), Some(3), "c"),
            (None, None, " No newline at end of file"),
        ]
    );
}

// Stored marks depend on this value.
#[test]
fn a_key_is_stable() {
    let expected = "6285ae2f65d5c33897347cc496b30a20d8fafb4f071fa88ca7a139525da23aff";
    assert_eq!(keys(changed("f", "a\n", "b\n"))[0].as_str(), expected);
}

#[test]
fn what_github_leaves_out_is_a_hunk_that_says_so() {
    let whole = changed("f", &server(&[]), &server(&[10, 30]));
    let cut = File {
        patch: whole.patch[..whole.patch.rfind("\n@@").unwrap()].into(),
        ..whole.clone()
    };
    let withheld = File {
        patch: String::new(),
        ..whole.clone()
    };
    let binary = File {
        additions: 0,
        ..withheld.clone()
    };
    let moved = File {
        previous_path: "e".into(),
        ..binary.clone()
    };
    assert_eq!(
        omissions(&[whole, cut, withheld, binary.clone(), moved]),
        [
            None,
            None,
            None,
            Some(Omission::Cut),
            Some(Omission::TooLarge),
            Some(Omission::NoText),
            Some(Omission::Renamed)
        ]
    );
    assert_ne!(
        keys(File {
            blob_sha: "other".into(),
            ..binary.clone()
        }),
        keys(binary)
    );
}

#[test]
fn a_patch_past_the_limit_is_dropped_and_its_file_is_not() {
    let small = changed("small", "a\n", "b\n");
    let huge = File {
        path: "huge".into(),
        patch: " ".repeat(limits::DIFF_BYTES + 1),
        ..small.clone()
    };
    assert_eq!(
        omissions(&CodeDiff::bounded(vec![huge, small])),
        [Some(Omission::TooLarge), None]
    );
}

#[test]
fn a_file_that_became_a_link_is_one_file() {
    let files = CodeDiff::bounded(vec![changed("f", "a\n", ""), changed("f", "", "target")]);
    assert_eq!((files.len(), omissions(&files)), (1, vec![None, None]));
}

#[test]
fn a_change_that_is_hard_to_see_is_another_hunk() {
    let read = keys(changed("f", "a\nb\n", "a\ncheck()\nb\n"));
    for (path, after) in [
        ("f", "a\ncheck() \nb\n"),
        ("f", "a\ncheck()\r\nb\n"),
        ("f", "a\n\tcheck()\nb\n"),
        ("f", "a\nb\ncheck()\n"),
        ("f", "a\ncheck()\nb"),
        ("g", "a\ncheck()\nb\n"),
    ] {
        assert_ne!(keys(changed(path, "a\nb\n", after)), read, "{after:?}");
    }
}

#[test]
fn unaccounted_for_is_what_no_block_covers() {
    let child = "children: {claim: c, attention: skim, risk: low, covers: docs/logo.png}";
    let blocks = [
        "covers: ['src/server.rs#1,3', src/server.rs#3]",
        "covers: tests/journal.rs",
        child,
    ];
    let (walkthrough, record) = (valid(&document(&blocks), &files()), record(&[]));
    let account = Account::new(&walkthrough, &record);
    let names: Vec<_> = account
        .uncovered
        .iter()
        .map(|id| account.diff.name(*id))
        .collect();
    assert_eq!(names, ["src/journal.rs#1", "src/server.rs#2"]);
    assert_eq!(account.sections[0].hunks.len(), 2);
}
