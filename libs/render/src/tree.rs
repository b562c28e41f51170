//! Draws leaves under the processes that they share.

use std::cmp::Ordering;

use runprint_model::names::is_job_root;

/// A leaf with the processes above it.
pub trait Branch {
    fn path(&self) -> &[&str];
}

impl<B: Branch> Branch for &B {
    fn path(&self) -> &[&str] {
        (*self).path()
    }
}

/// Roots outside the job before the job's; under a node, processes by name before leaves.
pub fn order(a: &[&str], b: &[&str]) -> Ordering {
    if std::ptr::eq(a, b) {
        return Ordering::Equal;
    }
    let in_job = |path: &[&str]| path.first().is_some_and(|root| is_job_root(root));
    match a.iter().zip(b).find(|(a, b)| a != b) {
        Some((name_a, name_b)) => in_job(a).cmp(&in_job(b)).then(name_a.cmp(name_b)),
        None => b.len().cmp(&a.len()),
    }
}

pub enum Node<'b, B> {
    Process {
        name: &'b str,
        /// Its index in the paths of the leaves `below` it.
        level: usize,
        below: &'b [B],
    },
    Leaf(&'b B),
}

/// A tree's lines, each with its box-drawing prefix. It keeps its own stack, since a job
/// decides how deep its processes nest.
pub struct Lines<'b, B> {
    /// For each open level, the leaves still to draw and the length of its indent.
    open: Vec<(&'b [B], usize)>,
    indent: String,
    prefix: String,
    bare_roots: bool,
}

impl<'b, B> Lines<'b, B> {
    /// `leaves` are sorted by [`order`].
    pub fn new(leaves: &'b [B]) -> Self {
        Self {
            open: vec![(leaves, 0)],
            indent: String::new(),
            prefix: String::new(),
            bare_roots: true,
        }
    }

    /// The roots hang below a label that the caller has written.
    pub fn below_label(leaves: &'b [B]) -> Self {
        Self {
            bare_roots: false,
            ..Self::new(leaves)
        }
    }
}

impl<'b, B: Branch> Lines<'b, B> {
    pub fn next_line(&mut self) -> Option<(&str, Node<'b, B>)> {
        while self.open.last()?.0.is_empty() {
            self.open.pop();
        }
        let level = self.open.len() - 1;
        let (leaves, indent) = self.open[level];
        self.indent.truncate(indent);
        let name = leaves[0].path().get(level).copied();
        let shares = |leaf: &&B| name.is_some() && leaf.path().get(level).copied() == name;
        let (below, rest) = leaves.split_at(leaves.iter().take_while(shares).count().max(1));
        self.open[level].0 = rest;
        let (branch, trunk) = match rest {
            _ if level == 0 && self.bare_roots => ("", ""),
            [] => ("└─ ", "   "),
            _ => ("├─ ", "│  "),
        };
        self.prefix.clone_from(&self.indent);
        self.prefix.push_str(branch);
        let Some(name) = name else {
            return Some((&self.prefix, Node::Leaf(&below[0])));
        };
        self.indent.push_str(trunk);
        self.open.push((below, self.indent.len()));
        Some((&self.prefix, Node::Process { name, level, below }))
    }
}
