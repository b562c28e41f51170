//! What Runprint's action leaves behind, and its reporting workflow looks for.

/// The name under which every job's recorder reports, wherever it runs.
pub const AGENT: &str = "action";
pub const PROFILE_FILE: &str = "profile.json";
pub const REPORT_FILE: &str = "report.html";

/// A job's id is new in each attempt and matrix leg, as an artifact's name must be.
pub fn name(github_job_id: u64) -> String {
    format!("runprint-{github_job_id}")
}
