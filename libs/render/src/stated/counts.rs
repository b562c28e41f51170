//! Holds every count in a comment to what stands beneath it.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
    ops::RangeInclusive,
};

use runprint_model::{destination::Tag, inert::CUT, v1::JobState};

use super::statement::{Leaf, Mark, StatedComment, StatedJob, Tree};

/// Garnet repeats a leaf for each address. It counts the repeats as chains and as
/// destinations, but not in a delta.
pub fn is_garnets(stated: &StatedComment) -> bool {
    stated.brand.as_deref() == Some("Garnet")
}

fn check(claimed: usize, what: &str, found: RangeInclusive<usize>) -> Result<(), String> {
    if found.contains(&claimed) {
        return Ok(());
    }
    let found = match found.into_inner() {
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    };
    Err(format!(
        "the counts do not add up: {what} are stated as {claimed}, but {found} stand beneath"
    ))
}

fn exactly(count: usize) -> RangeInclusive<usize> {
    count..=count
}

/// How many destinations the leaves, and `hidden` more, may stand for.
fn destinations<'a>(
    leaves: impl Iterator<Item = &'a Leaf>,
    hidden: usize,
    stated: &StatedComment,
) -> RangeInclusive<usize> {
    let mut names: HashMap<&str, HashMap<&[String], usize>> = HashMap::new();
    let mut ambiguous: HashMap<&str, usize> = HashMap::new();
    for leaf in leaves {
        let name = leaf.destination.as_str();
        let by_address = is_garnets(stated)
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
fn chains(job: &StatedJob, stated: &StatedComment) -> RangeInclusive<usize> {
    let Tree { leaves, cut } = &job.tree;
    let shown = job.tree.present().count();
    let removed = job.delta.map_or(0, |delta| delta.removed);
    if *cut == 0 || is_garnets(stated) {
        return shown..=shown + cut;
    }
    exactly((leaves.len() + cut).saturating_sub(removed))
}

/// How much of one side of a delta the tree shows.
pub fn shown(tree: &Tree, mark: Mark, stated: &StatedComment) -> usize {
    if !is_garnets(stated) {
        return tree.marked(mark);
    }
    let marked = tree.leaves.iter().filter(|leaf| leaf.mark == mark);
    let chains: HashSet<_> = marked.map(|leaf| (&leaf.path, &leaf.destination)).collect();
    chains.len()
}

pub fn check_job(
    job: &StatedJob,
    stated_leaves: Option<usize>,
    stated_substrate: Option<usize>,
    stated: &StatedComment,
) -> Result<(), String> {
    let tree = &job.tree;
    let delta = job.delta.unwrap_or_default();
    let mut room = if job.delta.is_some() { tree.cut } else { 0 };
    for (count, what, mark) in [
        (delta.added, "additions", Mark::Added),
        (delta.removed, "removals", Mark::Removed),
    ] {
        let leaves = tree.marked(mark);
        check(count, what, shown(tree, mark, stated)..=leaves + room)?;
        room -= count.saturating_sub(leaves);
    }
    if job.unchanged && job.delta.is_some() {
        return Err("the row has a delta and says \"no change\"".to_owned());
    }

    let hidden = chains(job, stated).end() - tree.present().count();
    let reached = destinations(tree.present(), hidden, stated);
    for (_, count) in &job.steps {
        check(*count, "a step's destinations", 1..=*reached.end())?;
    }
    if let Some(counts) = job.counts {
        check(counts.chains, "the job's chains", chains(job, stated))?;
        check(counts.destinations, "the job's destinations", reached)?;
    }
    if let Some(count) = stated_leaves {
        check(count, "the job's destinations", chains(job, stated))?;
    }
    if let Some(count) = stated_substrate {
        let found = job.substrate.present().count() + job.substrate.cut;
        let slack = if is_garnets(stated) { tree.cut } else { 0 };
        check(count, "the substrate's chains", found..=found + slack)?;
    }
    if tree.leaves.len() + tree.cut == 0 && stated_substrate.is_none() {
        return Err("the job's fold holds no tree".to_owned());
    }
    Ok(())
}

pub fn check_totals(stated: &StatedComment) -> Result<(), String> {
    let (unchanged, others) = (stated.hidden_unchanged, stated.hidden_others);
    if let Some(count) = stated.recorded_jobs {
        let found = stated.jobs.len() + unchanged.recorded + others.recorded;
        check(count, "recorded jobs", exactly(found))?;
    }
    let Some(totals) = stated.totals else {
        return Ok(());
    };
    let (mut least, mut most) = exactly(unchanged.chains + others.chains).into_inner();
    for job in &stated.jobs {
        let substrate = job.substrate.present().count() + job.substrate.cut;
        let workload = chains(job, stated);
        (least, most) = (
            least + substrate + workload.start(),
            most + substrate + workload.end(),
        );
    }
    check(totals.chains, "execution chains", least..=most)?;
    let trees = stated
        .jobs
        .iter()
        .flat_map(|job| [&job.tree, &job.substrate]);
    let leaves = trees.flat_map(Tree::present);
    let hidden = most.saturating_sub(leaves.clone().count());
    check(
        totals.destinations,
        "destinations",
        destinations(leaves, hidden, stated),
    )?;
    check_comparison(stated)
}

fn check_comparison(stated: &StatedComment) -> Result<(), String> {
    let has_delta = stated.jobs.iter().any(|job| job.delta.is_some())
        || stated.hidden_others.delta != <_>::default();
    // A job that is no longer run is a change, and to Garnet so is one in the substrate.
    let marked = |job: &StatedJob| job.substrate.leaves.len() > job.substrate.marked(Mark::Plain);
    let other_change = stated.hidden_others.jobs > 0
        || stated
            .notices
            .iter()
            .any(|n| n.state == Some(JobState::NoLongerRun))
        || stated.jobs.iter().any(marked);
    let unchanged = stated.hidden_unchanged.jobs > 0 || stated.jobs.iter().any(|job| job.unchanged);
    let cause = match stated.comparison.as_ref().map(|since| since.changed) {
        Some(true) if !has_delta && !other_change => "it says \"changed\", but no job has a delta",
        Some(false) | None if has_delta => "a job has a delta, but this does not say \"changed\"",
        None if unchanged && !stated.incomplete => "a job is unchanged, but nothing was compared",
        _ => return Ok(()),
    };
    Err(cause.to_owned())
}
