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
    let scopes = [
        ("repository", &grant.repositories, &run.repository),
        ("runner", &grant.runners, &run.runner_name),
    ];
    let mut scopes = scopes.into_iter();
    let (what, _, name) = scopes.find(|(_, patterns, name)| !covers(patterns, name))?;
    let token = &grant.token_name;
    Some(format!(
        "the token {token} does not cover the {what} \"{name:.200}\""
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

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
