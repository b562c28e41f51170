//! Holds every count in a comment to what stands beneath it.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
    ops::RangeInclusive,
};

use super::{Facts, JobFacts, Leaf, Mark, Tag, Tree};
use crate::{comment::wording, escape::CUT};

/// Garnet repeats a leaf for each address. It counts the repeats as chains and as
/// destinations, but not in a delta.
pub fn is_garnets(facts: &Facts) -> bool {
    facts.brand.as_deref() == Some("Garnet")
}

fn check(stated: usize, what: &str, found: RangeInclusive<usize>) -> Result<(), String> {
    if found.contains(&stated) {
        return Ok(());
    }
    let found = match found.into_inner() {
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    };
    Err(format!(
        "the counts do not add up: {what} are stated as {stated}, but {found} stand beneath"
    ))
}

fn exactly(count: usize) -> RangeInclusive<usize> {
    count..=count
}

/// How many destinations the leaves, and `hidden` more, may stand for.
fn destinations<'a>(
    leaves: impl Iterator<Item = &'a Leaf>,
    hidden: usize,
    facts: &Facts,
) -> RangeInclusive<usize> {
    let mut names: HashMap<&str, HashMap<&[String], usize>> = HashMap::new();
    let mut ambiguous: HashMap<&str, usize> = HashMap::new();
    for leaf in leaves {
        let name = leaf.destination.as_str();
        let by_address = is_garnets(facts)
            && leaf.tag != Some(Tag::DnsResolver)
            && name.parse::<IpAddr>().is_err();
        let repeats = names.entry(name).or_default();
        if by_address || name.contains(CUT) {
            *ambiguous.entry(name).or_default() += 1;
        } else {
            *repeats.entry(&leaf.path).or_default() += 1;
        }
    }
    // Any other name has more than one address only where a process repeats it.
    let repeated = names.values().filter_map(|repeats| repeats.values().max());
    let most: usize = repeated.chain(ambiguous.values()).sum();
    names.len()..=most + hidden
}

/// How many chains of the head's record the job's main tree has, cut ones included.
fn chains(job: &JobFacts, facts: &Facts) -> RangeInclusive<usize> {
    let Tree { leaves, cut } = &job.tree;
    let shown = job.tree.present().count();
    let removed = job.delta.map_or(0, |delta| delta.removed);
    if *cut == 0 || is_garnets(facts) {
        return shown..=shown + cut;
    }
    exactly((leaves.len() + cut).saturating_sub(removed))
}

/// How much of one side of a delta the tree shows.
pub fn shown(tree: &Tree, mark: Mark, facts: &Facts) -> usize {
    if !is_garnets(facts) {
        return tree.marked(mark);
    }
    let marked = tree.leaves.iter().filter(|leaf| leaf.mark == mark);
    let chains: HashSet<_> = marked.map(|leaf| (&leaf.path, &leaf.destination)).collect();
    chains.len()
}

pub fn check_job(
    job: &JobFacts,
    stated_leaves: Option<usize>,
    stated_substrate: Option<usize>,
    facts: &Facts,
) -> Result<(), String> {
    let tree = &job.tree;
    let delta = job.delta.unwrap_or_default();
    let mut room = if job.delta.is_some() { tree.cut } else { 0 };
    for (stated, what, mark) in [
        (delta.added, "additions", Mark::Added),
        (delta.removed, "removals", Mark::Removed),
    ] {
        let leaves = tree.marked(mark);
        check(stated, what, shown(tree, mark, facts)..=leaves + room)?;
        room -= stated.saturating_sub(leaves);
    }
    if job.unchanged && job.delta.is_some() {
        return Err("the row has a delta and says \"no change\"".to_owned());
    }

    let hidden = chains(job, facts).end() - tree.present().count();
    let reached = destinations(tree.present(), hidden, facts);
    for (_, count) in &job.steps {
        check(*count, "a step's destinations", 1..=*reached.end())?;
    }
    if let Some(counts) = job.counts {
        check(counts.chains, "the job's chains", chains(job, facts))?;
        check(counts.destinations, "the job's destinations", reached)?;
    }
    if let Some(stated) = stated_leaves {
        check(stated, "the job's destinations", chains(job, facts))?;
    }
    if let Some(stated) = stated_substrate {
        let found = job.substrate.present().count() + job.substrate.cut;
        let slack = if is_garnets(facts) { tree.cut } else { 0 };
        check(stated, "the substrate's chains", found..=found + slack)?;
    }
    if tree.leaves.len() + tree.cut == 0 && stated_substrate.is_none() {
        return Err("the job's fold holds no tree".to_owned());
    }
    Ok(())
}

pub fn check_totals(facts: &Facts) -> Result<(), String> {
    let (unchanged, others) = (facts.hidden_unchanged, facts.hidden_others);
    if let Some(stated) = facts.recorded_jobs {
        let found = facts.jobs.len() + unchanged.recorded + others.recorded;
        check(stated, "recorded jobs", exactly(found))?;
    }
    let Some(totals) = facts.totals else {
        return Ok(());
    };
    let (mut least, mut most) = exactly(unchanged.chains + others.chains).into_inner();
    for job in &facts.jobs {
        let substrate = job.substrate.present().count() + job.substrate.cut;
        let workload = chains(job, facts);
        (least, most) = (
            least + substrate + workload.start(),
            most + substrate + workload.end(),
        );
    }
    check(totals.chains, "execution chains", least..=most)?;
    let trees = facts
        .jobs
        .iter()
        .flat_map(|job| [&job.tree, &job.substrate]);
    let leaves = trees.flat_map(Tree::present);
    let hidden = most.saturating_sub(leaves.clone().count());
    check(
        totals.destinations,
        "destinations",
        destinations(leaves, hidden, facts),
    )?;
    check_comparison(facts)
}

fn check_comparison(facts: &Facts) -> Result<(), String> {
    let has_delta = facts.jobs.iter().any(|job| job.delta.is_some())
        || facts.hidden_others.delta != <_>::default();
    // A job that is no longer run is a change, and to Garnet so is one in the substrate.
    let marked = |job: &JobFacts| job.substrate.leaves.len() > job.substrate.marked(Mark::Plain);
    let other_change = facts.hidden_others.jobs > 0
        || facts
            .notices
            .iter()
            .any(|n| n.text == wording::NO_LONGER_RUN)
        || facts.jobs.iter().any(marked);
    let unchanged = facts.hidden_unchanged.jobs > 0 || facts.jobs.iter().any(|job| job.unchanged);
    let cause = match facts.comparison.as_ref().map(|since| since.changed) {
        Some(true) if !has_delta && !other_change => "it says \"changed\", but no job has a delta",
        Some(false) | None if has_delta => "a job has a delta, but this does not say \"changed\"",
        None if unchanged && !facts.incomplete => "a job is unchanged, but nothing was compared",
        _ => return Ok(()),
    };
    Err(cause.to_owned())
}
