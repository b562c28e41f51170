//! The jobs of a comment: folds, one-line notices and counted lines.

use runprint_diff::absence;
use runprint_model::v1::JobState;

use super::{
    counts,
    cursor::{Cursor, between, count, delta, invalid, number},
    row,
    statement::{HiddenJobs, Mark, Notice, ParseError, StatedComment, StatedJob, Tree},
    tree,
};
use crate::{comment::wording, escape::from_html};

/// Each state that has a line of its own, and whether that makes the record incomplete.
const ABSENCES: [(JobState, bool); 4] = [
    (JobState::NoAgent, false),
    (JobState::NoLongerRun, false),
    (JobState::Missing, true),
    (JobState::Running, true),
];

/// Reads jobs up to the first line that is none.
pub fn parse(cursor: &mut Cursor, stated: &mut StatedComment) -> Result<(), ParseError> {
    while let Some(line) = cursor.peek() {
        if line.starts_with("<sub>") {
            cursor.require("a line about a job", |line| one_line(line, stated))?;
        } else if after_details(line).is_some_and(|rest| rest != wording::CONTRACT_EXPLAINER) {
            let job = fold(cursor, stated)?;
            stated.jobs.push(job);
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

fn one_line(line: &str, stated: &mut StatedComment) -> Option<()> {
    let text = between(line, "<sub>", "</sub>")?;
    let mut notice = |job: StatedJob, words: &str, state, incomplete| {
        let words = words.replace("<code>", "").replace("</code>", "");
        stated.notices.push(Notice {
            workflow: job.workflow,
            job: job.job,
            text: from_html(&words),
            state,
            incomplete,
        });
    };
    if [wording::NOTHING_RAN, wording::NOTHING_RECORDED].contains(&line) {
        notice(StatedJob::default(), text, None, true);
        return Some(());
    }
    let Some((job, rest)) = row::identity(text).or_else(|| row::plain_identity(text)) else {
        return counted_line(text, stated);
    };
    match rest.strip_prefix(" — ")? {
        wording::NO_EGRESS => stated.jobs.push(job),
        words if words.starts_with(wording::CAPTURE_INCOMPLETE) => notice(job, words, None, true),
        words => {
            let says = |(state, _): &_| absence(*state, false) == words.strip_suffix('.');
            let (state, incomplete) = ABSENCES.into_iter().find(says)?;
            notice(job, words, Some(state), incomplete);
        }
    }
    Some(())
}

fn counted_line(text: &str, stated: &mut StatedComment) -> Option<()> {
    let (jobs, rest) = text.split_once(" not shown · ")?;
    let mut segments = rest.split(" · ");
    let (slot, jobs, recorded) = if let Some(jobs) = count(jobs, "unchanged job") {
        (&mut stated.hidden_unchanged, jobs, jobs)
    } else {
        let recorded = count(segments.next()?, "recorded")?;
        (
            &mut stated.hidden_others,
            count(jobs, "more job")?,
            recorded,
        )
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

fn fold(cursor: &mut Cursor, stated: &StatedComment) -> Result<StatedJob, ParseError> {
    let row_line = cursor.line();
    let (mut job, stated_leaves) = cursor.require("a job's row", |line| {
        let row = between(after_details(line)?, "<summary>", "</summary>")?;
        if stated.is_lineage {
            return row::lineage(row).map(|(job, leaves)| (job, Some(leaves)));
        }
        row::contract(row).map(|job| (job, None))
    })?;
    (job.tree, job.baseline) = tree::parse(cursor, stated)?;
    // Garnet has one such line for the whole job, in which it counts addresses and pids.
    let exact = !counts::is_garnets(stated);
    cut(cursor, &mut job.tree, exact)?;

    let header = |line| {
        count(
            between(line, wording::SUBSTRATE_FOLD, "</sub></summary>")?,
            "chain",
        )
    };
    let stated_substrate = cursor.take(header);
    if stated_substrate.is_some() {
        job.substrate = tree::parse(cursor, stated)?.0;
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
    counts::check_job(&job, stated_leaves, stated_substrate, stated)
        .map_err(|cause| invalid(row_line, cause))?;
    if let (Some(delta), 1..) = (job.delta, job.tree.cut) {
        job.hidden_additions = delta.added - counts::shown(&job.tree, Mark::Added, stated);
    }
    Ok(job)
}

fn cut(cursor: &mut Cursor, tree: &mut Tree, exact: bool) -> Result<(), ParseError> {
    let line = cursor.line();
    let numbers = cursor.take(|line| {
        let numbers = between(line, "<sub>rendered ", " destination associations</sub>")?;
        let (shown, all) = numbers.split_once(" of ")?;
        number(shown).zip(number(all))
    });
    if let Some((shown, all)) = numbers {
        let leaves = tree.leaves.len();
        if shown >= all || (exact && shown != leaves) {
            let cause = format!("it says {shown} of {all} were rendered, but {leaves} are");
            return Err(invalid(line, cause));
        }
        tree.cut = all - shown;
    }
    Ok(())
}
