//! The jobs of a comment: folds, one-line notices and counted lines.

use super::{
    Facts, HiddenJobs, JobFacts, Mark, Notice, ParseError, Tree, counts,
    cursor::{Cursor, between, count, delta, invalid, number},
    row, tree,
};
use crate::{Layout, comment::wording, escape::from_html};

/// Reads jobs up to the first line that is none.
pub fn parse(cursor: &mut Cursor, facts: &mut Facts) -> Result<(), ParseError> {
    while let Some(line) = cursor.peek() {
        if line.starts_with("<sub>") {
            cursor.require("a line about a job", |line| one_line(line, facts))?;
        } else if after_details(line).is_some_and(|rest| rest != wording::CONTRACT_EXPLAINER) {
            let job = fold(cursor, facts)?;
            facts.jobs.push(job);
        } else {
            break;
        }
    }
    Ok(())
}

pub fn after_details(line: &str) -> Option<&str> {
    let closed = line.strip_prefix("<details>");
    closed.or_else(|| line.strip_prefix("<details open>"))
}

fn one_line(line: &str, facts: &mut Facts) -> Option<()> {
    let text = between(line, "<sub>", "</sub>")?;
    let mut notice = |job: JobFacts, words: &str, incomplete| {
        let words = words.replace("<code>", "").replace("</code>", "");
        facts.notices.push(Notice {
            workflow: job.workflow,
            job: job.job,
            text: from_html(&words),
            incomplete,
        });
    };
    if [wording::NOTHING_RAN, wording::NOTHING_RECORDED].contains(&line) {
        notice(JobFacts::default(), text, true);
        return Some(());
    }
    let Some((job, rest)) = row::identity(text).or_else(|| row::plain_identity(text)) else {
        return counted_line(text, facts);
    };
    match rest.strip_prefix(" — ")? {
        wording::NO_EGRESS => facts.jobs.push(job),
        words @ (wording::NOT_RECORDED | wording::NO_LONGER_RUN) => notice(job, words, false),
        words @ (wording::RECORD_MISSING | wording::OUTSTANDING) => notice(job, words, true),
        words if words.starts_with(wording::CAPTURE_INCOMPLETE) => notice(job, words, true),
        _ => return None,
    }
    Some(())
}

fn counted_line(text: &str, facts: &mut Facts) -> Option<()> {
    let (jobs, rest) = text.split_once(" not shown · ")?;
    let mut segments = rest.split(" · ");
    let (slot, jobs, recorded) = if let Some(jobs) = count(jobs, "unchanged job") {
        (&mut facts.hidden_unchanged, jobs, jobs)
    } else {
        let recorded = count(segments.next()?, "recorded")?;
        (&mut facts.hidden_others, count(jobs, "more job")?, recorded)
    };
    let hidden = HiddenJobs {
        jobs,
        recorded,
        chains: count(segments.next()?, "chain")?,
        delta: segments.next().map_or(Some(<_>::default()), delta)?,
    };
    let valid = slot.jobs == 0 && jobs >= recorded.max(1) && segments.next().is_none();
    valid.then(|| *slot = hidden)
}

fn fold(cursor: &mut Cursor, facts: &Facts) -> Result<JobFacts, ParseError> {
    let row_line = cursor.line();
    let (mut job, stated_leaves) = cursor.require("a job's row", |line| {
        let row = between(after_details(line)?, "<summary>", "</summary>")?;
        match facts.layout {
            Layout::Contract => row::contract(row).map(|job| (job, None)),
            Layout::Lineage => row::lineage(row).map(|(job, leaves)| (job, Some(leaves))),
        }
    })?;
    (job.tree, job.baseline) = tree::parse(cursor, facts)?;
    // Garnet has one such line for the whole job, in which it counts addresses and pids.
    let exact = !counts::is_garnets(facts);
    cut(cursor, &mut job.tree, exact)?;

    let header = |line| {
        count(
            between(line, wording::SUBSTRATE_FOLD, "</sub></summary>")?,
            "chain",
        )
    };
    let stated_substrate = cursor.take(header);
    if stated_substrate.is_some() {
        job.substrate = tree::parse(cursor, facts)?.0;
        cut(cursor, &mut job.substrate, true)?;
        cursor.require_exact("</details>")?;
        if !exact && job.tree.cut == 0 {
            cut(cursor, &mut job.tree, false)?;
        }
    }
    job.permalink = cursor.take(|line| {
        let link = between(line, wording::PERMALINK, "</a></sub></p>")?;
        Some(from_html(link.split_once('"')?.0))
    });
    cursor.require_exact("</details>")?;
    counts::check_job(&job, stated_leaves, stated_substrate, facts)
        .map_err(|cause| invalid(row_line, cause))?;
    if let (Some(delta), 1..) = (job.delta, job.tree.cut) {
        job.hidden_additions = delta.added - counts::shown(&job.tree, Mark::Added, facts);
    }
    Ok(job)
}

fn cut(cursor: &mut Cursor, tree: &mut Tree, exact: bool) -> Result<(), ParseError> {
    let line = cursor.line();
    let stated = cursor.take(|line| {
        let numbers = between(line, "<sub>rendered ", " destination associations</sub>")?;
        let (shown, all) = numbers.split_once(" of ")?;
        number(shown).zip(number(all))
    });
    if let Some((shown, all)) = stated {
        let leaves = tree.leaves.len();
        if shown >= all || (exact && shown != leaves) {
            let cause = format!("it says {shown} of {all} were rendered, but {leaves} are");
            return Err(invalid(line, cause));
        }
        tree.cut = all - shown;
    }
    Ok(())
}
