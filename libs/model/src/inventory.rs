//! The actions that a job used.

use crate::v1::Package;

/// An action is a package of this ecosystem, whose version is its ref.
pub const ACTION: &str = "action";

pub fn is_action(package: &Package) -> bool {
    package.ecosystem == ACTION
}

/// Whether the ref is a commit or a full version such as `v4.2.1`, which nobody expects to move.
pub fn is_pinned(reference: &str) -> bool {
    let numbers = reference.trim_start_matches(['v', 'V']).splitn(3, '.');
    let numbers = numbers.filter(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    numbers.count() == 3 || reference.parse::<crate::CommitSha>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_version_has_three_numbers() {
        for pinned in ["v4.2.1", "0.35.0", "v1.0.0-rc.1", &"a".repeat(40)] {
            assert!(is_pinned(pinned), "{pinned}");
        }
        for floating in ["v4", "v4.2", "v4.2.x", "main", "release/v1", ""] {
            assert!(!is_pinned(floating), "{floating}");
        }
    }
}
