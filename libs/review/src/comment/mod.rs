//! The pull request comment.

mod budget;
mod contract;
mod lineage;
mod page;
mod parts;
pub mod wording;

use crate::{Head, Layout, Options};
pub use budget::BUDGET;
use page::Page;
pub use wording::MARKER;

/// The comment for a head: at most 60,000 bytes, and the same for the same facts in any order.
pub fn render(head: &Head, options: &Options) -> String {
    let write = match options.layout {
        Layout::Contract => contract::write,
        Layout::Lineage => lineage::write,
    };
    budget::fit(Page::new(head, options), write)
}
