//! The fixed strings that the comment's writers and its parser share.

use runprint_model::text::counted_with;

/// In bytes, of a comment and of a check run's summary. GitHub takes a little more.
pub const BUDGET: usize = 60_000;

/// Every comment's first line. Existing gates match Garnet's spelling, so no brand changes it.
pub const MARKER: &str = "<!-- garnet-runtime-review -->";
pub const RECORDED_MARKER: &str = "<!-- garnet-control-plane-pr-comment:v1:";
pub const PENDING_MARKER: &str = "<!-- garnet-control-plane-pending-pr-comment:v1:";
pub const COMMIT_MARKER: &str = "<!-- garnet:commit ";
pub const INCOMPLETE_MARKER: &str = "<!-- runprint:incomplete ";
pub const SUMMARY_MARKER: &str = "<!-- runprint:summary ";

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

pub const NOTHING_RAN: &str = "<sub>No job ran for this commit, so nothing was recorded.</sub>";
pub const NOTHING_RECORDED: &str = "<sub>No job of this commit was recorded.</sub>";

/// Such as `5&nbsp;chains`.
pub fn count(number: usize, noun: &str) -> String {
    counted_with(number, "&nbsp;", noun)
}
