//! The few variables that the agent keeps of an environment.

use runprint_model::text;

const MAX_VALUE_BYTES: usize = 512;

#[derive(Debug, Default)]
pub struct Environment {
    kept: Vec<(&'static str, Vec<u8>)>,
    /// False if part of it was not seen, so that a variable may be there after all.
    pub is_whole: bool,
}

impl Environment {
    /// Keeps these names of `NAME=value` strings, each ended by a NUL.
    pub fn filter(names: &[&'static str], block: &[u8], is_whole: bool) -> Self {
        let kept = block.split(|byte| *byte == 0).filter_map(|variable| {
            names.iter().find_map(|name| {
                let value = variable.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
                Some((*name, value[..value.len().min(MAX_VALUE_BYTES)].to_vec()))
            })
        });
        Self {
            kept: kept.collect(),
            is_whole,
        }
    }

    /// The last of that name: a job's own variables come before its CI system's, and one
    /// called `STEP=x` would read as `STEP`.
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
        let block = b"TOKEN=hunter2\0STEP_REF=v1\0STEP=build\0";
        let environment = Environment::filter(&["STEP"], block, true);
        assert_eq!(environment.kept, [("STEP", b"build".to_vec())]);
    }
}
