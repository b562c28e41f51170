//! The `contract` layout, and the `review` layout, which is the same with more parts.

use std::{cmp::Reverse, collections::BTreeMap, convert::identity, fmt::Write};

use foldhash::HashSet;
use runprint_diff::Status;
use runprint_model::{
    inert::{cut, shown_name},
    text::{counted, counted_with},
};

use super::{
    chain::{self, Chain},
    news::News,
    page::{Fold, Page},
    parts::{self, Blocks, Frame},
    wording::{self, count},
};
use crate::{
    escape::{in_html, in_paragraph, in_sentence},
    tree::Node,
};

const LEGEND: &str = "\
<pre>
<em>Runner.Worker</em>                ← runner (italic)
└─ <strong>npm install</strong>               ← your workflow step (bold)
   └─ → registry.example[.]org  ← outbound connection, defanged
</pre>";
const DIFF_LEGEND: &str = "<sub><i><code>+</code> new · <code>−</code> no longer recorded, \
    vs the previous profiled commit. A destination shows as both when its process chain \
    changed.</i></sub>";
const REVIEW_LEGEND: &str = "<sub><i><code>+</code> is new: some attempt at this commit did it, and \
    none of the job's recent runs on the base branch did. <code>−</code> was not reached this time, \
    which alone is not a change.</i></sub>";
const PRE: Frame = Frame {
    open: "<pre>",
    close: "</pre>",
    labelled: false,
};
const STEPS_NAMED: usize = 2;

pub fn write(page: &Page) -> String {
    let commit = &page.head.commit;
    let mut blocks;
    if page.head.pending {
        let headline = format!("{}`{}`**", wording::PENDING_HEADLINE, commit.short());
        blocks = Blocks::new(page, &headline);
        blocks.push(&format!("⏳ Execution{}", wording::STILL_RECORDING));
    } else {
        let jobs = counted(page.recorded_jobs(), "job");
        let link = parts::commit_link(page, commit);
        let headline = format!(
            "{}{jobs}, triggered by {link}**",
            wording::RECORDED_HEADLINE
        );
        blocks = Blocks::new(page, &headline);
    }
    match &page.news {
        Some(News::Told(told)) => told.iter().for_each(|block| blocks.push(block)),
        Some(News::Quiet(line)) => blocks.push(&format!("<details><summary>{line}</summary>")),
        None => {}
    }
    if !page.head.pending {
        blocks.push(&metadata(page));
    }
    blocks.jobs(page, fold);
    blocks.push("---");
    let legends: &[_] = match page.previous {
        _ if page.news.is_some() => &[LEGEND, REVIEW_LEGEND],
        Some(_) => &[LEGEND, DIFF_LEGEND],
        None => &[LEGEND],
    };
    blocks.explainer(page, wording::CONTRACT_EXPLAINER, legends);
    if matches!(page.news, Some(News::Quiet(_))) {
        blocks.push("</details>");
    }
    blocks.finish()
}

fn metadata(page: &Page) -> String {
    let mut facts = vec![
        count(page.chains, "execution chain"),
        count(page.destinations, "destination"),
    ];
    if let Some(previous) = page.previous {
        let link = parts::commit_link(page, previous);
        if page.changed {
            facts.push(format!("changed since {link}"));
        } else if !page.is_incomplete {
            facts.push(format!("no change since {link}"));
        }
    }
    let brand = in_paragraph(&cut(page.options.brand.trim()));
    facts.push(format!("recorded at the kernel by {brand}"));
    facts.extend(parts::recorded_at(page));
    format!("> *{}*", facts.join(" · "))
}

fn fold(blocks: &mut Blocks, page: &Page, fold: &Fold) {
    let details = parts::details(fold.open);
    let row = fold.summary.get_or_init(|| row(page, fold));
    blocks.push(&format!("{details}<summary>{row}</summary>"));
    match fold.baseline.or(page.previous) {
        Some(previous) if fold.is_changed() => {
            let (head, previous) = (page.head.commit.short(), previous.short());
            let fence = Frame {
                open: &format!("```diff\n@@ {head} vs {previous} @@"),
                close: "```",
                labelled: false,
            };
            blocks.tree(page, &fold.main, &fence, diff_line);
        }
        _ => blocks.tree(page, &fold.main, &PRE, pre_line),
    }
    if !fold.substrate.is_empty() {
        let chains = count(fold.substrate.len(), "chain");
        blocks.push(&format!(
            "{}{chains}</sub></summary>",
            wording::SUBSTRATE_FOLD
        ));
        blocks.tree(page, &fold.substrate, &PRE, pre_line);
        blocks.push("</details>");
    }
    blocks.permalink(page, fold.job, "View this job's Execution Profile in", '→');
    blocks.push("</details>");
}

fn row(page: &Page, fold: &Fold) -> String {
    let mut row = String::new();
    if fold.is_changed() {
        let _ = write!(row, "<b>+{}&nbsp;−{}</b> · ", fold.added, fold.removed);
    }
    row.push_str(&parts::identity(page, fold.job, in_html));

    let groups = step_groups(&fold.main);
    for (index, (step, reached)) in groups.iter().take(STEPS_NAMED).enumerate() {
        let joint = if index == 0 { " · " } else { ", " };
        let reached = counted_with(*reached, "\u{a0}", "destination");
        let _ = write!(row, "{joint}{} reached {reached}", in_sentence(&cut(step)));
    }
    let more = groups.len().saturating_sub(STEPS_NAMED);
    if more > 0 {
        let _ = write!(row, ", and {more} more");
    }
    if fold.is_unchanged() {
        row.push_str(" · no change");
    }

    let leaves = || chain::present(&fold.main);
    let covered =
        more == 0 && leaves().all(|chain| chain.activities().any(|it| it.actor.step.is_some()));
    if !fold.main.is_empty() && (groups.is_empty() || (!covered && page.recorded_jobs() > 1)) {
        let chains = count(leaves().count(), "chain");
        let destinations = count(chain::count_destinations(leaves()), "destination");
        let _ = write!(row, " <sub>· {chains} · {destinations}</sub>");
    }
    row
}

/// Each named step with the number of names it reached: changed ones first, then the larger.
fn step_groups<'c>(chains: &'c [Chain]) -> Vec<(&'c str, usize)> {
    let mut groups: BTreeMap<&str, (bool, HashSet<_>)> = BTreeMap::new();
    for chain in chains {
        for step in chain.activities().filter_map(|it| it.actor.step.as_deref()) {
            let (changed, reached) = groups.entry(step).or_default();
            *changed |= chain.is_marked();
            if !chain.is_removed() && chain.kind().is_contact() {
                reached.insert(chain.destination());
            }
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.retain(|(_, (_, reached))| !reached.is_empty());
    groups.sort_by_key(|(_, (changed, reached))| Reverse((*changed, reached.len())));
    let sizes = groups.into_iter();
    sizes
        .map(|(step, (_, reached))| (step, reached.len()))
        .collect()
}

fn push_leaf(line: &mut String, chain: &Chain, inert: fn(String) -> String) {
    line.extend(["→ ", &inert(chain.shown())]);
    if let Some(tag) = chain.tag() {
        line.extend([" (", tag.text(), ")"]);
    }
    if let Some((_, names)) = chain.bundle {
        let _ = write!(line, " ({})", counted(names, "name"));
    }
    if !chain.kind().is_contact() {
        line.extend([" (", chain.kind().badge, ")"]);
    }
}

fn pre_line(line: &mut String, prefix: &str, node: &Node<&Chain>) {
    line.push_str(prefix);
    match *node {
        Node::Process { name, level, below } => parts::push_process(line, name, level, below),
        Node::Leaf(chain) if chain.destination().is_none() => {
            push_leaf(line, chain, |name| in_html(&name));
        }
        Node::Leaf(chain) => push_leaf(line, chain, identity),
    }
}

fn diff_line(line: &mut String, prefix: &str, node: &Node<&Chain>) {
    match *node {
        Node::Process { name, .. } => line.extend(["  ", prefix, &shown_name(name)]),
        Node::Leaf(chain) => {
            let mark = match chain.status() {
                Status::New => "+ ",
                Status::Gone => "- ",
                Status::Known { .. } | Status::Unknown | Status::Unaccepted => "  ",
            };
            line.extend([mark, prefix]);
            push_leaf(line, chain, identity);
        }
    }
}
