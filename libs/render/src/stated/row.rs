//! A job's row.

use super::{
    cursor::{between, count, delta, number},
    statement::{Counts, StatedJob},
};
use crate::{comment::wording, escape::from_html};

/// Reads `workflow / job ↗`, and returns what follows.
pub fn identity(text: &str) -> Option<(StatedJob, &str)> {
    fn code(text: &str) -> Option<(String, &str)> {
        let (name, rest) = text.strip_prefix("<code>")?.split_once("</code>")?;
        Some((from_html(name), rest))
    }
    let mut job = StatedJob::default();
    let mut rest = text;
    if let Some((workflow, after)) = code(text)
        && let Some(after) = after.strip_prefix(" / ")
    {
        (job.workflow, rest) = (workflow, after);
    }
    if let Some(link) = rest.strip_prefix("<a href=\"") {
        let (url, link) = link.split_once("\">")?;
        job.run_url = Some(from_html(url));
        (job.job, rest) = code(link)?;
        rest = rest.strip_prefix("&nbsp;↗</a>")?;
    } else {
        (job.job, rest) = code(rest)?;
    }
    Some((job, rest))
}

/// The contract spells the one-line form with no markup.
pub fn plain_identity(text: &str) -> Option<(StatedJob, &str)> {
    let names = text.strip_suffix(wording::NO_EGRESS)?.strip_suffix(" — ")?;
    let (workflow, job) = names.rsplit_once(" / ")?;
    let job = StatedJob {
        workflow: from_html(workflow),
        job: from_html(job),
        ..StatedJob::default()
    };
    Some((job, &text[names.len()..]))
}

pub fn contract(mut row: &str) -> Option<StatedJob> {
    let mut change = None;
    if let Some(bold) = row.strip_prefix("<b>") {
        let (numbers, rest) = bold.split_once("</b> · ")?;
        (change, row) = (Some(delta(numbers)?), rest);
    }
    let (mut job, mut rest) = identity(row)?;
    job.delta = change;
    if let Some(small) = rest.strip_suffix("</sub>") {
        let (before, counts) = small.rsplit_once(" <sub>· ")?;
        let (chains, destinations) = counts.split_once(" · ")?;
        job.counts = Some(Counts {
            chains: count(chains, "chain")?,
            destinations: count(destinations, "destination")?,
        });
        rest = before;
    }
    if let Some(before) = rest.strip_suffix(" · no change") {
        (job.unchanged, rest) = (true, before);
    }
    if !rest.is_empty() {
        sentence(rest.strip_prefix(" · ")?, &mut job)?;
    }
    Some(job)
}

fn sentence(mut text: &str, job: &mut StatedJob) -> Option<()> {
    if let Some(before) = text.strip_suffix(" more") {
        let (before, more) = before.rsplit_once(", and ")?;
        (job.more_steps, text) = (number(more)?, before);
    }
    // No step's name holds a raw no-break space. A browser's clipboard makes it a plain one.
    let nouns = ["\u{a0}destination", "&nbsp;destination", " destination"];
    let noun = nouns.into_iter().find(|noun| text.contains(noun))?;
    loop {
        let (step, reached, rest) = text.match_indices(noun).find_map(|(at, _)| {
            let (step, reached) = text[..at].rsplit_once(" reached ")?;
            Some((step, number(reached)?, &text[at + noun.len()..]))
        })?;
        let step = between(step, "<code>", "</code>").unwrap_or(step);
        job.steps.push((from_html(step), reached));
        match rest.strip_prefix('s').unwrap_or(rest) {
            "" => return Some(()),
            _ if job.steps.len() == 2 => return None,
            rest => text = rest.strip_prefix(", ")?,
        }
    }
}

/// Also gives the number of leaves that the row states.
pub fn lineage(row: &str) -> Option<(StatedJob, usize)> {
    let (mut job, rest) = identity(row)?;
    let (processes, leaves) = rest.strip_prefix(" — ")?.split_once(" · ")?;
    job.processes = Some(count(processes, "recorded process")?);
    Some((job, count(leaves, "recorded destination")?))
}
