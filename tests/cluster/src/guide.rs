//! Runs the guides' own commands, so that they cannot drift from the chart.

use std::fs;

use serde_json::Value;

use crate::cluster::{Cluster, repository};

/// The code blocks of one section of a page under docs/.
pub fn blocks(page: &str, heading: &str) -> Vec<String> {
    let text = fs::read_to_string(repository().join("docs").join(page)).expect("read the guide");
    let mut sections = text.split("\n## ");
    let section = sections.find(|section| section.lines().next() == Some(heading));
    let section = section.unwrap_or_else(|| panic!("{page} has no section {heading}"));
    let fenced = section.split("```").skip(1).step_by(2);
    let code = fenced.filter_map(|block| block.split_once('\n'));
    code.map(|(_, code)| code.to_owned()).collect()
}

impl Cluster {
    /// `ours` are the values that a reader would put in place of the examples'.
    #[track_caller]
    pub fn follow(&self, commands: &str, ours: &Value) -> String {
        self.rig.write("ours.json", ours.to_string());
        self.sh(&format!(
            r#"helm() {{
                case $1 in install | upgrade) command helm "$@" --values ours.json ;; *) command helm "$@" ;; esac
            }}
            {commands}"#
        ))
    }
}
