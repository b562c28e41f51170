//! Rotating hosts that compare equal.

use runprint_model::{
    destination::Destination,
    pattern::{HostPattern, PatternError},
};

/// GitHub's storage accounts for logs, caches and artifacts, and its numbered job and OIDC
/// services.
/// The first range ends where GitHub's accounts do: anyone may register the next one.
const BUILT_IN: [&str; 3] = [
    "productionresultssa{0-19}.blob.core.windows.net",
    "pipelinesghubeus{0-99}.actions.githubusercontent.com",
    "run-actions-{0-99}-azure-*.actions.githubusercontent.com",
];

/// Patterns whose hosts count as one destination when two records are compared.
#[derive(Debug, Clone)]
pub struct Aliases(Vec<HostPattern>);

impl Aliases {
    /// The operator's patterns, ahead of the built-in ones.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, PatternError> {
        let written = patterns.iter().map(AsRef::as_ref).chain(BUILT_IN);
        let parsed = written.map(|written| {
            let pattern: HostPattern = written.parse()?;
            if pattern.spans_owners() {
                let cause = "covers hosts that anyone can register; \
                             name your own domain, or use a range such as store{0-19}";
                return Err(PatternError::new(written, cause));
            }
            Ok(pattern)
        });
        parsed.collect::<Result<_, _>>().map(Self)
    }

    /// The text of the first pattern that takes the destination.
    pub fn of(&self, destination: &Destination) -> Option<&str> {
        let Destination::Host(host) = destination else {
            return None;
        };
        let takes = |pattern: &&HostPattern| pattern.matches(host) && !pattern.spans_owner_of(host);
        // A mask's stand-in was made of the alias already.
        let alias = self.0.iter().find(takes);
        let alias = alias.filter(|_| !destination.is_stand_in());
        alias.map(HostPattern::as_str)
    }
}

impl Default for Aliases {
    fn default() -> Self {
        Self::new(&[""; 0]).expect("the built-in patterns are valid")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_oidc_hosts_are_one() {
        let aliases = Aliases::default();
        let alias = |host| aliases.of(&Destination::new(host));
        let first = alias("run-actions-1-azure-eastus.actions.githubusercontent.com");
        assert!(first.is_some());
        assert_eq!(
            alias("run-actions-3-azure-eastus.actions.githubusercontent.com"),
            first
        );
        assert_eq!(alias("run-actions-3-azure-eastus.example.org"), None);
    }

    #[test]
    fn an_alias_cannot_cover_a_shared_suffix() {
        for shared in [
            "**",
            "*.com",
            ".com",
            ".github.io",
            "example.*",
            "*.github.io",
            "**.blob.core.windows.net",
            "acme*.s3.amazonaws.com",
        ] {
            assert!(Aliases::new(&[shared]).is_err(), "{shared}");
        }
        assert!(Aliases::new(&["*.cache.example.org", "acme{1-4}.s3.amazonaws.com"]).is_ok());
    }
}
