//! A tree of lines under the processes that they belong to.

use std::fmt::Write;

use runprint_model::{actor::package_label, inert::in_tree, names::UNKNOWN_PROCESS, v1::Package};

use super::words::list;
use crate::tree::{self, Branch, Lines, Node};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Leaf<'a> {
    path: Vec<&'a str>,
    text: String,
    /// Stands at the start of its line.
    pub mark: &'static str,
}

impl<'a> Leaf<'a> {
    pub fn new<'s>(
        path: Vec<&'a str>,
        mut text: String,
        package: Option<&Package>,
        steps: impl IntoIterator<Item = &'s str>,
    ) -> Self {
        if let Some(package) = package {
            let _ = write!(text, " · package {}", in_tree(&package_label(package)));
        }
        let steps = list(steps.into_iter().map(in_tree));
        if !steps.is_empty() {
            let _ = write!(text, " · step: {steps}");
        }
        let mark = "";
        Self { path, text, mark }
    }
}

impl Branch for Leaf<'_> {
    fn path(&self) -> &[&str] {
        &self.path
    }
}

/// Leaves of one process keep their order. `margin` stands before each process, as wide as a mark.
pub fn draw(mut leaves: Vec<Leaf>, margin: &str) -> String {
    leaves.sort_by(|a, b| tree::order(&a.path, &b.path));
    leaves.dedup();
    let (mut text, mut lines) = (String::new(), Lines::new(&leaves));
    while let Some((prefix, node)) = lines.next_line() {
        let _ = match node {
            Node::Process { name: "", .. } => writeln!(text, "{margin}{prefix}{UNKNOWN_PROCESS}"),
            Node::Process { name, .. } => writeln!(text, "{margin}{prefix}{}", in_tree(name)),
            Node::Leaf(leaf) => writeln!(text, "{}{prefix}{}", leaf.mark, leaf.text),
        };
    }
    text
}
