//! The pull request comment.

mod budget;
mod chain;
mod contract;
mod lineage;
pub mod marker;
mod news;
mod options;
mod page;
mod parts;
pub mod wording;

use runprint_diff::Head;

pub use self::{
    options::{Layout, Options},
    wording::{BUDGET, MARKER},
};
use crate::public::Public;

/// The comment for a head: at most 60,000 bytes, and the same for the same facts in any order.
pub fn render(head: &Public<Head>, options: &Options) -> Public<String> {
    let write = match options.layout {
        Layout::Review | Layout::Contract => contract::write,
        Layout::Lineage => lineage::write,
    };
    head.map(|head| budget::fit(page::Page::new(head, options), write))
}
