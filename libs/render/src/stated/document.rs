//! The frame of a comment: markers, headline, metadata and explainer.

use runprint_model::{CommitSha, saved};

use super::{
    counts,
    cursor::{Cursor, between, commit_reference, count, invalid},
    jobs,
    statement::{Comparison, Counts, MAX_BYTES, ParseError, StatedComment},
};
use crate::{comment::wording, escape::from_html};

/// Reads a comment's body, however it was saved.
pub fn parse(body: &[u8]) -> Result<StatedComment, ParseError> {
    // As UTF-16, with CRLF, a body can take four times its bytes.
    let text = saved::decode(body, 4 * MAX_BYTES)?;
    if text.len() > MAX_BYTES {
        return Err(ParseError::TooLong);
    }
    let mut cursor = Cursor::new(text.trim_start_matches([' ', '\t']));
    let mut stated = StatedComment::default();
    markers(&mut cursor, &mut stated)?;
    let headline = cursor.line();
    let counts_line = if cursor.skip(wording::LINEAGE_HEADLINE) {
        stated.is_lineage = true;
        lineage(&mut cursor, &mut stated)?
    } else {
        contract(&mut cursor, &mut stated)?
    };
    if cursor.peek().is_some() {
        return Err(cursor.expected("a job or the end of the comment"));
    }
    match &stated.commit {
        None if stated.pending => {}
        None => return Err(invalid(headline, "no marker names the commit".to_owned())),
        Some(commit) if commit.short() == stated.short_commit => {}
        Some(commit) => {
            let shown = &stated.short_commit;
            let cause = format!("the marker names {commit}, but the comment shows {shown}");
            return Err(invalid(headline, cause));
        }
    }
    stated.incomplete |= stated.notices.iter().any(|notice| notice.incomplete);
    counts::check_totals(&stated).map_err(|cause| invalid(counts_line, cause))?;
    Ok(stated)
}

/// Garnet's front ends add markers of their own, which are passed over.
fn markers(cursor: &mut Cursor, stated: &mut StatedComment) -> Result<(), ParseError> {
    if !cursor.skip(wording::MARKER) {
        return Err(ParseError::Unmarked);
    }
    while let Some(marker) = cursor.peek().filter(|line| line.starts_with("<!--")) {
        let line = cursor.line();
        cursor.require("a marker on a line of its own", |marker| {
            between(marker, "<!--", "-->").filter(|inner| !inner.contains("-->"))
        })?;
        stated.pending |= marker.starts_with(wording::PENDING_MARKER);
        let incomplete = between(marker, wording::INCOMPLETE_MARKER, " -->");
        stated.incomplete |= incomplete.is_some();
        if let Some(commit) = incomplete.or(between(marker, wording::COMMIT_MARKER, " -->")) {
            let commit: Result<CommitSha, _> = commit.parse();
            let commit = commit.map_err(|error| invalid(line, error.to_string()))?;
            if stated.commit.replace(commit).is_some() {
                return Err(invalid(line, "a second marker names a commit".to_owned()));
            }
        }
    }
    Ok(())
}

/// Returns the line that holds the totals.
fn contract(cursor: &mut Cursor, stated: &mut StatedComment) -> Result<usize, ParseError> {
    let pending = |line| commit_reference(between(line, wording::PENDING_HEADLINE, "**")?);
    let counts_line;
    if let Some(commit) = cursor.take(pending) {
        (stated.pending, stated.short_commit) = (true, commit);
        counts_line = cursor.line();
        cursor.take(hourglass);
    } else {
        let (jobs, commit) = cursor.require("the headline", |line| {
            let rest = between(line, wording::RECORDED_HEADLINE, "**")?;
            let (jobs, commit) = rest.split_once(", triggered by ")?;
            Some((count(jobs, "job")?, commit_reference(commit)?))
        })?;
        (stated.recorded_jobs, stated.short_commit) = (Some(jobs), commit);
        counts_line = cursor.line();
        cursor.require("the metadata line", |line| metadata(line, stated))?;
    }
    jobs::parse(cursor, stated)?;
    // The explainer comes last, so without it the file was cut off.
    let ruled = cursor.skip("---");
    if !explainer(cursor, wording::CONTRACT_EXPLAINER)? && !stated.pending {
        return Err(cursor.expected(if ruled {
            "the explainer"
        } else {
            "a job or ---"
        }));
    }
    Ok(counts_line)
}

fn hourglass(line: &str) -> Option<&str> {
    between(line, "⏳ ", wording::STILL_RECORDING)
}

fn metadata(line: &str, stated: &mut StatedComment) -> Option<()> {
    let mut segments = between(line, "> *", "*")?.split(" · ");
    stated.totals = Some(Counts {
        chains: count(segments.next()?, "execution chain")?,
        destinations: count(segments.next()?, "destination")?,
    });
    let mut segment = segments.next()?;
    for (words, changed) in [("changed since ", true), ("no change since ", false)] {
        if let Some(commit) = segment.strip_prefix(words) {
            let since = commit_reference(commit)?;
            stated.comparison = Some(Comparison { changed, since });
            segment = segments.next()?;
            break;
        }
    }
    let brand = segment.strip_prefix("recorded at the kernel by ")?;
    stated.brand = Some(from_html(brand));
    if let Some(time) = segments.next() {
        stated.recorded_at = Some(timestamp(time)?);
    }
    segments.next().is_none().then_some(())
}

fn timestamp(text: &str) -> Option<String> {
    let time: Result<jiff::civil::DateTime, _> = text.strip_suffix(" UTC")?.parse();
    time.ok().map(|_| text.to_owned())
}

fn lineage(cursor: &mut Cursor, stated: &mut StatedComment) -> Result<usize, ParseError> {
    cursor.require("the provenance line", |line| {
        let line = between(line, wording::PROVENANCE, "*")?;
        let parts = line.split_once(" · recorded at the kernel");
        let (commit, when) = parts.unwrap_or((line, ""));
        stated.short_commit = commit_reference(commit)?;
        if !when.is_empty() {
            let time = when
                .strip_prefix(" · ")
                .or(when.strip_prefix(" through "))?;
            stated.recorded_at = Some(timestamp(time)?);
        }
        Some(())
    })?;
    explainer(cursor, wording::LINEAGE_EXPLAINER)?;
    let counts_line = cursor.line();
    if cursor.take(hourglass).is_some() {
        stated.pending = true;
    } else {
        stated.recorded_jobs = Some(cursor.require("the count of jobs", |line| {
            count(
                between(line, "<sub>", " recorded on this commit</sub>")?,
                "job",
            )
        })?);
    }
    jobs::parse(cursor, stated)?;
    Ok(counts_line)
}

/// Passes over the explainer, whose wording Garnet changes. Returns whether there was one.
fn explainer(cursor: &mut Cursor, summary: &str) -> Result<bool, ParseError> {
    let opens = |line| jobs::after_details(line).filter(|rest| *rest == summary);
    if cursor.take(opens).is_none() {
        return Ok(false);
    }
    let prose = |line: &str| !line.contains("details") && !line.contains("```");
    while cursor.take(|line| prose(line).then_some(())).is_some() {}
    cursor.require_exact("</details>").map(|()| true)
}
