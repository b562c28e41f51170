//! The process tree.
//!
//! A node is an image: a program at one place in the tree. Nodes never change, so a
//! child's ancestry is frozen at its fork and a connection keeps the program that made it.
//! Like siblings share a node, so a build's million `cc` cost one node.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use petgraph::graph::{self, DiGraph, NodeIndex};
use prost::{Enumeration, Message};
use runprint_model::v1::{Adopt, Fork, Origin};

use super::{
    gaps::Gaps,
    limits,
    processes::{Process, ProcessTable, SavedPage},
    texts::number,
};

/// The image of a process of which nothing is known.
const UNKNOWN: u32 = 0;

/// Why an image is in the record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum Role {
    LineageLost = 0,
    Root = 1,
    Descendant = 2,
    Delegated = 3,
    Host = 4,
    Container = 5,
}

/// Texts are numbers in the job's `Texts`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct PackageRef {
    #[prost(uint32, tag = "1")]
    pub ecosystem: u32,
    #[prost(uint32, tag = "2")]
    pub name: u32,
    #[prost(uint32, tag = "3")]
    pub version: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct ScriptRef {
    #[prost(uint32, tag = "1")]
    pub program: u32,
    #[prost(uint32, tag = "2")]
    pub path: u32,
    #[prost(message, optional, tag = "3")]
    pub package: Option<PackageRef>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Image {
    /// The empty text if unknown.
    #[prost(uint32, tag = "1")]
    pub program: u32,
    #[prost(uint32, tag = "2")]
    pub step: u32,
    #[prost(message, optional, tag = "3")]
    pub package: Option<PackageRef>,
    #[prost(enumeration = "Role", tag = "4")]
    pub role: i32,
    /// Ancestors between it and its parent did not fit.
    #[prost(bool, tag = "5")]
    pub cut: bool,
    /// That of the nearest interpreter.
    #[prost(message, optional, tag = "6")]
    pub script: Option<ScriptRef>,
}

/// An image with its edge.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Placement {
    #[prost(uint32, optional, tag = "1")]
    parent: Option<u32>,
    #[prost(message, required, tag = "2")]
    image: Image,
}

#[derive(Debug, Clone)]
struct Node {
    image: Image,
    depth: usize,
}

#[derive(Debug, Clone)]
pub struct ProcessTree {
    /// Edges lead from child to parent.
    graph: DiGraph<Node, ()>,
    nodes: HashMap<Placement, u32, RandomState>,
    processes: ProcessTable,
}

impl Default for ProcessTree {
    fn default() -> Self {
        let mut tree = Self {
            graph: DiGraph::default(),
            nodes: HashMap::default(),
            processes: ProcessTable::default(),
        };
        tree.add_node(Placement::default());
        tree
    }
}

impl ProcessTree {
    pub fn process(&self, process: u32) -> Process {
        self.processes.get(process)
    }

    pub fn image(&self, node: u32) -> Image {
        let node = self.graph.node_weight(node.into());
        node.map(|node| node.image).unwrap_or_default()
    }

    pub fn images(&self) -> impl Iterator<Item = Image> {
        self.graph.node_weights().map(|node| node.image)
    }

    /// The node's image, then its parent's, and so on to the root.
    pub fn ancestry(&self, node: u32) -> impl Iterator<Item = Image> {
        std::iter::successors(Some(node), |node| self.parent(*node)).map(|node| self.image(node))
    }

    /// The job's own processes that have not exited, apart from its root.
    pub fn running(&self) -> impl Iterator<Item = Process> {
        self.processes
            .running()
            .filter(|process| match self.image(process.image).role() {
                Role::Root => !process.owns_image,
                Role::Descendant | Role::Container | Role::LineageLost => true,
                Role::Delegated | Role::Host => false,
            })
    }

    /// `step` is the step that it begins, or 0.
    pub fn fork(&mut self, fork: &Fork, step: u32, gaps: &mut Gaps) {
        let parent = self.process(fork.parent);
        let child = Process {
            pid: fork.pid,
            image: parent.image,
            step: if step == 0 { parent.step } else { step },
            owns_image: false,
            running: true,
        };
        self.processes.start(fork.process, child, gaps);
    }

    pub fn adopt(&mut self, adopt: &Adopt, program: u32, step: u32, gaps: &mut Gaps) {
        let parent = self.process(adopt.parent);
        let inherited = self.image(parent.image);
        let role = match adopt.origin() {
            Origin::Root => Role::Root,
            Origin::Descendant => role_below(inherited.role()),
            Origin::Delegated => Role::Delegated,
            Origin::Container => Role::Container,
            Origin::Host => Role::Host,
            Origin::LineageLost | Origin::Unspecified => Role::LineageLost,
        };
        let image = Image {
            program,
            step: if step == 0 { parent.step } else { step },
            package: inherited.package,
            role: role.into(),
            cut: false,
            script: inherited.script,
        };
        let above = (adopt.parent != 0).then_some(parent.image);
        let process = Process {
            pid: adopt.pid,
            image: self.place(above, image, gaps),
            step: image.step,
            owns_image: true,
            running: true,
        };
        self.processes.start(adopt.process, process, gaps);
    }

    /// `package` is set when the program is a package's script. Returns the process as it now is.
    pub fn exec(
        &mut self,
        number: u32,
        program: u32,
        package: Option<PackageRef>,
        script: Option<ScriptRef>,
        gaps: &mut Gaps,
    ) -> Process {
        let mut process = self.process(number);
        let before = self.image(process.image);
        let (above, role) = if process.owns_image && process.image != UNKNOWN {
            (self.parent(process.image), before.role())
        } else {
            (Some(process.image), role_below(before.role()))
        };
        let image = Image {
            program,
            step: process.step,
            package: before.package.or(package),
            role: role.into(),
            cut: before.cut,
            script: script.or(before.script),
        };
        process.image = self.place(above, image, gaps);
        process.owns_image = true;
        process.running = true;
        self.processes.start(number, process, gaps);
        process
    }

    pub fn exit(&mut self, number: u32) {
        self.processes.exit(number);
    }

    pub fn memory_bytes(&self) -> usize {
        let (nodes, edges) = self.graph.capacity();
        nodes * size_of::<graph::Node<Node>>()
            + edges * size_of::<graph::Edge<()>>()
            + self.nodes.capacity() * size_of::<(Placement, u32)>()
            + self.processes.bytes()
    }

    fn parent(&self, node: u32) -> Option<u32> {
        let parent = self.graph.neighbors(node.into()).next();
        parent.map(|parent| number(parent.index()))
    }

    fn depth(&self, node: Option<u32>) -> usize {
        let node = node.and_then(|node| self.graph.node_weight(node.into()));
        node.map_or(0, |node| node.depth)
    }

    /// At the greatest depth an image takes its parent's place, so that the process that
    /// acts is always named.
    fn place(&mut self, mut parent: Option<u32>, mut image: Image, gaps: &mut Gaps) -> u32 {
        if self.depth(parent) >= limits::DEPTH {
            gaps.limit("depth of the process tree");
            parent = parent.and_then(|parent| self.parent(parent));
            image.cut = true;
        }
        let placement = Placement { parent, image };
        match self.nodes.get(&placement) {
            Some(node) => *node,
            None if self.graph.node_count() < limits::IMAGES => self.add_node(placement),
            None => {
                gaps.limit("distinct lineages");
                UNKNOWN
            }
        }
    }

    fn add_node(&mut self, placement: Placement) -> u32 {
        let node = self.graph.add_node(Node {
            image: placement.image,
            depth: self.depth(placement.parent) + 1,
        });
        if let Some(parent) = placement.parent {
            self.graph.add_edge(node, NodeIndex::from(parent), ());
        }
        self.nodes.insert(placement, number(node.index()));
        number(node.index())
    }

    /// The nodes after the unknown one, and the processes.
    pub fn to_parts(&self) -> (Vec<Placement>, Vec<SavedPage>) {
        let placement = |node| Placement {
            parent: self.parent(node),
            image: self.image(node),
        };
        let nodes = (1..number(self.graph.node_count())).map(placement);
        (nodes.collect(), self.processes.save())
    }

    /// `None` if a parent does not stand before its child, or a process has no node.
    pub fn from_parts(nodes: Vec<Placement>, pages: &[SavedPage]) -> Option<Self> {
        let mut tree = Self::default();
        for placement in nodes {
            if placement.parent >= Some(number(tree.graph.node_count())) {
                return None;
            }
            tree.add_node(placement);
        }
        let count = number(tree.graph.node_count());
        tree.processes = ProcessTable::restore(pages, count)?;
        Some(tree)
    }
}

fn role_below(parent: Role) -> Role {
    match parent {
        Role::Root => Role::Descendant,
        inherited => inherited,
    }
}
