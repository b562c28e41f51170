//! The block tree, flattened. Siblings always keep the author's order.

use crate::{
    Walkthrough,
    model::{Block, Layout},
};

/// A block with its place in the tree.
#[derive(Debug, Clone)]
pub struct Placed<'a> {
    pub block: &'a Block,
    /// Such as `[2, 1]` for the first child of the second root.
    pub place: Vec<usize>,
}

impl Placed<'_> {
    /// Such as `2.1`.
    pub fn number(&self) -> String {
        let parts: Vec<_> = self.place.iter().map(usize::to_string).collect();
        parts.join(".")
    }
}

/// Each claim before what establishes it, whatever the layout.
pub fn outline(walkthrough: &Walkthrough) -> Vec<Placed<'_>> {
    let mut placed = Vec::new();
    flatten(&walkthrough.blocks, &[], true, &mut placed);
    placed
}

pub fn reading_order(walkthrough: &Walkthrough) -> Vec<Placed<'_>> {
    let claim_first = !matches!(walkthrough.layout(), Layout::BottomUp | Layout::Sandwich);
    let mut placed = Vec::new();
    flatten(&walkthrough.blocks, &[], claim_first, &mut placed);
    placed
}

fn flatten<'a>(blocks: &'a [Block], above: &[usize], claim_first: bool, all: &mut Vec<Placed<'a>>) {
    for (block, number) in blocks.iter().zip(1..) {
        let place = [above, &[number]].concat();
        let at = all.len();
        flatten(&block.children, &place, claim_first, all);
        let at = if claim_first { at } else { all.len() };
        all.insert(at, Placed { block, place });
    }
}
