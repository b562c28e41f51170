//! No name that a job chooses changes the structure that a renderer, the parser or a naive
//! gate sees.

use proptest::{collection::vec, prelude::*, sample::select};
use runprint_diff::{Head, HeadJob};
use runprint_model::v1::{GapKind, NameSource, Profile};
use runprint_policy::{Detail, Outcome, suggest_policy};
use runprint_render::{Options, execution_summary, terminal::profile_tree};

use crate::build::*;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "```", "~~~", "`", "\n", "\r\n", "\n\n", " ", "    ", "\t", "\0", "\u{1b}[2J", "\u{202e}",
    "\u{a0}", "\u{2028}", "<", ">", "&", "\"", "'", "\\", "*", "**", "_", "~~", "|", "$x$", "#",
    "</pre>", "</details>", "</summary>", "</code>", "</sub>", "<b>", "<img src=x>", "<wbr>",
    "&lt;", "&nbsp;", "<!--", "-->", "<!-- garnet:commit ", "garnet:commit aaaaaaa",
    "runprint:incomplete", "garnet-control-plane-pending-pr-comment", "recording for jobs",
    "[a](https://evil.test)", "![", "https://evil.test", "www.evil.test", "a@evil.test",
    "@octocat", "#1", "GH-1", ":smile:", "→ ", "└─ → github[.]com", "│  ", "+ ", "- ", "---",
    " (dns resolver)", " · no change", " · step: x", " · also recorded: x", " · job", " / ",
    " reached 9\u{a0}destinations, ", ", and 3 more", " — no longer run.", "é", "🚀", "a", ".", "…",
];

/// What gates written from the contract search a comment's source for.
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\n", "<!--", "garnet:commit", "runprint:incomplete", "garnet-control-plane", "```", "<pre>",
    "</pre>", "<details", "</details>", "→", "└", "│", "·", "no change", "recording for jobs",
];

fn hostile_name() -> impl Strategy<Value = String> {
    let name = vec(select(FRAGMENTS), 1..7).prop_map(|parts| parts.concat());
    name.prop_filter("a blank step has no name", |name| !name.trim().is_empty())
}

/// A job in which every text is `text`. No node has two children, so order plays no part.
fn named(text: &str) -> Profile {
    let lines = [
        "Step: a b > host +package",
        "/root > host substrate",
        "Step: a > host lookup",
    ];
    let mut profile = with_gap(
        leg(job(text, &lines), &[text]),
        GapKind::LimitReached,
        1,
        text,
    );
    profile.id = text.into();
    profile.steps[0].name = text.into();
    profile.lookups[0].name = text.into();
    profile.run.as_mut().unwrap().workflow = text.into();
    for association in &mut profile.associations {
        association.protocol = text.into();
        association.remote_names = vec![name(text, NameSource::ProcessLookup)];
        let lineage = association.lineage.as_mut().unwrap();
        lineage.ancestry.fill(text.into());
        if let Some(package) = &mut lineage.package {
            package.name = text.into();
        }
    }
    profile
}

fn complete(mut profile: Profile) -> Profile {
    profile.capture = usual().capture;
    profile
}

/// With `text` in a `<pre>` tree, a fence, a row and each kind of one-line notice.
fn comments(text: &str) -> Vec<String> {
    let (partial, whole, empty) = (named(text), complete(named(text)), job("a", NO_LINES));
    let heads: [Head; 5] = [
        head([first(&partial)]),
        head([compared(&whole, &empty)]),
        head([compared(&whole, &whole)]),
        head([HeadJob {
            state: runprint_model::v1::JobState::Missing,
            latest: Vec::new(),
            ..first(&whole)
        }]),
        pending([first(&whole)]),
    ];
    let layouts: [Options; 2] = [options(), lineage_options()];
    let pairs = heads
        .iter()
        .flat_map(|head| layouts.iter().map(move |o| (head, o)));
    pairs.map(|(head, options)| render(head, options)).collect()
}

fn gfm(markdown: &str) -> String {
    let mut options = comrak::Options::default();
    options.extension.autolink = true;
    options.extension.strikethrough = true;
    options.extension.table = true;
    options.extension.tasklist = true;
    options.extension.footnotes = true;
    options.extension.math_dollars = true;
    options.render.r#unsafe = true;
    comrak::markdown_to_html(markdown, &options)
}

/// The names of the rendered tags but `code` and `wbr`, and the text that GitHub would
/// search for mentions and references: all that is not code.
fn outline(markdown: &str) -> (Vec<String>, String) {
    let (mut tags, mut prose, mut depth) = (Vec::new(), String::new(), 0);
    for piece in gfm(markdown).split('<').skip(1) {
        let (tag, text) = piece.split_once('>').unwrap();
        let tag = tag.split(' ').next().unwrap();
        depth +=
            i32::from(matches!(tag, "code" | "pre")) - i32::from(matches!(tag, "/code" | "/pre"));
        if !matches!(tag, "code" | "/code" | "wbr") {
            tags.push(tag.to_owned());
        }
        if depth == 0 {
            prose.push_str(text);
        }
    }
    assert_eq!(depth, 0, "{markdown}");
    (tags, prose.replace("&#", ""))
}

fn assert_alike(hostile: &str, benign: &str) {
    let (tags, prose) = outline(hostile);
    assert_eq!(tags, outline(benign).0, "{hostile}");
    for active in ["@", "#", "$", "GH-", "www.", "://", ":smile"] {
        assert!(!prose.contains(active), "{active} in {hostile}");
    }
    for token in TOKENS {
        let count = |text: &str| text.matches(token).count();
        assert_eq!(count(hostile), count(benign), "{token:?} in {hostile}");
    }
}

/// The parsed facts without their names.
fn shape(comment: &str) -> String {
    let facts = parse(comment);
    let jobs = facts.jobs.iter().map(|job| {
        let leaves = job.tree.leaves.iter().chain(&job.substrate.leaves);
        let leaves = leaves.map(|l| {
            (
                l.path.len(),
                l.mark,
                l.tag,
                l.steps.len(),
                l.also_recorded.len(),
            )
        });
        let reached: Vec<_> = job.steps.iter().map(|(_, reached)| reached).collect();
        (
            job.delta,
            job.unchanged,
            job.counts,
            reached,
            job.more_steps,
            leaves.collect::<Vec<_>>(),
        )
    });
    let notices: Vec<_> = facts
        .notices
        .iter()
        .map(|notice| notice.incomplete)
        .collect();
    let state = (
        facts.pending,
        facts.incomplete,
        &facts.comparison,
        &facts.commit,
    );
    format!("{state:?} {notices:?} {:?}", jobs.collect::<Vec<_>>())
}

fn check(text: &str) {
    for (hostile, benign) in comments(text).iter().zip(comments("plain")) {
        assert_alike(hostile, &benign);
        assert_eq!(shape(hostile), shape(&benign), "{hostile}");
    }
    let (hostile, benign) = (named(text), named("plain"));
    assert_alike(&execution_summary(&hostile), &execution_summary(&benign));
    let verdicts = [&hostile, &benign].map(|profile| gate_profiles(profile, &[], ""));
    assert_eq!(
        outline(&verdicts[0].markdown()),
        outline(&verdicts[1].markdown())
    );
    for (hostile, benign) in [
        (profile_tree(&hostile), profile_tree(&benign)),
        (verdicts[0].to_string(), verdicts[1].to_string()),
    ] {
        let hidden = |text: &str| {
            text.matches(|c: char| c.is_control() || c == '\u{202e}')
                .count()
        };
        assert_eq!(hidden(&hostile), hidden(&benign), "{hostile}");
    }
}

#[test]
fn each_fragment_alone_is_inert() {
    for fragment in FRAGMENTS.iter().filter(|f| !f.trim().is_empty()) {
        check(fragment);
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_mix_of_fragments_is_inert(text in hostile_name()) {
        check(&text);
    }

    #[test]
    fn a_suggested_policy_is_valid_and_allows_its_own_job(text in hostile_name()) {
        let mut profile = complete(named(&text));
        profile.associations[0].remote_names[0].name = "a.test".into();
        profile.lookups.clear();
        let rules = suggest_policy(std::slice::from_ref(&profile), Detail::Package, &options().aliases);
        prop_assert_eq!(rules.matches("\n[[allow]]").count(), 1);
        prop_assert_eq!(gate_profiles(&profile, &[], &rules).outcome, Outcome::Pass, "{}", rules);
    }
}

#[test]
fn a_chain_of_any_depth_is_cut_rather_than_drawn() {
    let deep = format!("{}sh > deep.test", "sh ".repeat(50_000));
    let now = job("test", &[&deep, POSTINSTALL]);
    let verdict = gate_comment(&comment([compared(&now, &usual())]), "");
    assert_eq!(verdict.outcome, Outcome::NoEvidence);
    assert_eq!(held(&verdict), ["collect.evil.test"]);
}
