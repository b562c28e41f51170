//! What a token's patterns cover.

use wildmatch::WildMatch;

use crate::v1::{Grant, Run};

/// A stored token of this name shares its jobs with the token in ingest's file.
pub const DEFAULT_TOKEN_NAME: &str = "default";
/// Longer than any name that GitHub gives. It bounds the time that a match takes.
const MAX_NAME_BYTES: usize = 512;

pub fn covers_all(patterns: &[String]) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern == "*")
}

/// Letter case is ignored in ASCII alone, so that no other letter passes for one of those.
pub fn covers(patterns: &[String], name: &str) -> bool {
    if covers_all(patterns) {
        return true;
    }
    if name.len() > MAX_NAME_BYTES {
        return false;
    }
    let name = name.to_ascii_lowercase();
    let matches = |pattern: &String| WildMatch::new(pattern).matches(&name);
    patterns.iter().any(matches)
}

/// Why the grant does not allow a report of this run, if it does not.
pub fn objection(grant: &Grant, run: &Run) -> Option<String> {
    let token = &grant.token_name;
    let ids = [
        (grant.repository_id, run.repository_id),
        (grant.run_id, run.run_id),
        (grant.github_job_id, run.github_job_id),
    ];
    if ids
        .iter()
        .any(|(own, claimed)| ![0, *claimed].contains(own))
    {
        return Some(format!("the token {token} is another job's"));
    }
    let scopes = [
        ("repository", &grant.repositories, &run.repository),
        ("runner", &grant.runners, &run.runner_name),
    ];
    let mut scopes = scopes.into_iter();
    let (what, _, name) = scopes.find(|(_, patterns, name)| !covers(patterns, name))?;
    Some(format!(
        "the token {token} does not cover the {what} \"{name:.200}\""
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_own_token_reports_no_other_job() {
        let (repository_id, run_id, github_job_id) = (1, 2, 3);
        let grant = Grant {
            repository_id,
            run_id,
            github_job_id,
            ..Grant::default()
        };
        for (ids, is_own) in [
            ([1, 2, 3], true),
            ([9, 2, 3], false),
            ([1, 9, 3], false),
            ([1, 2, 0], false),
        ] {
            let [repository_id, run_id, github_job_id] = ids;
            let run = Run {
                repository_id,
                run_id,
                github_job_id,
                ..Run::default()
            };
            assert_eq!(objection(&grant, &run).is_none(), is_own, "{ids:?}");
        }
    }

    #[test]
    fn a_pattern_covers_whole_names_in_any_ascii_case() {
        let long = format!("acme/{}", "a".repeat(MAX_NAME_BYTES));
        for (pattern, name, expected) in [
            ("acme/*", "Acme/Shop", true),
            ("acme/*", "acme-labs/shop", false),
            ("acme/*", "not-acme/shop", false),
            ("acme/*", "", false),
            ("acme/*", &long, false),
            ("acme/shop", "acme/shop2", false),
            ("acme/kit", "acme/\u{212a}it", false),
            ("*/*", "", false),
            ("*", "", true),
        ] {
            assert_eq!(covers(&[pattern.into()], name), expected, "{name}");
        }
    }
}
