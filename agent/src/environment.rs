//! The few variables that the agent keeps of an environment.

use runprint_model::text;

use crate::{packages, runner};

const MAX_VALUE_BYTES: usize = 512;

#[derive(Debug, Default)]
pub struct Environment {
    kept: Vec<(&'static str, Vec<u8>)>,
    /// False if part of it was not seen, so that a variable may be there after all.
    pub is_whole: bool,
}

impl Environment {
    /// Reads `NAME=value` strings, each ended by a NUL.
    pub fn filter(block: &[u8], is_whole: bool) -> Self {
        let kept = block.split(|byte| *byte == 0).filter_map(|variable| {
            runner::variables()
                .chain(packages::VARIABLES)
                .find_map(|name| {
                    let value = variable.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
                    Some((name, value[..value.len().min(MAX_VALUE_BYTES)].to_vec()))
                })
        });
        Self {
            kept: kept.collect(),
            is_whole,
        }
    }

    /// The last of that name: a workflow's own variables come before the runner's, and
    /// one called `GITHUB_ACTION=x` would read as `GITHUB_ACTION`.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        let found = self.kept.iter().rfind(|(kept, _)| *kept == name);
        found.map(|(_, value)| value.as_slice())
    }

    /// Empty if it is not set.
    pub fn text(&self, name: &str) -> String {
        text::from_job(self.get(name).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_variables_are_kept() {
        let block = b"TOKEN=hunter2\0GITHUB_ACTION_REF=v1\0GITHUB_ACTION=build\0";
        let environment = Environment::filter(block, true);
        assert_eq!(environment.kept, [("GITHUB_ACTION", b"build".to_vec())]);
    }
}
