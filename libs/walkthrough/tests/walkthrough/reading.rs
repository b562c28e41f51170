//! Documents that are accepted, and what they come to.

use insta::assert_snapshot;
use proptest::prelude::*;
use runprint_walkthrough::{
    Account, CodeDiff, SCHEMA, attachment_paths, limits,
    model::{Layout, Proof, proof::Kind},
    outline, reading_order, wanted,
    write::{self, Status},
};

use crate::build::*;

#[test]
fn the_schemas_example_is_valid_and_reads_back() {
    let (walkthrough, record) = (valid(SCHEMA, &files()), record(&[METRICS, COLLECTOR]));
    let account = Account::new(&walkthrough, &record);
    let status = Status {
        pull_request: "acme/shop#42".into(),
        ..Status::default()
    };
    assert_snapshot!(write::text(&account, &status));
    assert_eq!(valid(&write::document(&walkthrough), &files()), walkthrough);

    let json: serde_json::Value = write::json(&account, &status).parse().unwrap();
    let proofs = &json["blocks"][0]["proofs"];
    assert_eq!(
        proofs[0]["code"]["text"],
        "#[test]\nfn append_is_durable() {\n    append();\n}\n"
    );
    assert_eq!(
        proofs[3]["code"]["text"],
        "fn append() {\n    write();\n    fsync();\n"
    );
    assert_eq!(proofs[6]["standing"], "recorded");
    assert_eq!(
        json["unaccounted_for"]["chains"][0]["package"],
        "npm:@acme/left-pad@1.4.1"
    );
}

#[test]
fn the_schema_states_the_limits_that_hold() {
    let mib = |bytes: usize| bytes >> 20;
    for stated in [
        format!(
            "{} MiB; {} levels",
            mib(limits::DOCUMENT_BYTES),
            limits::YAML_DEPTH
        ),
        format!(
            "{} aliases, which stand for at most {} MiB",
            limits::ALIASES,
            mib(limits::ALIASED_BYTES)
        ),
        format!(
            "{}, {} deep, covering {}",
            limits::BLOCKS,
            limits::BLOCK_DEPTH,
            limits::COVERED_HUNKS
        ),
        format!(
            "{} characters for a claim or a caption, {}",
            limits::CLAIM_CHARS,
            limits::TEXT_CHARS
        ),
        format!(
            "{}, pointing at {} files",
            limits::PROOFS,
            limits::POINTED_FILES
        ),
        format!(
            "{} lines and {} KiB",
            limits::EXCERPT_LINES,
            limits::EXCERPT_BYTES >> 10
        ),
        format!(
            "{}, of {} MiB each and {} MiB",
            limits::ATTACHMENTS,
            mib(limits::ATTACHMENT_BYTES),
            mib(limits::ATTACHMENTS_BYTES)
        ),
    ] {
        assert!(SCHEMA.contains(&stated), "{stated}");
    }
}

#[test]
fn however_it_was_saved_or_capitalised_it_is_the_same() {
    let (files, plain) = (files(), valid(SCHEMA, &files()));
    let windows = format!("\u{feff}{}", SCHEMA.replace('\n', "\r\n"));
    let mut shouted = SCHEMA.to_owned();
    for (word, other) in [
        ("summary:", "Summary:"),
        ("critical_path: [ack", "criticalPath: [ACK"),
        ("confidence: high", "CONFIDENCE: High"),
        ("layout: sandwich", "Layout: SANDWICH"),
        ("attention: scrutinize", "attention: Scrutinise"),
        ("- test:", "- TEST:"),
        (
            "destination: metrics.example.org",
            "Destination: Metrics.Example[.]org.",
        ),
        ("9c1d4e7", "9C1D4E7"),
        ("src/journal.rs:1-3", "./src/journal.rs#L1-L3"),
        ("covers: src/journal.rs", "covers: [src\\journal.rs]"),
    ] {
        assert!(shouted.contains(word));
        shouted = shouted.replace(word, other);
    }
    for saved in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("---\n{SCHEMA}...\n---\n").into_bytes(),
        shouted.into_bytes(),
    ] {
        assert_eq!(read_against(saved, &files).as_ref(), Ok(&plain));
    }
}

#[test]
fn a_layout_orders_the_reading_and_never_the_outline_or_siblings() {
    let leaf = |id| format!("{{id: {id}, claim: c, attention: skim, risk: low}}");
    let children = format!("children: [{}, {}]", leaf("z"), leaf("a"));
    let mut walkthrough = valid(&document(&[&*children, ""]), &[]);
    let ids = |placed: Vec<runprint_walkthrough::Placed>| {
        let named = placed
            .iter()
            .map(|it| format!("{} {}", it.number(), it.block.id));
        named.collect::<Vec<_>>().join(", ")
    };
    let (top_down, bottom_up) = ("1 b0, 1.1 z, 1.2 a, 2 b1", "1.1 z, 1.2 a, 1 b0, 2 b1");
    assert_eq!(walkthrough.layout(), Layout::TopDown);
    for (layout, order) in [
        (Layout::TopDown, top_down),
        (Layout::BottomUp, bottom_up),
        (Layout::Sandwich, bottom_up),
    ] {
        walkthrough.set_layout(layout);
        assert_eq!(ids(reading_order(&walkthrough)), order);
        assert_eq!(ids(outline(&walkthrough)), top_down);
    }
}

#[test]
fn a_test_named_alone_is_looked_for_in_the_diff_and_is_no_error_if_absent() {
    let yaml =
        document(&["proofs: [test: append_is_durable, test: other, test: tests/journal.rs::gone]"]);
    let files = files();
    assert_eq!(
        Vec::from_iter(wanted(yaml.as_bytes(), &CodeDiff::new(&files)).files),
        ["tests/journal.rs"]
    );
    let (walkthrough, record) = (valid(&yaml, &files), record(&[]));
    let found = |proof: &Proof| match &proof.kind {
        Some(Kind::Test(test)) => test.excerpt.as_ref().map(|it| it.first_line),
        _ => panic!(),
    };
    assert_eq!(
        walkthrough.blocks[0]
            .proofs
            .iter()
            .map(found)
            .collect::<Vec<_>>(),
        [Some(3), None, None]
    );
    let brief = write::brief(&Account::new(&walkthrough, &record));
    assert!(
        brief.contains("test other is not defined in the diff"),
        "{brief}"
    );
    assert!(
        brief.contains("::gone is not found in that file"),
        "{brief}"
    );
}

#[test]
fn a_document_that_comes_back_names_no_local_file() {
    assert_eq!(
        Vec::from_iter(attachment_paths(SCHEMA.as_bytes())),
        ["latency.png"]
    );
    let again = write::document(&valid(SCHEMA, &files()));
    assert!(attachment_paths(again.as_bytes()).is_empty());
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_text_is_written_so_that_it_reads_back_and_cannot_drive_a_terminal(
        text in r#"([a-c #:\-'"\\\n\t\r|>&*!%@`,\[\]{}\x00\x1b\u{85}\u{a0}\u{2028}\u{202e}\u{feff}é]|null|---){1,12}"#,
    ) {
        let text = text.trim_start_matches('\n').trim_end();
        prop_assume!(!text.trim().is_empty());
        let mut walkthrough = valid(&document(&["proofs: [note: n, runtime: a.test]"]), &[]);
        let block = &mut walkthrough.blocks[0];
        (walkthrough.summary, block.detail) = (text.into(), text.into());
        block.unproven = vec![text.into()];
        block.proofs[0].kind = Some(Kind::Note(text.into()));
        let Some(Kind::Runtime(citation)) = &mut block.proofs[1].kind else { panic!() };
        (citation.job, citation.chain) = (text.into(), vec![text.into()]);
        let yaml = write::document(&walkthrough);
        prop_assert_eq!(read_against(&yaml, &[]), Ok(walkthrough.clone()), "{}", yaml);
        let shown = write::text(&Account::new(&walkthrough, &record(&[])), &Status::default());
        let drivers = ['\x1b', '\r', '\0', '\u{202e}'];
        prop_assert!(!(shown + &yaml).contains(drivers));
    }

    #[test]
    fn no_damage_to_a_document_panics(at in 0..SCHEMA.len(), cut in 0..40_usize, junk in r#"[ \n\t:\-\[\]{}&*#"'|>a?]{0,4}"#) {
        let bytes = SCHEMA.as_bytes();
        let damaged = [&bytes[..at], junk.as_bytes(), &bytes[(at + cut).min(bytes.len())..]].concat();
        let problems = read_against(damaged, &[]).unwrap_err();
        prop_assert!(problems.lines().all(|line| line.starts_with("line ")));
    }
}
