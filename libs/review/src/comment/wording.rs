//! The fixed strings that the comment's writers and its parser share.

/// Every comment's first line. Existing gates match Garnet's spelling, so no brand changes it.
pub const MARKER: &str = "<!-- garnet-runtime-review -->";
pub const RECORDED_MARKER: &str = "<!-- garnet-control-plane-pr-comment:v1:";
pub const PENDING_MARKER: &str = "<!-- garnet-control-plane-pending-pr-comment:v1:";
pub const COMMIT_MARKER: &str = "<!-- garnet:commit ";
pub const INCOMPLETE_MARKER: &str = "<!-- runprint:incomplete ";

pub const RECORDED_HEADLINE: &str = "**Execution Profiles recorded for ";
pub const PENDING_HEADLINE: &str = "**Execution Profiles recording for jobs triggered by ";
pub const LINEAGE_HEADLINE: &str =
    "**See what ran** — *every outbound connection and its process lineage.*";
pub const PROVENANCE: &str = "> *Runtime behavior for jobs triggered by commit ";
pub const STILL_RECORDING: &str = " Profiles for this commit are still being recorded — \
                                   this comment updates in place as jobs finish.";

pub const SUBSTRATE_FOLD: &str = "<details><summary><sub>dns + runner substrate · ";
pub const CONTRACT_EXPLAINER: &str = "<summary><sub>💡 How to read this</sub></summary>";
pub const LINEAGE_EXPLAINER: &str = "<summary><sub>💡 Reading this review</sub></summary>";
pub const PERMALINK: &str = "<p align=\"right\"><sub><a href=\"";
pub const STEP_LABEL: &str = " · step: ";
pub const ALSO_RECORDED: &str = " · also recorded: ";

// What follows a job's name and a dash on a line of its own.
pub const NO_EGRESS: &str = "no outbound destinations recorded.";
pub const CAPTURE_INCOMPLETE: &str = "capture incomplete: ";
pub const RECORD_MISSING: &str = "ran with no record, though one was expected.";
pub const NOT_RECORDED: &str = "ran with no record.";
pub const OUTSTANDING: &str = "had not finished when the wait for it ended.";
pub const NO_LONGER_RUN: &str = "no longer run.";

pub const NOTHING_RAN: &str = "<sub>No job ran for this commit, so nothing was recorded.</sub>";
pub const NOTHING_RECORDED: &str = "<sub>No job of this commit was recorded.</sub>";

/// The number and its noun, pluralised and joined by `space`.
pub fn counted(count: usize, space: &str, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count}{space}{noun}{ending}")
}

/// Such as `5&nbsp;chains`.
pub fn count(number: usize, noun: &str) -> String {
    counted(number, "&nbsp;", noun)
}
