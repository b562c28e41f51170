//! Puts each thread under the block that has taken the place of the one that it was opened on.

use std::collections::HashMap;

use runprint_store::github::walkthroughs::Thread;
use runprint_walkthrough::{Account, model::Block};

#[derive(Default)]
pub struct Threads<'a> {
    by_block: HashMap<&'a str, Vec<&'a Thread>>,
    pub unaccounted: Vec<&'a Thread>,
    /// On blocks that have no successor in this revision.
    pub stray: Vec<&'a Thread>,
}

impl<'a> Threads<'a> {
    pub fn place(all: &'a [Thread], account: &Account<'a>) -> Self {
        let (mut threads, successor) = (Self::default(), account.successors());
        for thread in all {
            match successor(&thread.anchor) {
                _ if thread.anchor.block_id.is_empty() => threads.unaccounted.push(thread),
                Some(section) => threads
                    .by_block
                    .entry(&section.placed.block.id)
                    .or_default()
                    .push(thread),
                None => threads.stray.push(thread),
            }
        }
        threads
    }

    pub fn on(&self, block: &Block) -> &[&'a Thread] {
        self.by_block
            .get(block.id.as_str())
            .map_or(&[], Vec::as_slice)
    }
}
