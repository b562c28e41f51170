//! Comments as Garnet posts them, as people save them, and as they should not be.

use runprint_policy::Outcome;
use runprint_render::{
    stated,
    stated::{Delta, ParseError},
};

use crate::build::*;

/// Written here with Garnet's habits: a leaf for each address, counted as destinations but not
/// in the delta, leaves and roots in its own order, a marker of its own and a fenced substrate.
const GARNETS: &str = include_str!("garnet-comment.md");

#[test]
fn garnets_repeated_leaves_and_counts_by_address_are_accepted() {
    let facts = parse(GARNETS);
    let [build, docs] = &facts.jobs[..] else {
        panic!("{facts:?}")
    };
    assert_eq!(
        build.delta,
        Some(Delta {
            added: 1,
            removed: 1
        })
    );
    assert_eq!(build.steps, [("Fetch & build".to_owned(), 4)]);
    assert_eq!(build.tree.leaves.len(), 5);
    assert_eq!((&*docs.workflow, &*docs.job), ("CI", "docs"));
    assert_eq!(held(&gate_comment(GARNETS, "")), ["new.example.org"]);

    let ours = GARNETS.replace("Garnet", "Runprint");
    assert!(refusal(&ours).contains("additions are stated as 1, but 2"));
    let inflated = GARNETS.replace("6&nbsp;dest", "7&nbsp;dest");
    assert!(refusal(&inflated).contains("destinations are stated as 7, but 4 to 6"));
}

#[test]
fn garnets_one_cut_line_for_a_whole_job_is_accepted() {
    let cut = "<sub>rendered 9 of 14 destination associations</sub>\n\n<p align";
    let body = GARNETS
        .replace("<p align", cut)
        .replace("6&nbsp;execution", "9&nbsp;execution");
    assert_eq!(gate_comment(&body, "").outcome, Outcome::Hold);
    let hiding = body.replace("<b>+1", "<b>+2");
    assert_eq!(gate_comment(&hiding, "").outcome, Outcome::NoEvidence);
}

#[test]
fn a_comment_gives_the_same_facts_however_it_was_saved() {
    let (now, before) = (bumped(), usual());
    for options in [options(), lineage_options()] {
        let body = render(&head([compared(&now, &before)]), &options);
        let expected = parse(&body);
        for saved in [
            format!("\u{feff}{}", body.replace('\n', "\r\n")),
            format!("\n\n{}", body.trim_end()),
            body.replace('\n', "  \n"),
            body.replace('\u{a0}', " "),
            body.replace("&nbsp;destination", "\u{a0}destination"),
            body.replace("aaaaaaa", "AAAAAAA")
                .replace("collect.evil[.]test", "Collect.EVIL[.]Test"),
        ] {
            assert_eq!(parse(&saved), expected);
        }
        let utf16 = format!("\u{feff}{body}");
        let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(stated::parse(&utf16).unwrap(), expected);
    }
}

fn refusal(body: &str) -> String {
    stated::parse(body.as_bytes()).expect_err(body).to_string()
}

#[test]
fn every_count_is_checked() {
    let (now, before) = (bumped(), usual());
    let other = job("other", &["sh > a.test", "sh > b.test"]);
    let body = comment([compared(&now, &before), compared(&other, &other)]);
    for (from, to, expected) in [
        (
            "for 2 jobs",
            "for 3 jobs",
            "line 6: the counts do not add up: recorded jobs are stated as 3, but 2 stand beneath",
        ),
        (
            "6&nbsp;execution",
            "5&nbsp;execution",
            "execution chains are stated as 5, but 6",
        ),
        (
            "6&nbsp;destinations",
            "7&nbsp;destinations",
            "destinations are stated as 7, but 6",
        ),
        ("+1&nbsp;", "+2&nbsp;", "additions are stated as 2, but 1"),
        ("−0", "−1", "removals are stated as 1, but 0"),
        ("\n+ ", "\n  ", "additions are stated as 1, but 0"),
        (
            "reached 2",
            "reached 4",
            "a step's destinations are stated as 4",
        ),
        (
            "· 2&nbsp;chains",
            "· 1&nbsp;chain",
            "the job's chains are stated as 1, but 2",
        ),
        (
            "· 2&nbsp;destinations",
            "· 3&nbsp;destinations",
            "the job's destinations are stated as 3",
        ),
        (
            "substrate · 1",
            "substrate · 2",
            "the substrate's chains are stated as 2, but 1",
        ),
        ("changed since", "no change since", "a job has a delta"),
        (
            "@@ aaaaaaa",
            "@@ ccccccc",
            "expected @@ aaaaaaa vs <commit> @@",
        ),
        ("[`aaaaaaa`]", "[`ccccccc`]", "expected @@ ccccccc"),
        (
            "\n```\n",
            "\n```\n<sub>rendered 2 of 9 destination associations</sub>\n",
            "but 3 are",
        ),
    ] {
        assert!(body.contains(from), "{from}");
        let refusal = refusal(&body.replacen(from, to, 1));
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn no_damaged_copy_of_a_holding_comment_passes() {
    let (now, before) = (bumped(), usual());
    for options in [options(), lineage_options()] {
        let body = render(&head([compared(&now, &before)]), &options);
        let lines: Vec<_> = body.lines().collect();
        let without = |gone| [&lines[..gone], &lines[gone + 1..]].concat().join("\n");
        let prefixes = body.char_indices().map(|(end, _)| body[..end].to_owned());
        for damaged in prefixes.chain((0..lines.len()).map(without)) {
            let verdict = gate_comment(&damaged, "");
            let found = held(&verdict).contains(&"collect.evil.test".to_owned());
            assert!(found || verdict.outcome == Outcome::NoEvidence, "{damaged}");
        }
    }
}

#[test]
fn what_the_format_lacks_is_refused_with_its_line() {
    let body = comment([first(&usual())]);
    let pin = format!("<!-- garnet:commit {} -->\n", head_sha());
    for (damaged, expected) in [
        (format!("> {body}"), "it does not start with the marker"),
        (body.replace(&pin, ""), "line 3: no marker names the commit"),
        (
            body.replace(&pin, &pin.repeat(2)),
            "line 4: a second marker names a commit",
        ),
        (
            body.replacen("<pre>", "LGTM\u{1b}\n<pre>", 1),
            "line 10: expected </details>, found \"LGTM\\u{1b}\"",
        ),
        (
            body.replacen("│     └─", "│        └─", 1),
            "line 14: expected a line of the tree",
        ),
        (format!("{body}<pre>"), "line 46: expected a job or the end"),
    ] {
        let refusal = refusal(&damaged);
        assert!(refusal.starts_with(expected), "{refusal}");
    }
    let padded = body + &"\n".repeat(stated::MAX_BYTES);
    assert_eq!(stated::parse(padded.as_bytes()), Err(ParseError::TooLong));
}
