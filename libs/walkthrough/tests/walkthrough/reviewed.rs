//! Reviewed state follows the code. Every diff here is git's.

use std::collections::BTreeSet;

use proptest::{collection::vec, prelude::*};
use runprint_walkthrough::{
    Account, CodeDiff, HeadChains, Reviewed, Seen, Walkthrough,
    model::{Block, Cover, File},
};

use crate::build::*;

/// Deals the hunks out to blocks: hunk `n` goes to block `deal[n]`.
fn blocked(files: &[File], deal: &[usize]) -> Walkthrough {
    let diff = CodeDiff::new(files);
    let mut blocks = vec![Block::default(); 4];
    for (id, block) in diff.ids().zip(deal.iter().cycle()) {
        let (path, hunks) = (
            files[id.file].path.clone(),
            vec![u32::try_from(id.hunk).unwrap() + 1],
        );
        blocks[*block].covers.push(Cover { path, hunks });
    }
    blocks.retain(|block| !block.covers.is_empty());
    Walkthrough {
        blocks,
        files: files.to_vec(),
        ..Walkthrough::default()
    }
}

fn read_all(walkthrough: &Walkthrough) -> Seen {
    let record = HeadChains::default();
    let sections = Account::new(walkthrough, &record).sections.into_iter();
    sections.flat_map(|section| section.keys).collect()
}

fn states(walkthrough: &Walkthrough, seen: &Seen) -> Vec<Reviewed> {
    let record = HeadChains::default();
    let sections = Account::new(walkthrough, &record).sections.into_iter();
    sections.map(|section| seen.state(&section.keys)).collect()
}

/// Each hunk's text, straight from the patch.
fn bodies(file: &File) -> Vec<String> {
    let patch = format!("\n{}", file.patch);
    let hunks = patch.split("\n@@ ").skip(1);
    hunks
        .map(|hunk| hunk.split_once('\n').unwrap().1.to_owned())
        .collect()
}

#[test]
fn a_block_is_reviewed_partial_or_unreviewed_and_shares_marks_with_its_file() {
    let revision = |additions: &[usize]| [changed("f", &server(&[]), &server(additions))];
    let (first, record) = (blocked(&revision(&[10, 30]), &[0]), HeadChains::default());
    let by_file: Seen = Account::new(&first, &record)
        .file_keys(0)
        .into_iter()
        .collect();
    assert_eq!(states(&first, &by_file), [Reviewed::Fully]);
    let second = revision(&[1, 10, 30, 40, 50]);
    assert_eq!(
        states(&blocked(&second, &[0, 1, 2, 2, 0]), &read_all(&first)),
        [Reviewed::Not, Reviewed::Fully, Reviewed::Partly]
    );
}

#[test]
fn one_more_of_the_same_hunk_is_not_taken_for_read() {
    let part = |line| format!("{}{line}{}", "a\n".repeat(4), "b\n".repeat(4));
    let revision = |parts: [&'static str; 2]| {
        blocked(
            &[changed("f", &part("").repeat(2), &parts.map(part).concat())],
            &[0, 1],
        )
    };
    let seen = read_all(&revision(["", "x\n"]));
    assert_eq!(states(&revision(["x\n", "x\n"]), &seen), [Reviewed::Not; 2]);
}

#[test]
fn a_block_without_code_is_unread_again_when_its_claim_or_its_childrens_code_changes() {
    let parent = |claim: &str, additions: &[usize]| {
        let mut walkthrough = blocked(&[changed("f", &server(&[]), &server(additions))], &[0]);
        let children = std::mem::take(&mut walkthrough.blocks);
        walkthrough.blocks = vec![Block {
            claim: claim.into(),
            children,
            ..Block::default()
        }];
        walkthrough
    };
    let seen = read_all(&parent("Safe", &[10]));
    assert_eq!(states(&parent("Safe", &[10]), &seen), [Reviewed::Fully; 2]);
    assert_eq!(
        states(&parent("Fast", &[10]), &seen),
        [Reviewed::Not, Reviewed::Fully]
    );
    assert_eq!(
        states(&parent("Safe", &[10, 30]), &seen),
        [Reviewed::Not, Reviewed::Partly]
    );
}

/// Sections of ten lines. `edits[n]` changes the middle of section `n`, and `shifts[n]` lines
/// come between it and the one before, as they do when the base branch moves.
fn sections(edits: &[u8], shifts: &[usize]) -> String {
    let mut lines = Vec::new();
    for (section, edit) in edits.iter().enumerate() {
        lines.extend((0..shifts[section]).map(|n| format!("fn upstream_{section}_{n}")));
        for line in 0..10 {
            let old = format!("  {section}.{line}");
            match (line, edit) {
                (5, 1) => {}
                (5, 2) => lines.push(old + " edited"),
                (5, 3) => lines.extend([old, "  added".into(), "  too".into()]),
                _ => lines.push(old),
            }
        }
    }
    lines.join("\n") + "\n"
}

fn deals() -> impl Strategy<Value = Vec<usize>> {
    vec(0..4_usize, 1..8)
}

/// Few kinds of line, so that equal changes in equal surroundings are common.
fn edited(base: &[u8], edits: &[(usize, u8)]) -> String {
    let mut lines: Vec<_> = base.iter().map(|line| format!("line {line}\n")).collect();
    for (at, edit) in edits {
        let at = at % lines.len();
        match edit {
            0 => drop(lines.remove(at)),
            1 => lines[at] = lines[at].replace('\n', " \n"),
            2 => lines[at] = lines[at].replace('\n', "\r\n"),
            _ => lines.insert(at, "check()\n".into()),
        }
    }
    lines.concat()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn what_was_read_stays_read_through_reblocking_shifted_lines_and_a_rebase(
        edits in vec(0..4_u8, 8),
        shifts in vec(0..30_usize, 8),
        (first_deal, second_deal) in (deals(), deals()),
        marked in vec(any::<bool>(), 4),
    ) {
        prop_assume!(edits.iter().any(|edit| *edit != 0));
        let revision = |shifts: &[usize]| [changed("f", &sections(&[0; 8], shifts), &sections(&edits, shifts))];
        let (first, record) = (blocked(&revision(&[0; 8]), &first_deal), HeadChains::default());
        let first = Account::new(&first, &record);
        let marked: Vec<_> = first.sections.iter().zip(marked).filter(|it| it.1).map(|it| it.0).collect();
        let seen: Seen = marked.iter().flat_map(|section| section.keys.clone()).collect();
        let read: BTreeSet<_> = marked.iter().flat_map(|section| &section.hunks).collect();

        let second = blocked(&revision(&shifts), &second_deal);
        let second = Account::new(&second, &record);
        prop_assert_eq!(second.diff.ids().count(), first.diff.ids().count());
        for section in &second.sections {
            let expected = match section.hunks.iter().filter(|id| read.contains(id)).count() {
                0 => Reviewed::Not,
                all if all == section.hunks.len() => Reviewed::Fully,
                _ => Reviewed::Partly,
            };
            prop_assert_eq!(seen.state(&section.keys), expected);
        }
    }

    #[test]
    fn changed_content_is_never_shown_as_read(
        base in vec(prop_oneof![5 => Just(0_u8), 1 => 0..3_u8], 40..120),
        kept in vec((0..120_usize, 0..6_u8), 1..6),
        (dropped, added) in (vec((0..120_usize, 0..6_u8), 0..2), vec((0..120_usize, 0..6_u8), 0..3)),
        deal in deals(),
    ) {
        let revision = |more: &[_]| [changed("f", &edited(&base, &[]), &edited(&base, &[&kept, more].concat()))];
        let (first, second) = (revision(&dropped), revision(&added));
        prop_assume!(!first[0].patch.is_empty() && !second[0].patch.is_empty());
        let seen = read_all(&blocked(&first, &deal));
        let (before, now) = (bodies(&first[0]), bodies(&second[0]));
        let count = |bodies: &[String], body: &String| bodies.iter().filter(|it| *it == body).count();
        let (second, record) = (blocked(&second, &deal), HeadChains::default());
        let second = Account::new(&second, &record);
        for section in &second.sections {
            let was_read = |id: &runprint_walkthrough::HunkId| count(&before, &now[id.hunk]) == count(&now, &now[id.hunk]);
            for id in &section.hunks {
                prop_assert_eq!(seen.has(&second.diff.hunk(*id).key), was_read(id));
            }
            prop_assert_eq!(seen.state(&section.keys) == Reviewed::Fully, section.hunks.iter().all(was_read));
        }
    }
}
